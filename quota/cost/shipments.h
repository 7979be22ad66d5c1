#pragma once

#include <map>
#include <set>
#include <span>

#include "quota/model/work.h"

namespace fedquota::quota {

// What a template and its binding ask of one cluster. Karmada makes that cluster's Work from it, and the overrides.
struct Basis {
  bool bound = false;  // the binding has the cluster, if only in an eviction task
  int64_t replicas = 0;
  Charge each;

  bool operator==(const Basis&) const = default;
};

// A change of a workload that its copies have yet to follow. A lag is a copy that is still to be rewritten.
struct Transition {
  std::map<std::string, Basis> lags;  // by cluster, with what each was made from
  // While there are lags, the entry counts the greater of what was shipped before and what will be.
  Charge before_lags;
  bool shrinking = false;  // the template has been scaled down with pods no dearer, and the scheduler has yet to follow

  // Such copies count as they are from now on. Returns whether there were any.
  template <typename Test>
  bool EndLags(Test ends) {
    const bool any = std::erase_if(lags, [&](const auto& lag) { return ends(lag.first); }) > 0;
    if (lags.empty()) before_lags = {};
    return any;
  }
  bool operator==(const Transition&) const = default;
};

// A Basis for all clusters.
struct Plan {
  const Binding* binding = nullptr;
  std::map<std::string, int64_t> replicas;
  std::set<std::string> evicted;  // and replaced by others
  std::optional<Charge> each;     // unknown without a template

  Basis On(const std::string& cluster) const;
};

// A Shipment is a version of a Work, with what that version was made from.
struct Shipment {
  const Work* work = nullptr;
  std::string_view name;  // of the Work
  Basis basis;
  bool stuck = false;  // Karmada may be unable to rewrite it
};
// Where a Work has several versions, the stored one is first.
using Shipments = std::span<const Shipment>;

enum class Fate {
  kStays,
  kDeparts,    // Karmada will purge the copy, so it overlaps its successor only for a while
  kAbandoned,  // the copy runs on, beside whatever is placed
};
Fate FateOf(const Shipment& shipment, const Plan& plan);

// The Work as Karmada will rewrite it for a plan. What differs from its basis is an override's doing, and stays.
Work Rewritten(const Shipment& shipment, const Plan& plan);

// What an entry counts once Karmada has caught up with a plan that costs `placed`: on each cluster, the greatest of
// what is placed, shipped and reported. Growth that an override multiplies is left out, to be judged at its Work.
Charge CaughtUp(const Charge& placed, const Plan& plan, Shipments shipments);
// What the Works that do not depart ask for as they are, with their old pods in place of new ones.
Charge AsShipped(const Plan& plan, Shipments shipments);
// Whether a Work on another cluster than this one keeps replicas that the plan has taken from it, or pods that are
// dearer than the plan's.
bool KeepsMoreBeside(const std::string& cluster, const Plan& plan, Shipments shipments);

// The least that it counts while copies depart. Several may be the same copy, after one failover upon another.
Charge Departing(const Plan& plan, Shipments shipments);

}  // namespace fedquota::quota
