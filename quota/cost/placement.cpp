#include "quota/cost/placement.h"

#include <algorithm>
#include <limits>

#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

// Only an object that was never reviewed is this wide. It is charged in full, but not cluster by cluster.
constexpr size_t kMaxFiguresByCluster = 16384;

int64_t Sum(const std::vector<Target>& targets) {
  int64_t sum = 0;
  for (const Target& target : targets) {
    if (__builtin_add_overflow(sum, target.replicas, &sum)) return std::numeric_limits<int64_t>::max();
  }
  return sum;
}

void AddPods(Charge& charge, const PodSet& set, const std::vector<Target>& targets, int64_t each) {
  for (const auto& [resource, amount] : set.cost) {
    for (const Target& target : targets) {
      charge.Add({resource, target.cluster, set.scope}, amount.Times(each).Times(target.replicas));
    }
  }
}

// The placed clusters, and as many evicted ones as have no successor yet. The number of tasks says nothing about
// that, since one copy that fails over twice leaves two.
std::vector<Target> WithEvictedClusters(const Binding& binding) {
  std::vector<Target> targets = binding.placed;
  const int64_t wanted = std::max<int64_t>(binding.clusters_before_failover, 1);
  for (const Target& evicted : binding.evicted) {
    if (std::ssize(targets) < wanted) targets.push_back(evicted);
  }
  return targets;
}

void ApplyReportedCopies(const Workload& workload, std::vector<Target>& targets) {
  for (Target& target : targets) target.replicas *= workload.copies_per_cluster;
  const int64_t more = workload.reported_copies - Sum(targets);
  if (more > 0) targets.push_back({targets.size() == 1 ? targets.front().cluster : "", more});
}

// The placed replicas, and as many evicted ones as are missing.
std::vector<Target> WithEvictedReplicas(const Binding& binding) {
  std::vector<Target> targets = binding.placed;
  int64_t missing = binding.replicas - Sum(targets);
  for (const Target& evicted : binding.evicted) {
    if (missing <= 0) break;
    targets.push_back({evicted.cluster, std::min(evicted.replicas, missing)});
    missing -= evicted.replicas;
  }
  return targets;
}

}  // namespace

size_t FiguresIn(const std::vector<PodSet>& sets) {
  size_t figures = 0;
  for (const PodSet& set : sets) figures += set.cost.size();
  return figures;
}

Placement::Placement(const Workload* workload, const Binding* binding)
    : workload_(workload != nullptr && workload->priced ? workload : nullptr), binding_(binding) {
  // Two kinds of one name in different groups share a binding name. The binding is for one of them.
  if (workload != nullptr && binding != nullptr && workload->self != binding->bound) binding_ = nullptr;
}

bool Placement::Divisible() const {
  if (workload_ != nullptr) return workload_->divisible && workload_->sets.size() == 1;
  return binding_ != nullptr && !binding_->has_components;
}

int64_t Placement::WantedReplicas() const {
  if (!Divisible()) return 0;
  return workload_ != nullptr ? workload_->sets.front().replicas : binding_->replicas;
}

int64_t Placement::PlacedReplicas() const { return Sum(Divisible() ? Replicas() : Copies()); }

std::vector<Target> Placement::Replicas() const {
  if (binding_ == nullptr) return {};
  return binding_->divided ? WithEvictedReplicas(*binding_) : WithEvictedClusters(*binding_);
}

std::vector<Target> Placement::Copies() const {
  if (binding_ == nullptr) return {};
  std::vector<Target> targets = WithEvictedClusters(*binding_);
  for (Target& target : targets) target.replicas = 1;
  return targets;
}

std::vector<Target> Placement::AtMost(std::vector<Target> targets, int64_t replicas) const {
  if (binding_ == nullptr || !binding_->divided) {
    for (Target& target : targets) target.replicas = std::min(target.replicas, replicas);
    return targets;
  }
  const int64_t placed = Sum(targets);
  if (placed <= replicas) return targets;
  // Which clusters lose replicas is the scheduler's choice. Assume each loses its share.
  __extension__ using Wide = __int128;
  for (Target& target : targets) target.replicas = static_cast<int64_t>(Wide{target.replicas} * replicas / placed);
  targets.push_back({"", std::max<int64_t>(replicas - Sum(targets), 0)});
  return targets;
}

// `targets` counts replicas if the workload is divisible, and whole copies if not.
Charge Placement::Price(std::vector<Target> targets) const {
  Charge charge;
  if (workload_ != nullptr ? workload_->finished : binding_ == nullptr) return charge;
  if (workload_ != nullptr && binding_ != nullptr) {
    for (const std::string& cluster : binding_->required_on) {
      targets.push_back({cluster, Divisible() ? WantedReplicas() : 1});
    }
  }
  if (workload_ != nullptr && Divisible() && workload_->most_running) {
    targets = AtMost(std::move(targets), *workload_->most_running);
  }
  if (workload_ != nullptr && !Divisible() && !targets.empty()) ApplyReportedCopies(*workload_, targets);
  const std::vector<PodSet>& sets = workload_ != nullptr ? workload_->sets : binding_->sets;
  const auto named = std::ranges::count_if(targets, [](const Target& target) { return !target.cluster.empty(); });
  if (FiguresIn(sets) * named > kMaxFiguresByCluster) targets = {{"", Sum(targets)}};
  for (const PodSet& set : sets) AddPods(charge, set, targets, Divisible() ? 1 : set.replicas);
  const ObjectName& object = workload_ != nullptr ? workload_->self : binding_->bound;
  // A claim is counted by its own entry, bound or not.
  const std::string count = ObjectCountName(object.group, object.kind);
  if (!object.kind.empty() && count != kClaimCount) charge.Add({count}, Quantity::Of(1));
  charge.Cap();
  return charge;
}

Charge Placement::Stored() const { return bound() ? Price(Divisible() ? Replicas() : Copies()) : Charge(); }

Charge Placement::Settled() const {
  return bound() && Divisible() ? Price(AtMost(Replicas(), WantedReplicas())) : Stored();
}

Charge Placement::Projected() const {
  if (workload_ == nullptr) return Settled();
  std::vector<Target> targets = Copies();
  if (targets.empty()) targets.push_back({"", 1});
  if (!Divisible()) return Price(std::move(targets));
  if (bound() && binding_->divided) {
    targets = AtMost(Replicas(), WantedReplicas());
    targets.push_back({"", WantedReplicas() - Sum(targets)});
  } else {
    for (Target& target : targets) target.replicas = WantedReplicas();
  }
  return Price(std::move(targets));
}

}  // namespace fedquota::quota
