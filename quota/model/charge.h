#pragma once

#include <set>
#include <string>
#include <tuple>

#include "quota/model/tally.h"

namespace fedquota::quota {

// The traits of a pod that a scope selector or a Flavor can ask about.
struct Scope {
  bool pod = false;  // false for what is not a pod's: object counts and devices
  bool best_effort = false;
  bool terminating = false;
  std::string priority_class{};
  std::string nodes{};  // that it may land on, or is bound to; quota/model/nodes.h has the text

  bool operator==(const Scope&) const = default;
  bool operator<(const Scope& other) const {
    return std::tie(pod, best_effort, terminating, priority_class, nodes) <
           std::tie(other.pod, other.best_effort, other.terminating, other.priority_class, other.nodes);
  }
};

// One resource, as used by one class of pods on one cluster.
struct Line {
  std::string resource;
  std::string cluster{};  // empty when the cluster is not known, or not yet
  Scope scope{};

  bool operator==(const Line&) const = default;
  bool operator<(const Line& other) const {
    if (const int order = resource.compare(other.resource); order != 0) return order < 0;
    if (const int order = cluster.compare(other.cluster); order != 0) return order < 0;
    return scope < other.scope;
  }
};

// What a consumer costs. It is kept by line, without regard to any quota, so that a quota created later, with any
// scope or cluster, knows its usage at once.
using Charge = Tally<Line>;

// The same charge with its clusters added together.
inline Charge AcrossClusters(const Charge& charge) {
  Charge sum;
  for (const auto& [line, amount] : charge) sum.Add({line.resource, "", line.scope}, amount);
  return sum;
}

inline Amounts ByResource(const Charge& charge) {
  Amounts sum;
  for (const auto& [line, amount] : charge) sum.Add(line.resource, amount);
  return sum;
}

// A charge that names no cluster, `count` times on one.
inline Charge OnCluster(const Charge& each, const std::string& cluster, int64_t count = 1) {
  Charge charge;
  for (const auto& [line, amount] : each) charge.Add({line.resource, cluster, line.scope}, amount.Times(count));
  charge.Cap();
  return charge;
}

// `charge`, with as much of `other` as makes it no smaller in any resource. Two charges of the same pods may differ in
// cluster or scope, so the greater line by line would count those pods twice.
inline Charge AtLeast(Charge charge, const Charge& other) {
  if (charge.empty()) return other;
  Amounts missing = ByResource(other).Beyond(ByResource(charge));
  for (const auto& [line, amount] : other) {
    const Quantity part = std::min(amount.Beyond(charge[line]), missing[line.resource]);
    charge.Add(line, part);
    missing.Set(line.resource, missing[line.resource].Beyond(part));
  }
  return charge;
}

// The lines of one cluster.
inline Charge PartOn(const Charge& charge, const std::string& cluster) {
  Charge part;
  for (const auto& [line, amount] : charge) {
    if (line.cluster == cluster) part.Add(line, amount);
  }
  return part;
}

// As much of a charge as comes to no more than these amounts.
inline Charge AtMost(const Charge& charge, Amounts most) {
  Charge kept;
  for (const auto& [line, amount] : charge) {
    const Quantity part = std::min(amount, most[line.resource]);
    kept.Add(line, part);
    most.Set(line.resource, most[line.resource].Beyond(part));
  }
  return kept;
}

using ResourceNames = std::set<std::string>;

// Adds the resources that have a greater line in `after`.
inline void AddGrowing(const Charge& before, const Charge& after, ResourceNames& growing) {
  for (const auto& [line, amount] : after) {
    if (amount > before[line]) growing.insert(line.resource);
  }
}

inline Charge Only(const Charge& charge, const ResourceNames& resources) {
  Charge kept;
  for (const auto& [line, amount] : charge) {
    if (resources.contains(line.resource)) kept.Add(line, amount);
  }
  return kept;
}

}  // namespace fedquota::quota
