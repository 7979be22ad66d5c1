#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/cluster.h"

namespace fedquota::test {

// The whole CPUs that a pod, or the pods of a Job, may use now.
int RunningCpu(const Json& object);

// Follows one namespace's pods on members that share an etcd, and adds up their whole CPUs in the order of its
// revisions. A pod counts from when it has no scheduling gate until it ends. The checker uses nothing of the ledger or
// the reflector.
class PodChecker {
 public:
  // The namespace must have no pods yet.
  // With `of_jobs` it adds up the pods that Jobs ask for while they are not suspended, for members that make no pods.
  PodChecker(const std::vector<const Cluster*>& members, const std::string& ns, bool of_jobs = false);

  // A pod that was stored because the call of the webhook failed.
  void Excuse(const std::string& name);
  int Cpu() const;
  // The most that the other pods have come to at any moment.
  int CheckedPeak() const;

 private:
  struct Change {
    std::string name;
    int cpu = 0;  // negative for an end
  };

  mutable std::mutex mutex_;        // guards the three below
  std::map<std::string, int> cpu_;  // by uid
  std::map<int64_t, Change> changes_;
  std::set<std::string> excused_;
  std::vector<std::jthread> followers_;
};

}  // namespace fedquota::test
