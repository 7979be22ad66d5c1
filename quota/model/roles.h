#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <variant>

#include "quota/model/budget.h"
#include "quota/model/claim.h"
#include "quota/model/cluster.h"
#include "quota/model/flavor.h"
#include "quota/model/grant.h"
#include "quota/model/hint.h"
#include "quota/model/member_pod.h"
#include "quota/model/quota_spec.h"
#include "quota/model/script.h"
#include "quota/model/slice.h"
#include "quota/model/source.h"
#include "quota/model/work.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

// What the ledger keeps of an object. The store records the index, so new alternatives go at the end.
using Content =
    std::variant<Workload, Binding, QuotaSpec, MemberReport, Script, Claim, Hint, Slice, Work, Uncountable, Runtime,
                 Budget, Flavor, Namespace, PriorityClass, MemberPod, Override, Cluster, Grant, KarmadaCopy>;

// What the ledger does with a kind of object.
enum class Role {
  kWorkload,
  kBinding,
  kQuota,
  kWork,
  kScript,
  kClaim,
  kClaimTemplate,
  kDeviceClass,
  kSlice,
  kPolicy,
  kRuntime,
  kBudget,
  kFlavor,
  kNamespace,
  kPriorityClass,
  kMemberPod,
  kOverride,
  kCluster,
  kGrant
};

enum RoleTrait : unsigned {
  kCharged = 1U,        // a write of such an object takes room in the object's own namespace
  kPart = 2U,           // an entry may have any number of such objects, under different names
  kClusterScoped = 4U,  // such objects have no namespace
  kSetsLimits = 8U,     // such objects say what is limited, or what a key counts
  // Such objects also decide which Budgets a namespace is under, or what those Budgets count.
  kShapesBudgets = 16U | kSetsLimits | kClusterScoped,
};

template <typename... Types>
bool IsOneOf(const Content* content) {
  return ((std::get_if<Types>(content) != nullptr) || ...);
}

// A row gets a kind watched and stored. A kind of the group fedquota.io is also reviewed, and read by the commands.
struct RoleRow {
  Role role;
  bool (*is_content)(const Content*);
  unsigned traits;
  // The first two rows have none of these: workloads have a table of their own, and pods go by their cluster.
  std::string_view group{};
  std::string_view version{};
  std::string_view resource{};
  std::string_view kind{};
};

inline constexpr std::array kRoles = {
    RoleRow{Role::kWorkload, IsOneOf<Workload>, kCharged},
    RoleRow{Role::kMemberPod, IsOneOf<MemberPod>, kPart},
    RoleRow{Role::kQuota, IsOneOf<QuotaSpec>, kSetsLimits, "policy.karmada.io", "v1alpha1", "federatedresourcequotas",
            "FederatedResourceQuota"},
    RoleRow{Role::kBinding, IsOneOf<Binding>, kCharged, "work.karmada.io", "v1alpha2", "resourcebindings",
            "ResourceBinding"},
    RoleRow{Role::kWork, IsOneOf<Work, MemberReport>, kPart, "work.karmada.io", "v1alpha1", "works", "Work"},
    RoleRow{Role::kScript, IsOneOf<Script>, kClusterScoped, "config.karmada.io", "v1alpha1",
            "resourceinterpretercustomizations", "ResourceInterpreterCustomization"},
    RoleRow{Role::kScript, IsOneOf<Script>, kClusterScoped, "config.karmada.io", "v1alpha1",
            "resourceinterpreterwebhookconfigurations", "ResourceInterpreterWebhookConfiguration"},
    RoleRow{Role::kClaim, IsOneOf<Claim>, kCharged, "resource.k8s.io", "v1", "resourceclaims", "ResourceClaim"},
    RoleRow{Role::kClaimTemplate, IsOneOf<Claim>, 0, "resource.k8s.io", "v1", "resourceclaimtemplates",
            "ResourceClaimTemplate"},
    RoleRow{Role::kDeviceClass, IsOneOf<Hint>, kSetsLimits | kClusterScoped, "resource.k8s.io", "v1", "deviceclasses",
            "DeviceClass"},
    RoleRow{Role::kSlice, IsOneOf<Slice>, kClusterScoped, "resource.k8s.io", "v1", "resourceslices", "ResourceSlice"},
    RoleRow{Role::kPolicy, IsOneOf<Uncountable>, 0, "policy.karmada.io", "v1alpha1", "propagationpolicies",
            "PropagationPolicy"},
    RoleRow{Role::kOverride, IsOneOf<Override>, 0, "policy.karmada.io", "v1alpha1", "overridepolicies",
            "OverridePolicy"},
    RoleRow{Role::kOverride, IsOneOf<Override>, 0, "policy.karmada.io", "v1alpha1", "clusteroverridepolicies",
            "ClusterOverridePolicy"},
    RoleRow{Role::kCluster, IsOneOf<Cluster>, kClusterScoped, "cluster.karmada.io", "v1alpha1", "clusters", "Cluster"},
    RoleRow{Role::kRuntime, IsOneOf<Runtime>, 0, "trainer.kubeflow.org", "v1alpha1", "trainingruntimes",
            "TrainingRuntime"},
    RoleRow{Role::kRuntime, IsOneOf<Runtime>, 0, "trainer.kubeflow.org", "v1alpha1", "clustertrainingruntimes",
            "ClusterTrainingRuntime"},
    RoleRow{Role::kBudget, IsOneOf<Budget>, kShapesBudgets, "fedquota.io", "v1alpha1", "budgets", "Budget"},
    RoleRow{Role::kFlavor, IsOneOf<Flavor>, kShapesBudgets, "fedquota.io", "v1alpha1", "flavors", "Flavor"},
    RoleRow{Role::kGrant, IsOneOf<Grant>, kShapesBudgets, "fedquota.io", "v1alpha1", "grants", "Grant"},
    RoleRow{Role::kNamespace, IsOneOf<Namespace>, kShapesBudgets, "", "v1", "namespaces", "Namespace"},
    RoleRow{Role::kPriorityClass, IsOneOf<PriorityClass>, kClusterScoped, "scheduling.k8s.io", "v1", "priorityclasses",
            "PriorityClass"},
};

inline const RoleRow& RowOf(Role role) { return *std::ranges::find(kRoles, role, &RoleRow::role); }
inline bool Has(Role role, RoleTrait trait) { return (RowOf(role).traits & trait) == trait; }

}  // namespace fedquota::quota
