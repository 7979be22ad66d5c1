#pragma once

#include <span>
#include <string_view>

#include "quota/cost/pod.h"

namespace fedquota::quota {

// Fills in what one copy of `object` runs. The status is given apart, since it need not lie in the object: a Work has
// a member's beside the manifest. It may be absent.
using KindRule = void(const Field& object, const Field& status, Workload& workload, Findings& findings);

// Whether an object has ended for good, so that it costs nothing.
using EndRule = bool(const Field& spec, const Field& status);

// How many more pods one member's copy can ever run at once, if its progress limits that.
using ProgressRule = std::optional<int64_t>(const Field& spec, const Field& status);

struct LifeCycle {
  EndRule* ended = nullptr;  // null for a kind that runs until it is deleted
  // Its operator runs an object that has ended again when the spec is edited.
  bool reruns_on_edit = false;
  ProgressRule* remaining = nullptr;
};

// All that is known of a kind. A row in kinds.cpp with a rule has it watched, registered, granted in RBAC and priced.
struct Kind {
  std::string_view group;
  std::string_view kind;
  std::string_view resource;
  KindRule* rule = nullptr;
  // A subresource that can change its cost.
  std::string_view subresource{};
  // Karmada has a rule of its own that rewrites its replica count for each cluster.
  bool divided = false;
  LifeCycle life{};

  // Applies the rule and the life cycle. The caller then holds the sets to their limits, with NarrowSets.
  void Read(const Field& object, const Field& status, Workload& workload, Findings& findings) const;
};

// These two know only the kinds that have a rule.
std::span<const Kind> BuiltInKinds();
const Kind* FindKind(std::string_view group, std::string_view kind);

// Kind::divided, also for kinds that have no rule.
bool KarmadaDivides(std::string_view group, std::string_view kind);

// Whether a status has one of the conditions, with the value True.
bool HasCondition(const Field& status, std::initializer_list<std::string_view> types);

KindRule ReadPod, ReadReplicated, ReadJob, ReadCronJob, ReadDaemonSet;
KindRule ReadFlinkDeployment, ReadSparkApplication, ReadVolcanoJob;
KindRule ReadPyTorchJob, ReadTfJob, ReadMpiJob, ReadRayCluster, ReadRayJob;

EndRule PodEnded, JobEnded, SparkApplicationEnded, VolcanoJobEnded, TrainingJobEnded, RayJobEnded;

ProgressRule JobRemaining;

}  // namespace fedquota::quota
