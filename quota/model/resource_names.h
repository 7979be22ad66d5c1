#pragma once

#include <string>
#include <string_view>

#include "quota/model/quantity.h"

namespace fedquota::quota {

// The names under which usage is counted. A quota's keys are mapped onto these.
inline constexpr const char* kPods = "pods";
inline constexpr const char* kClaimCount = "count/resourceclaims.resource.k8s.io";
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

}  // namespace fedquota::quota
