#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quota/model/hours.h"
#include "quota/model/label_selector.h"
#include "quota/model/pod_mode.h"
#include "quota/model/quota_spec.h"

namespace fedquota::quota {

// The most Budgets from a root to a leaf.
inline constexpr size_t kMaxBudgetDepth = 8;

// That a Budget is as its author meant it, or how it is not.
struct BudgetCondition {
  std::string reason;  // empty if all is well
  std::string message;
  std::string since{};  // as stored; it is not compared

  bool operator==(const BudgetCondition& other) const { return reason == other.reason && message == other.message; }
};

struct BudgetStatus {
  ResourceList used;
  ResourceList borrowed;
  ResourceList free;
  int64_t namespaces = 0;
  // What each key of its tree counts, and the resource of each Flavor. These outlast a parent or a Flavor.
  std::map<std::string, std::string> limited;
  std::map<std::string, std::string> flavors;
  std::map<std::string, BudgetCondition> conditions;  // by type
  int64_t generation = 0;                             // of the spec that it is for
  int64_t waiting = 0;
  ResourceList firm{};  // the part of `used` that is not preemptible, in a tree where room is taken back
  PastUse past{};

  bool operator==(const BudgetStatus&) const = default;
};

struct BudgetSpec {
  std::optional<LabelSelector> selector;  // without one it only groups its children
  std::string parent;
  std::vector<KeyLimit> nominal;
  std::vector<KeyLimit> borrowing_limit;
  std::vector<KeyLimit> lending_limit;
  std::vector<KeyLimit> namespace_limit;
  bool audit = false;
  std::optional<bool> refuses_uncounted;  // without it, as its parent does
  std::string created;                    // as RFC 3339, which sorts by age; empty in a file

  bool queues = false;
  bool reclaims = false;
  int64_t weight = 1;
  // Without these too, as its parent does.
  std::optional<bool> scales_partly;
  std::optional<bool> warns_of_dry_runs;
  std::optional<PodMode> member_pods;
  PodMode default_member_pods = PodMode::kOff;  // for a root that does not say
  bool preemptible = false;                     // all its work is, and all work below it
  Timing timing{};                              // what is not set is as its parent has it
  // Only the stand-in of a BudgetView has this: the most that its firm work could have in the real tree.
  std::optional<std::vector<KeyLimit>> firm_nominal{};
  std::optional<HoursSpec> hours{};
  std::optional<int64_t> half_life{};  // of past borrowing in its tree, in seconds

  // A Budget that only groups its children has no line of its own, and takes room back for theirs.
  bool Reclaims() const { return reclaims && (queues || !selector); }
  bool Selects(const Labels& labels) const { return selector && quota::Selects(*selector, labels); }
  bool operator==(const BudgetSpec&) const = default;
};

struct Budget {
  BudgetSpec spec;
  int64_t generation = 0;
  BudgetStatus status;  // as stored

  bool operator==(const Budget&) const = default;
};

struct Namespace {
  Labels labels;

  bool operator==(const Namespace&) const = default;
};

// `served` may be null, and `member_pods` is the default.
Budget ReadBudget(const Field& object, const ServedResources* served, PodMode member_pods, Findings& findings);
Namespace ReadNamespace(const Field& object);

}  // namespace fedquota::quota
