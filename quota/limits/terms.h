#pragma once

#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "quota/model/flavor.h"
#include "quota/model/quota_spec.h"

namespace fedquota::quota {

// Names one limit: a quota, one cluster's slice of a quota, a Budget, or a Budget's limit for one namespace.
struct LimitId {
  enum class Kind { kQuota, kBudget, kNamespaceLimit };

  Kind kind = Kind::kQuota;
  std::string name;       // of the quota or the Budget
  std::string ns{};       // empty for a Budget
  std::string cluster{};  // of a slice

  bool OfBudget() const { return kind != Kind::kQuota; }
  // Whether several namespaces may draw on the limit.
  bool Shared() const { return kind == Kind::kBudget; }
  // The quota or the Budget that sets the limit.
  LimitId Owner() const { return OfBudget() ? LimitId{Kind::kBudget, name} : LimitId{kind, name, ns}; }
  // The owner as messages and the commands' output name it. No quota's name has a slash.
  std::string ToString() const { return OfBudget() ? "Budget/" + name : name; }

  bool operator==(const LimitId&) const = default;
  bool operator<(const LimitId& other) const {
    return std::tie(ns, name, kind, cluster) < std::tie(other.ns, other.name, other.kind, other.cluster);
  }
};

enum class Enforcement { kDeny, kAudit, kWarn };

// What a limit counts, and how it treats the writes of a namespace.
struct Terms {
  LimitId id;
  std::vector<KeyLimit> limits{};  // for a Budget: all keys that bear on its namespaces
  // For a Budget this is its root's, since what gets past one Budget uncounted gets past all above it.
  Enforcement enforcement = Enforcement::kDeny;
  std::shared_ptr<const Flavors> flavors{};
  WhenFull when_full{};
  ScopeSelector selector{};
  PodMode member_pods = PodMode::kOff;
  bool refuses_uncounted = false;
  bool reclaims = false;
  int64_t weight = 1;
  bool preemptible = false;  // all work of its namespaces is
  Timing timing{};
  bool ends_for_hours = false;  // this Budget or one above it takes preemptible work back when its hours are spent

  // A Budget with no keys only groups namespaces. A quota with none may still have slices.
  bool Bounds() const { return !id.OfBudget() || !limits.empty(); }
  bool Denies() const { return Bounds() && enforcement == Enforcement::kDeny; }
  // The part of a charge that falls under the keys.
  Amounts Share(const Charge& charge, Unplaced unplaced = Unplaced::kCounted) const;
};

// A limit with its figures, for a report. The amounts of `limits` are the most that it may use.
struct Account : Terms {
  Amounts confirmed{};  // from the watches
  Amounts held{};       // what holds add to that
};

}  // namespace fedquota::quota
