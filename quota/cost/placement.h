#pragma once

#include <cstdint>

#include "quota/model/charge.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

// How many amounts these pod sets have on each cluster.
size_t FiguresIn(const std::vector<PodSet>& sets);

// A template and its binding, either of which may be missing. Where the template is known, the cost of a replica
// comes from it, because Karmada ships the live template whatever the binding says.
class Placement {
 public:
  Placement(const Workload* workload, const Binding* binding);

  // What runs now: each placed replica at its present cost. This is confirmed usage.
  Charge Stored() const;
  // Stored(), once the scheduler has removed the replicas above the wanted count.
  Charge Settled() const;
  // What runs once Karmada has caught up with the template. Without a placement, that is one copy.
  Charge Projected() const;

  bool bound() const { return binding_ != nullptr; }
  int64_t WantedReplicas() const;
  int64_t PlacedReplicas() const;

 private:
  bool Divisible() const;
  std::vector<Target> Replicas() const;
  std::vector<Target> Copies() const;
  std::vector<Target> AtMost(std::vector<Target> targets, int64_t replicas) const;
  Charge Price(std::vector<Target> targets) const;

  const Workload* workload_;
  const Binding* binding_;
};

}  // namespace fedquota::quota
