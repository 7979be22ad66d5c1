#include "quota/cost/elastic.h"

#include <algorithm>
#include <utility>

#include "quota/cost/workload.h"

namespace fedquota::quota {
namespace {

// A count that Karmada sets for each cluster is its binding's, whatever a script has made of the kind.
bool IsElastic(const Workload& workload) {
  return !HasReplicas(workload) &&
         std::ranges::any_of(workload.sets, [](const PodSet& set) { return set.other_bound.has_value(); });
}

Workload AtOtherBound(Workload workload) {
  for (PodSet& set : workload.sets) {
    if (set.other_bound) std::swap(set.replicas, *set.other_bound);
  }
  workload.at_minimum = !workload.at_minimum;
  return workload;
}

}  // namespace

void PriceAtMinimum(Object& object, bool minimum) {
  const auto* workload = object.As<Workload>();
  const auto* work = object.As<Work>();
  if (workload != nullptr && workload->at_minimum != minimum && IsElastic(*workload)) {
    object.content = std::make_shared<const Content>(AtOtherBound(*workload));
  } else if (work != nullptr && work->at_minimum != minimum && work->other_each) {
    Work priced = *work;
    std::swap(priced.each, *priced.other_each);
    priced.at_minimum = minimum;
    // The price of its earlier version is known only at the other bound.
    priced.earlier_each = {};
    priced.earlier_replicas = 0;
    priced.rollout.earlier = {};
    object.content = std::make_shared<const Content>(std::move(priced));
  }
}

void PriceByMode(Object& object, PodMode mode, const Guarded* guarded) {
  const bool enforced = mode == PodMode::kEnforce;
  const auto lacks = [&](const std::string& cluster) {
    return guarded != nullptr && !guarded->members.contains(cluster);
  };
  const auto* binding = object.As<Binding>();
  if (binding == nullptr) {
    const auto* work = object.As<Work>();
    return PriceAtMinimum(object, enforced && (work == nullptr || !lacks(work->cluster)));
  }
  std::vector<std::string> unguarded;
  for (const std::vector<Target>* targets : {&binding->placed, &binding->evicted}) {
    for (const Target& target : *targets) {
      if (enforced && lacks(target.cluster)) unguarded.push_back(target.cluster);
    }
  }
  std::ranges::sort(unguarded);
  if (unguarded == binding->unguarded) return;
  Binding priced = *binding;
  priced.unguarded = std::move(unguarded);
  object.content = std::make_shared<const Content>(std::move(priced));
}

std::optional<Charge> LeastCostOfOne(const Workload& workload) {
  return IsElastic(workload) ? std::optional(CostOfOne(AtOtherBound(workload))) : std::nullopt;
}

}  // namespace fedquota::quota
