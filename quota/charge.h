#pragma once

#include <string>
#include <tuple>

#include "quota/tally.h"

namespace fedquota::quota {

// The traits of a pod that a scope selector can ask about.
struct Scope {
  bool pod = false;  // false for what is not a pod's: object counts and devices
  bool best_effort = false;
  bool terminating = false;
  std::string priority_class{};

  bool operator==(const Scope&) const = default;
};

// One resource, as used by one class of pods on one cluster.
struct Line {
  std::string resource;
  std::string cluster{};  // empty when the cluster is not known, or not yet
  Scope scope{};

  bool operator==(const Line&) const = default;
  bool operator<(const Line& other) const { return Order() < other.Order(); }

 private:
  std::tuple<const std::string&, const std::string&, bool, bool, bool, const std::string&> Order() const {
    return {resource, cluster, scope.pod, scope.best_effort, scope.terminating, scope.priority_class};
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

}  // namespace fedquota::quota
