#pragma once

#include <span>
#include <string_view>

#include "quota/cost/pod.h"

namespace fedquota::quota {

// Fills in what one copy of `object` runs.
using KindRule = void(const Field& object, Workload& workload, Findings& findings);

// A kind with a built-in rule. Its row in kinds.cpp is all it takes to have it watched, registered and priced.
struct Kind {
  std::string_view group;
  std::string_view kind;
  std::string_view resource;
  KindRule* rule;
  // A subresource that can change its cost.
  std::string_view subresource{};
  // Its operator runs a finished object again when the spec is edited.
  bool reruns_on_edit = false;
};

std::span<const Kind> BuiltInKinds();
const Kind* FindKind(std::string_view group, std::string_view kind);

// Whether Karmada has a rule of its own that rewrites this kind's replica count for each cluster.
bool KarmadaDivides(std::string_view group, std::string_view kind);

// Whether a status has one of the conditions, with the value True.
bool HasCondition(const Field& object, std::initializer_list<std::string_view> types);

KindRule ReadPod, ReadReplicated, ReadJob, ReadCronJob, ReadDaemonSet;
KindRule ReadFlinkDeployment, ReadSparkApplication, ReadVolcanoJob;
KindRule ReadPyTorchJob, ReadTfJob, ReadMpiJob, ReadRayCluster, ReadRayJob;

}  // namespace fedquota::quota
