#include "quota/model/source.h"

#include <array>

namespace fedquota::quota {
namespace {

struct Row {
  Role role;
  std::string_view group;
  std::string_view version;
  std::string_view resource;
  std::string_view kind;

  Source On(std::string cluster) const {
    return {std::move(cluster), std::string(group), std::string(version), std::string(resource), std::string(kind)};
  }
};

constexpr std::array kRows = {
    Row{Role::kQuota, "policy.karmada.io", "v1alpha1", "federatedresourcequotas", "FederatedResourceQuota"},
    Row{Role::kBinding, "work.karmada.io", "v1alpha2", "resourcebindings", "ResourceBinding"},
    Row{Role::kWork, "work.karmada.io", "v1alpha1", "works", "Work"},
    Row{Role::kScript, "config.karmada.io", "v1alpha1", "resourceinterpretercustomizations",
        "ResourceInterpreterCustomization"},
    Row{Role::kScript, "config.karmada.io", "v1alpha1", "resourceinterpreterwebhookconfigurations",
        "ResourceInterpreterWebhookConfiguration"},
    Row{Role::kClaim, "resource.k8s.io", "v1", "resourceclaims", "ResourceClaim"},
    Row{Role::kClaimTemplate, "resource.k8s.io", "v1", "resourceclaimtemplates", "ResourceClaimTemplate"},
    Row{Role::kDeviceClass, "resource.k8s.io", "v1", "deviceclasses", "DeviceClass"},
    Row{Role::kSlice, "resource.k8s.io", "v1", "resourceslices", "ResourceSlice"},
    Row{Role::kPolicy, "policy.karmada.io", "v1alpha1", "propagationpolicies", "PropagationPolicy"},
    Row{Role::kOverride, "policy.karmada.io", "v1alpha1", "overridepolicies", "OverridePolicy"},
    Row{Role::kRuntime, "trainer.kubeflow.org", "v1alpha1", "trainingruntimes", "TrainingRuntime"},
    Row{Role::kRuntime, "trainer.kubeflow.org", "v1alpha1", "clustertrainingruntimes", "ClusterTrainingRuntime"},
    Row{Role::kBudget, "fedquota.io", "v1alpha1", "budgets", "Budget"},
    Row{Role::kFlavor, "fedquota.io", "v1alpha1", "flavors", "Flavor"},
    Row{Role::kNamespace, "", "v1", "namespaces", "Namespace"},
    Row{Role::kPriorityClass, "scheduling.k8s.io", "v1", "priorityclasses", "PriorityClass"},
};

}  // namespace

std::string Source::Id() const {
  std::string id;
  id.reserve(cluster.size() + resource.size() + group.size() + 2);
  if (!cluster.empty()) id.append(cluster) += '/';
  id += resource;
  if (!group.empty()) (id += '.').append(group);
  return id;
}

Role Source::role() const {
  if ((!cluster.empty() && kind == "Pod" && group.empty()) || IsMemberVolumes()) return Role::kMemberPod;
  for (const Row& row : kRows) {
    if (kind == row.kind && group == row.group) return row.role;
  }
  return Role::kWorkload;
}

Source SourceOf(Role role, std::string cluster) {
  if (role == Role::kMemberPod) return {std::move(cluster), "", "v1", "pods", "Pod"};
  for (const Row& row : kRows) {
    if (row.role == role) return row.On(std::move(cluster));
  }
  return {};
}

std::optional<Source> FindSource(std::string_view group, std::string_view kind) {
  for (const Row& row : kRows) {
    if (kind == row.kind && group == row.group) return row.On("");
  }
  return std::nullopt;
}

std::vector<Source> ControlPlaneSources() {
  std::vector<Source> sources;
  sources.reserve(kRows.size());
  for (const Row& row : kRows) {
    if (row.role != Role::kPolicy) sources.push_back(row.On(""));  // policies are only reviewed
  }
  return sources;
}

std::vector<Source> MemberSources(const std::string& cluster) {
  return {SourceOf(Role::kSlice, cluster), SourceOf(Role::kDeviceClass, cluster), SourceOf(Role::kClaim, cluster)};
}

std::vector<Source> RunningSources(const std::string& cluster) {
  return {SourceOf(Role::kMemberPod, cluster), {cluster, "", "v1", "persistentvolumeclaims", "PersistentVolumeClaim"}};
}

}  // namespace fedquota::quota
