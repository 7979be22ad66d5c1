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
    object.content = std::make_shared<const Content>(std::move(priced));
  }
}

std::optional<Charge> LeastCostOfOne(const Workload& workload) {
  return IsElastic(workload) ? std::optional(CostOfOne(AtOtherBound(workload))) : std::nullopt;
}

}  // namespace fedquota::quota
