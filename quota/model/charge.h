#pragma once

#include <set>
#include <string>
#include <tuple>

#include "quota/model/tally.h"

namespace fedquota::quota {

// Whether a consumer's room can be taken back, from the most to the least. What cannot is called firm. The store
// records the number.
enum class Preemptibility {
  kAlways = -1,  // the workload has the label
  kByBudget,     // only under a Budget that makes all its work preemptible
  kNever,        // the consumer has no pods, or taking it would lose a claim or leave a copy behind
};

// The traits of a pod that a scope selector or a Flavor can ask about.
struct Scope {
  bool pod = false;  // false for what is not a pod's: object counts and devices
  bool best_effort = false;
  bool terminating = false;
  std::string priority_class{};
  std::string nodes{};  // that it may land on, or is bound to; quota/model/nodes.h has the text
  // Only the limits' totals have this. A consumer prices without it, so that a new label makes no new kind of pod.
  Preemptibility preemptibility = Preemptibility::kByBudget;

  bool operator==(const Scope&) const = default;
  bool operator<(const Scope& other) const {
    return std::tie(pod, best_effort, terminating, priority_class, nodes, preemptibility) <
           std::tie(other.pod, other.best_effort, other.terminating, other.priority_class, other.nodes,
                    other.preemptibility);
  }
};

// A bucket is one resource, as used by one class of pods on one cluster.
struct Bucket {
  std::string resource;
  std::string cluster{};  // empty when the cluster is not known, or not yet
  Scope scope{};

  bool operator==(const Bucket&) const = default;
  bool operator<(const Bucket& other) const {
    if (const int order = resource.compare(other.resource); order != 0) return order < 0;
    if (const int order = cluster.compare(other.cluster); order != 0) return order < 0;
    return scope < other.scope;
  }
};

// What a consumer costs. It is kept by bucket, without regard to any quota, so that a quota created later, with any
// scope or cluster, knows its usage at once.
using Charge = Tally<Bucket>;

// The same charge with its clusters added together.
inline Charge AcrossClusters(const Charge& charge) {
  Charge sum;
  for (const auto& [bucket, amount] : charge) sum.Add({bucket.resource, "", bucket.scope}, amount);
  return sum;
}

// A charge as the limits get it.
inline Charge Classed(Charge charge, Preemptibility preemptibility) {
  if (preemptibility == Preemptibility::kByBudget) return charge;
  Charge classed;
  for (const auto& [bucket, amount] : charge) {
    Bucket marked = bucket;
    marked.scope.preemptibility = preemptibility;
    classed.Add(marked, amount);
  }
  return classed;
}

inline Amounts ByResource(const Charge& charge) {
  Amounts sum;
  for (const auto& [bucket, amount] : charge) sum.Add(bucket.resource, amount);
  return sum;
}

// A charge that names no cluster, `count` times on one.
inline Charge OnCluster(const Charge& each, const std::string& cluster, int64_t count = 1) {
  Charge charge;
  for (const auto& [bucket, amount] : each) charge.Add({bucket.resource, cluster, bucket.scope}, amount.Times(count));
  charge.Cap();
  return charge;
}

// `charge`, with as much of `other` as makes it no smaller in any resource. Two charges of the same pods may differ in
// cluster or scope, so the greater bucket by bucket would count those pods twice.
inline Charge AtLeast(Charge charge, const Charge& other) {
  if (charge.empty()) return other;
  Amounts missing = ByResource(other).Beyond(ByResource(charge));
  for (const auto& [bucket, amount] : other) {
    const Quantity part = std::min(amount.Beyond(charge[bucket]), missing[bucket.resource]);
    charge.Add(bucket, part);
    missing.Set(bucket.resource, missing[bucket.resource].Beyond(part));
  }
  return charge;
}

// The buckets that are pods'.
inline Charge OfPods(const Charge& charge) {
  Charge part;
  for (const auto& [bucket, amount] : charge) {
    if (bucket.scope.pod) part.Add(bucket, amount);
  }
  return part;
}

// The buckets of one cluster.
inline Charge PartOn(const Charge& charge, const std::string& cluster) {
  Charge part;
  for (const auto& [bucket, amount] : charge) {
    if (bucket.cluster == cluster) part.Add(bucket, amount);
  }
  return part;
}

// As much of a charge as comes to no more than these amounts.
inline Charge AtMost(const Charge& charge, Amounts most) {
  Charge kept;
  for (const auto& [bucket, amount] : charge) {
    const Quantity part = std::min(amount, most[bucket.resource]);
    kept.Add(bucket, part);
    most.Set(bucket.resource, most[bucket.resource].Beyond(part));
  }
  return kept;
}

using ResourceNames = std::set<std::string>;

// Adds the resources that have a greater bucket in `after`.
inline void AddGrowing(const Charge& before, const Charge& after, ResourceNames& growing) {
  for (const auto& [bucket, amount] : after) {
    if (amount > before[bucket]) growing.insert(bucket.resource);
  }
}

inline Charge Only(const Charge& charge, const ResourceNames& resources) {
  Charge kept;
  for (const auto& [bucket, amount] : charge) {
    if (resources.contains(bucket.resource)) kept.Add(bucket, amount);
  }
  return kept;
}

}  // namespace fedquota::quota
