#pragma once

#include <list>

#include "tests/support/replica.h"

namespace fedquota::bench {

// Two replicas with the flags that the chart gives them. They register themselves, at the leader's port.
class Installed {
 public:
  explicit Installed(const test::Cluster& hub);

  // Whether both replicas watch that member's pods.
  bool Follows(const std::string& member);
  // Of both replicas, since they started.
  double CpuSeconds();

 private:
  std::list<test::Replica> replicas_;
};

double CpuSecondsOf(test::Process& process);

}  // namespace fedquota::bench
