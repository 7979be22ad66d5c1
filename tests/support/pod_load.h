#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/pod_checker.h"
#include "tests/support/review_log.h"

namespace fedquota::test {

// Two real members on which pods and volume claims come and go at random under one limit. fedquota can be cut off from
// the second.
class PodLoad {
 public:
  static constexpr int kLimit = 12;

  explicit PodLoad(std::string ns);

  // For `serve`.
  Arguments Flags() const;
  // Makes the quota, registers the webhook on that port, and writes until Stop.
  void Start(const Cluster& control_plane, int port, int seed);
  void SetCutOff(bool cut_off);
  void Stop();

  const std::string& ns() const { return ns_; }
  const PodChecker& checker() const { return *checker_; }
  // What the members list now.
  int Cpu() const;
  size_t Volumes() const;
  int refused() const { return refused_; }
  // After Stop: the pods that were stored although no replica had admitted them, by their causes. The checker excuses
  // only those.
  std::map<std::string, int> TraceUnchecked(const ReviewLog& log);

 private:
  void Write(const Cluster& member, int seed, const std::stop_token& stop);

  const std::string ns_;
  const std::vector<const Cluster*> members_;
  Relay way_to_second_;
  std::optional<PodChecker> checker_;
  std::atomic<int> made_ = 0;
  std::atomic<int> refused_ = 0;
  std::mutex mutex_;                                           // guards stored_
  std::map<std::string, std::pair<Instant, Instant>> stored_;  // by name: when its create began and ended
  std::vector<std::jthread> writers_;
};

}  // namespace fedquota::test
