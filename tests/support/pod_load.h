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

// A write that got no plain yes or no.
struct FailedWrite {
  Answer answer;
  Instant began;
  Instant ended;
};

// Two real members on which pods and volume claims come and go at random under one limit. fedquota can be cut off from
// the second. In another namespace, Jobs are applied straight to both and wait in one queue.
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

  std::string direct_ns() const { return ns_ + "-direct"; }
  const PodChecker& direct_checker() const { return *direct_checker_; }
  // Of the Jobs that the members list now: the CPU of those that run, and how many wait though there is room for them.
  int DirectCpu() const;
  int Stranded() const;
  // The failures of the writes of Jobs.
  const std::vector<FailedWrite>& failed() const { return failed_; }
  // After Stop: the pods that were stored although no replica had admitted them, by their causes. The checker excuses
  // only those.
  std::map<std::string, int> TraceUnchecked(const ReviewLog& log);

 private:
  void Write(const Cluster& member, int seed, const std::stop_token& stop);
  void WriteJobs(const Cluster& member, int seed, const std::stop_token& stop);
  std::vector<Json> Jobs() const;

  const std::string ns_;
  const std::vector<const Cluster*> members_;
  Relay way_to_second_;
  std::optional<PodChecker> checker_;
  std::optional<PodChecker> direct_checker_;
  std::atomic<int> made_ = 0;
  std::atomic<int> refused_ = 0;
  std::mutex mutex_;  // guards the two below
  std::vector<FailedWrite> failed_;
  std::map<std::string, std::pair<Instant, Instant>> stored_;  // by name: when its create began and ended
  std::vector<std::jthread> writers_;
};

}  // namespace fedquota::test
