#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "tests/support/cluster.h"
#include "webhook/server.h"

namespace fedquota::test {

// A second validating webhook. It keeps a write in flight, or fails it, after fedquota has answered.
class Gate {
 public:
  explicit Gate(const Cluster& cluster);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate();

  // A write that adds one of these labels is kept until Open, or is refused with 418.
  static Json Kept(Json object) { return With(std::move(object), "metadata: {labels: {gate: keep}}"); }
  static Json Doomed(Json object) { return With(std::move(object), "metadata: {labels: {gate: refuse}}"); }

  // Waits until that many writes are kept.
  void AwaitKept(size_t count) const;
  void Open();

 private:
  void Handle(const std::shared_ptr<webhook::Exchange>& exchange);

  const Cluster& cluster_;
  webhook::Tls tls_;
  std::unique_ptr<webhook::Server> server_;
  mutable std::mutex mutex_;  // guards kept_
  std::vector<std::shared_ptr<webhook::Exchange>> kept_;
};

}  // namespace fedquota::test
