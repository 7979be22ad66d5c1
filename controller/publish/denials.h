#pragma once

#include <map>
#include <mutex>
#include <random>
#include <string>

#include "controller/publish/events.h"

namespace fedquota::controller {

// Counts denials and uncounted writes for each quota and Budget, and reports them as Events on it: one for each reason.
class Denials {
 public:
  enum class Reason { kDenied, kAudited, kUncounted };
  using Key = std::pair<quota::LimitId, Reason>;

  explicit Denials(Publishing& publishing);

  // Any thread may call these two. Neither waits for the API.
  void Record(const quota::Object& object, const quota::Verdict& verdict);
  std::map<Key, uint64_t> Counts() const;

  void Step(const std::stop_token& stop);

 private:
  struct Series {
    uint64_t count = 0;
    uint64_t reported = 0;
    std::string message;
  };

  ApiWrite Plan(const Key& key);

  service::Service& service_;
  const std::string suffix_ = std::to_string(std::random_device{}());  // keeps each process's Events apart
  mutable std::mutex mutex_;                                           // guards series_
  std::map<Key, Series> series_;
  Reconciler<Key> events_;
};

}  // namespace fedquota::controller
