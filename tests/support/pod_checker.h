#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/cluster.h"

namespace fedquota::test {

// Follows one namespace's pods on members that share an etcd, and adds up their whole CPUs in the order of its
// revisions. It uses nothing of the ledger or the reflector.
class PodChecker {
 public:
  // The namespace must have no pods yet.
  PodChecker(const std::vector<const Cluster*>& members, const std::string& ns);

  // A pod that was stored because the call of the webhook failed.
  void Excuse(const std::string& name);
  int Cpu() const;
  // The most that the other pods have come to at any moment.
  int CheckedPeak() const;

 private:
  struct Change {
    std::string name;
    int cpu = 0;  // negative for a delete
  };

  mutable std::mutex mutex_;  // guards the two below
  std::map<int64_t, Change> changes_;
  std::set<std::string> excused_;
  std::vector<std::jthread> followers_;
};

}  // namespace fedquota::test
