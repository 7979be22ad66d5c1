#pragma once

#include <memory>
#include <string>

#include "base/time.h"
#include "quota/admission/verdict.h"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace fedquota::webhook {

// The webhook's series. Their labels come from fixed lists, never from a request. Any thread may call it.
class Metrics {
 public:
  // `registry` must outlive it.
  explicit Metrics(prometheus::Registry& registry);
  ~Metrics();

  // `object` is null for a write that has no bearing on any quota.
  void CountDecision(const quota::Object* object, const quota::Verdict& verdict, Duration taken);
  void CountForward(bool answered);
  void CountRefusal(int status);

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace fedquota::webhook
