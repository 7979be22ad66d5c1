#include "quota/model/resource_names.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace fedquota::quota {
namespace {

constexpr std::string_view kHugepages = "hugepages-";
constexpr std::string_view kFlavor = "flavor.fedquota.io/";
constexpr std::string_view kDeviceCount = ".deviceclass.resource.k8s.io/devices";
constexpr std::string_view kDeviceCapacity = ".deviceclass.fedquota.io/";
constexpr std::string_view kOfStorageClass = ".storageclass.storage.k8s.io/";
constexpr std::array<std::string_view, 3> kMemberOnlyKeys = {"replicationcontrollers", "resourcequotas", "storage"};
constexpr std::array<std::string_view, 7> kObjectKeys = {
    "configmaps", kVolumeClaims, kStorage, "secrets", kServices, "services.loadbalancers", "services.nodeports"};

bool Has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool IsBytes(std::string_view resource) {
  return !resource.ends_with(kVolumeClaims) &&
         (Has(resource, "memory") || Has(resource, "storage") || Has(resource, kHugepages));
}

bool IsContainerResource(std::string_view name) {
  if (IsHugepages(name)) {
    const Result<Quantity> size = Quantity::Parse(name.substr(kHugepages.size()));
    return size && *size > Quantity();
  }
  return name == "cpu" || name == "memory" || name == "ephemeral-storage" || Has(name, "/");
}

// A binding names only the kind, so the resource is its English plural, as it is for every built-in kind.
std::string Plural(std::string_view kind) {
  std::string name = Lowercase(kind);
  if (name.ends_with("endpoints")) return name;
  if (name.ends_with('s') || name.ends_with('x') || name.ends_with("ch") || name.ends_with("sh")) return name + "es";
  if (name.size() > 1 && name.back() == 'y' && !Has("aeiou", name.substr(name.size() - 2, 1))) {
    return name.substr(0, name.size() - 1) + "ies";
  }
  return name + 's';
}

}  // namespace

std::string FlavorKey(std::string_view name) { return std::string(kFlavor).append(name); }

std::string_view FlavorName(std::string_view key) { return key.substr(kFlavor.size()); }

bool IsFlavorKey(std::string_view resource) { return resource.starts_with(kFlavor); }

bool IsExtendedRequest(std::string_view resource) { return resource.starts_with("requests.") && Has(resource, "/"); }

std::string StorageClassName(std::string_view storage_class, std::string_view resource) {
  return std::string(storage_class).append(kOfStorageClass).append(resource);
}

bool IsOfStorageClass(std::string_view resource) { return Has(resource, kOfStorageClass); }

bool IsStorage(std::string_view resource) {
  return resource == kStorage || resource == kVolumeClaims || IsOfStorageClass(resource);
}

std::string_view CopyCountName(std::string_view group, std::string_view kind) {
  if (!group.empty()) return {};
  const auto* const found = std::ranges::find(kObjectKeys, Plural(kind));
  return found == kObjectKeys.end() ? std::string_view() : *found;
}

std::string ObjectCountName(std::string_view group, std::string_view kind) {
  return ("count/" + Plural(kind)).append(group.empty() ? "" : ".").append(group);
}

std::string DeviceCountName(std::string_view device_class) { return std::string(device_class).append(kDeviceCount); }

std::string DeviceCapacityName(std::string_view device_class, std::string_view capacity) {
  // A quota key has room for one slash, so the capacity's own domain is left out.
  return std::string(device_class).append(kDeviceCapacity).append(capacity.substr(capacity.rfind('/') + 1));
}

bool IsHugepages(std::string_view container_resource) { return container_resource.starts_with(kHugepages); }

QuotaKey ClassifyQuotaKey(std::string_view key) {
  const std::string name(key);
  if (!IsQualifiedName(key)) return {KeySupport::kUnknown, name};
  if (key == kPods || key == "count/pods") return {KeySupport::kEnforced, kPods, true};
  // Karmada's own quota wants "requests." in front of any extended key.
  if (std::string bare = WithoutRequests(key); IsFlavorKey(bare)) {
    return {KeySupport::kEnforced, std::move(bare), true};
  }
  if (key.starts_with("count/") || key.ends_with(kDeviceCount) || Has(key, kDeviceCapacity)) {
    return {KeySupport::kEnforced, name};
  }
  if (std::ranges::count(kObjectKeys, key) > 0 || key.ends_with(StorageClassName("", kStorage)) ||
      key.ends_with(StorageClassName("", kVolumeClaims))) {
    return {KeySupport::kEnforced, name};
  }
  if (std::ranges::count(kMemberOnlyKeys, key) > 0 || IsOfStorageClass(key)) {
    return {KeySupport::kNotEnforced, name};
  }
  const bool prefixed = key.starts_with("requests.") || key.starts_with("limits.");
  if (!IsContainerResource(prefixed ? key.substr(key.find('.') + 1) : key)) return {KeySupport::kUnknown, name};
  return {KeySupport::kEnforced, prefixed ? name : "requests." + name, true};
}

std::string FormatAmount(std::string_view resource, Quantity amount) { return amount.ToString(IsBytes(resource)); }

std::string WithoutRequests(std::string_view resource) {
  return std::string(resource.substr(resource.starts_with("requests.") ? resource.find('.') + 1 : 0));
}

Unit UnitOf(std::string_view resource) {
  if (IsFlavorKey(resource)) return {"count", 1};
  if (resource.ends_with(".cpu")) return {"core", 1};
  return IsBytes(resource) ? Unit{"GiB", 1U << 30U} : Unit{resource.empty() ? "" : "count", 1};
}

Json AmountsJson(const Amounts& amounts) {
  Json json = Json::object();
  for (const auto& [resource, amount] : amounts) json[resource] = FormatAmount(resource, amount);
  return json;
}

}  // namespace fedquota::quota
