#pragma once

#include <array>
#include <span>
#include <string_view>

#include "quota/cost/pod.h"
#include "quota/cost/read_context.h"

namespace fedquota::quota {

// What a rule reads.
struct Subject {
  Field object;
  // The status may be absent, and need not lie in the object: a Work has the member's status beside the manifest.
  Field status;
  const ReadContext& around;
  bool direct = false;  // the object is applied straight to its cluster

  Field Spec() const { return object.Require("spec"); }
  Field Annotation(std::string_view name) const { return object["metadata"]["annotations"][name]; }
  // Finds the object that sets the workload's size, and records in the workload which one that is.
  std::optional<Object> Refer(Reference reference, Workload& workload) const;
  std::string Namespace() const { return object["metadata"]["namespace"].Text(); }
};

// Fills in what one copy runs, whether it has finished, and what is then left.
using KindRule = void(const Subject& subject, Workload& workload, Findings& findings);

enum Trait : unsigned {
  // Karmada has a rule of its own that rewrites the kind's replica count for each cluster.
  kDivided = 1U << 0U,
  // The object's status can free room.
  kEnds = 1U << 1U,
  // The kind's operator runs a finished workload again when its spec is edited.
  kRerunsOnEdit = 1U << 2U,
  // The kind's rule looks up another object.
  kRefers = 1U << 3U,
  // The object's status says how many of its pods have the present template.
  kRolls = 1U << 4U,
  // The workload keeps its pods when their template changes.
  kKeepsPods = 1U << 5U,
  // The object installs other objects where it runs, so it makes pods only if it is propagated.
  kInstalls = 1U << 6U,
  // The workload runs once and ends.
  kRunsOnce = 1U << 7U,
  // The same, and its controller ends it after `spec.activeDeadlineSeconds`, or after that field of `spec.runPolicy`.
  kHasDeadline = 1U << 8U | kRunsOnce,
  kHasRunPolicy = 1U << 9U | kRunsOnce,
  // The workload has pods only while one of its scheduled runs is under way, and its status shows those.
  kRecurs = 1U << 10U,
  // The workload has no pods while `spec.suspend` is set. A kind with a run policy has that field in the policy.
  kSuspends = 1U << 11U,
};

// All that is known of a kind. A row in kinds.cpp with a rule has it watched, registered, granted in RBAC and priced.
struct Kind {
  std::string_view group;
  std::string_view kind;
  std::string_view resource;
  KindRule* rule = nullptr;
  // A subresource that can raise its cost.
  std::string_view subresource{};
  unsigned traits = 0;
  // How the annotations that its rule reads begin, so that their edits are reviewed.
  std::array<std::string_view, 2> annotations{};

  bool Has(Trait trait) const { return (traits & trait) == trait; }
};

// These two know only the kinds that have a rule.
std::span<const Kind> BuiltInKinds();
const Kind* FindKind(std::string_view group, std::string_view kind);

// These also know some that have none.
bool KarmadaDivides(std::string_view group, std::string_view kind);
bool KnownToRunPods(std::string_view group, std::string_view kind);
bool Installs(std::string_view group, std::string_view kind);

}  // namespace fedquota::quota
