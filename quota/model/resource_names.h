#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "quota/model/quantity.h"
#include "quota/model/tally.h"

namespace fedquota::quota {

// The names under which usage is counted. A quota's keys are mapped onto these.
inline constexpr const char* kPods = "pods";
inline constexpr const char* kClaimCount = "count/resourceclaims.resource.k8s.io";
inline constexpr const char* kStorage = "requests.storage";
inline constexpr const char* kVolumeClaims = "persistentvolumeclaims";
inline constexpr const char* kServices = "services";
// Not a resource: it stands for the keys of any storage class.
inline constexpr const char* kStorageClass = "storageClassName";

// Not a resource either: the sum of all requests such as nvidia.com/gpu.
inline constexpr const char* kExtendedResources = "extended";

// "flavor.fedquota.io/h100" from "h100", and back.
std::string FlavorKey(std::string_view name);
std::string_view FlavorName(std::string_view key);
bool IsFlavorKey(std::string_view resource);
bool IsExtendedRequest(std::string_view resource);
// A pod can ask for the devices of any DeviceClass by this prefix and the name of the class.
inline constexpr std::string_view kImplicitRequest = "requests.deviceclass.resource.kubernetes.io/";

// `resource` is kStorage or kVolumeClaims.
std::string StorageClassName(std::string_view storage_class, std::string_view resource);
bool IsOfStorageClass(std::string_view resource);
bool IsStorage(std::string_view resource);
// The key that counts each cluster's copy of a core kind, or nothing.
std::string_view CopyCountName(std::string_view group, std::string_view kind);

// By the kind's English plural. A quota's key is mapped onto this, whatever the resource is really called.
std::string ObjectCountName(std::string_view group, std::string_view kind);
std::string DeviceCountName(std::string_view device_class);
std::string DeviceCapacityName(std::string_view device_class, std::string_view capacity);

bool IsHugepages(std::string_view container_resource);

enum class KeySupport {
  kEnforced,
  kNotEnforced,  // valid in a ResourceQuota, but not something that is counted here
  kUnknown,
};

struct QuotaKey {
  KeySupport support = KeySupport::kUnknown;
  std::string resource;  // the counted name: "requests.cpu" for "cpu"
  bool of_pods = false;  // only these can be narrowed by a scope
};

QuotaKey ClassifyQuotaKey(std::string_view key);

// An amount in the units that suit its resource.
std::string FormatAmount(std::string_view resource, Quantity amount);

// "cpu" for "requests.cpu". Any other name stays as it is.
std::string WithoutRequests(std::string_view resource);

// What an amount is shown, priced and given hours in: a GiB of bytes, and otherwise one.
struct Unit {
  const char* name;
  double size;
};
// For a Flavor, ask for the unit of its resource.
Unit UnitOf(std::string_view resource);
// By resource, each amount as FormatAmount gives it.
Json AmountsJson(const Amounts& amounts);

}  // namespace fedquota::quota
