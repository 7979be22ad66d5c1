#pragma once

#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/cluster.h"

namespace fedquota::test {

// A cluster without Karmada, with the real controllers of workloads and the real scheduler. A thread stands in for the
// kubelet of its one node: it starts each pod that is bound, and ends each that is deleted.
class PlainCluster : public Cluster {
 public:
  PlainCluster(const Etcd& etcd, std::string name);

  // The pods of a namespace that have a node, and have neither ended nor been deleted.
  std::vector<Json> Running(const std::string& ns) const;
  // Lets the running pods of a Job succeed.
  void Finish(const std::string& ns, const std::string& job) const;
  // A pod that has failed is gone before its replacement is made, whereas a deleted one may overlap with it.
  void FailAPod(const std::string& ns, const std::string& workload) const;

 private:
  std::jthread kubelet_;
};

// The name of the Job or the Deployment that a pod belongs to.
std::string WorkloadOf(const Json& pod);

}  // namespace fedquota::test
