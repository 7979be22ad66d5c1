#pragma once

#include <cstdint>

#include "quota/cost/shipments.h"
#include "quota/model/charge.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

// How many amounts these pod sets have on each cluster.
size_t FiguresIn(const std::vector<PodSet>& sets);

// What one copy's pods cost, with at least one copy of a kind that goes by its status.
Amounts PodsOf(Workload workload);

// A template and its binding, either of which may be missing. Where the template is known, the cost of a replica
// comes from it, because Karmada ships the live template whatever the binding says.
class Placement {
 public:
  // With shipments, each measure is of the time when Karmada has rewritten those Works. They must outlive it.
  Placement(const Workload* workload, const Binding* binding, Shipments shipments = {});

  // Each placed replica at its present cost.
  Charge Stored() const;
  // Confirmed usage. It is Stored(), but while the scheduler has yet to remove replicas, the Works say what runs: a
  // Work that has the old count and a dearer pod is judged like any growth.
  Charge Charged() const;
  // Stored(), once the scheduler has removed the replicas above the wanted count.
  Charge Settled() const;
  // What runs once Karmada has caught up with the template. Without a placement, that is one copy.
  Charge Projected() const;

  // The part of Stored() that the binding places: it has no overrides, and no copies that have ended.
  Charge Placed() const;
  // The same for Settled(). Works may ship this much without asking for room.
  Charge Owed() const;
  Plan StoredPlan() const;

  bool bound() const { return binding_ != nullptr; }
  // Whether more replicas are placed than the template asks for.
  bool Overplaced() const;
  int64_t WantedReplicas() const;
  int64_t PlacedReplicas() const;

 private:
  // What the Works of one cluster say of how many pods can still run there.
  struct Progress {
    int64_t most_running = 0;  // 0 if they do not say
    int64_t remaining = 0;
  };

  bool Divisible() const;
  std::map<std::string, Progress> ProgressByCluster() const;
  std::vector<Target> StoredTargets() const;
  std::vector<Target> WithDependencies(std::vector<Target> targets) const;
  std::vector<Target> WithinCompletions(std::vector<Target> targets,
                                        const std::map<std::string, Progress>& progress) const;
  std::vector<Target> Wanted() const;
  std::optional<std::vector<Target>> Running(std::vector<Target> targets,
                                             const std::map<std::string, Progress>& progress) const;
  Plan PlanOf(const std::vector<Target>& targets) const;
  Charge PricePlaced(std::vector<Target> targets) const;
  std::vector<Target> Replicas() const;
  std::vector<Target> Copies() const;
  std::vector<Target> AtMost(std::vector<Target> targets, int64_t replicas) const;
  Charge Price(std::vector<Target> targets) const;

  const Workload* workload_;
  const Binding* binding_;
  Shipments shipments_;
};

}  // namespace fedquota::quota
