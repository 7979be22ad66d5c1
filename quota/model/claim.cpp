#include "quota/model/claim.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "quota/model/hint.h"
#include "quota/model/member_pod.h"
#include "quota/model/resource_names.h"
#include "quota/model/size_caps.h"
#include "quota/model/slice.h"

namespace fedquota::quota {
namespace {

// What ResourceQuota charges for allocationMode All: the most that one claim can be given.
constexpr int64_t kDevicesForAll = 32;

// The alternatives of a request by their full names: "gpu" or "gpu/small".
std::vector<std::pair<std::string, Field>> Alternatives(const Field& request) {
  const std::string name = BoundedName(request["name"]);
  std::vector<std::pair<std::string, Field>> alternatives;
  if (request["exactly"]) alternatives.emplace_back(name, request["exactly"]);
  for (const Field& one : BoundedItems(request["firstAvailable"], kAlternatives))
    alternatives.emplace_back(name + '/' + BoundedName(one["name"]), one);
  if (alternatives.empty()) request.Reject("needs exactly or firstAvailable, as in resource.k8s.io/v1");
  return alternatives;
}

Amounts RequestCost(const Field& request) {
  const std::string device_class = BoundedName(request["deviceClassName"]);
  const int64_t count =
      request["allocationMode"].Text() == "All" ? kDevicesForAll : request["count"].Count().value_or(1);
  Amounts cost = {{DeviceCountName(device_class), Quantity::Of(count)}};
  for (const auto& [name, amount] : BoundedResources(request["capacity"]["requests"])) {
    if (!request["adminAccess"].Flag()) cost.Raise(DeviceCapacityName(device_class, name), amount.Times(count));
  }
  return cost;
}

// The first hint to name a context for the request, if any does.
const Hint* ContextHint(const std::vector<Hint>& hints, const std::string& request, const Field& config) {
  const Hint* first = nullptr;
  for (const Hint& hint : hints) {
    if (hint.context.empty() || !hint.AppliesTo(request)) continue;
    if (first == nullptr) first = &hint;
    if (first->context != hint.context) {
      config.Reject(fmt::format("request {} has two contexts, {} and {}", Quoted(request), Quoted(first->context),
                                Quoted(hint.context)));
      break;
    }
  }
  return first;
}

void NarrowRequested(const Field& where, Amounts& requested) {
  // The count of claims is not a name that the claim chose.
  if (CheckBound(where, requested.size() - 1, kResourceNames)) return;
  std::vector<std::string> names;
  names.reserve(requested.size());
  for (const auto& [name, amount] : requested) names.push_back(name);
  Amounts kept;
  for (const std::string& name : KeptNames(std::move(names), kResourceNames.kept() + 1))
    kept.Add(name, requested[name]);
  requested = std::move(kept);
}

Claim ReadSpec(const Field& devices, const std::vector<Hint>& hints) {
  Claim claim;
  claim.requested.Add(kClaimCount, Quantity::Of(1));
  for (const Field& request : BoundedItems(devices["requests"], kDeviceRequests)) {
    Amounts largest;
    for (const auto& [name, alternative] : Alternatives(request)) {
      largest.Raise(RequestCost(alternative));
      const Hint* hint = ContextHint(hints, name, devices["config"]);
      claim.requests.push_back({BoundedName(alternative["deviceClassName"]), hint != nullptr ? hint->context : "",
                                hint != nullptr ? hint->path + ".context" : ""});
    }
    claim.requested.Add(largest);
  }
  NarrowRequested(devices["requests"], claim.requested);
  claim.requested.Cap();
  return claim;
}

ResourceList ShortNames(const std::string& driver, const ResourceList& list) {
  ResourceList renamed;
  for (const auto& [name, amount] : list) {
    Quantity& kept = renamed[CapacityName(driver, name)];
    kept = std::max(kept, amount);
  }
  return renamed;
}

void ApplyHints(const std::vector<Hint>& hints, const std::string& request, Share& share) {
  for (const Hint& hint : hints) {
    if (!hint.AppliesTo(request)) continue;
    const auto row = hint.contexts.find(share.context);
    for (const ResourceList* list : {&hint.capacity, row == hint.contexts.end() ? &hint.capacity : &row->second}) {
      for (const auto& [name, amount] : *list) LowerTo(share.hinted, {{CapacityName(share.driver, name), amount}});
    }
  }
}

std::vector<Share> ReadShares(const Field& devices, const Field& allocation, std::vector<Hint> hints) {
  std::map<std::string, Field> requests;
  for (const Field& request : BoundedItems(devices["requests"], kDeviceRequests)) {
    for (const auto& alternative : Alternatives(request)) requests.insert(alternative);
  }
  // The scheduler copies the class's hints in beside the claim's.
  for (Hint& hint : ReadHints(allocation["config"], true)) hints.push_back(std::move(hint));

  std::vector<Share> shares;
  for (const Field& result : BoundedItems(allocation["results"], kAllocationResults)) {
    const std::string name = result["request"].Text();
    const auto request = requests.find(name);
    if (result["adminAccess"].Flag()) continue;
    Share& share = shares.emplace_back();
    share.driver = BoundedName(result["driver"]);
    share.pool = BoundedName(result["pool"]);
    share.device = BoundedName(result["device"]);
    share.has_share_id = static_cast<bool>(result["shareID"]);
    share.reported = ShortNames(share.driver, BoundedResources(result["consumedCapacity"]));
    if (request != requests.end()) {
      share.device_class = BoundedName(request->second["deviceClassName"]);
      share.requested = ShortNames(share.driver, BoundedResources(request->second["capacity"]["requests"]));
    }
    if (const Hint* hint = ContextHint(hints, name, allocation["config"].Or(devices["config"]))) {
      share.context = hint->context;
    }
    ApplyHints(hints, name, share);
    share.held.exclusive = !share.has_share_id;
    for (const auto& [capacity, amount] : share.reported) share.held.capacity.Add(capacity, amount);
  }
  return shares;
}

}  // namespace

Amounts Claim::Cost() const {
  Amounts cost;
  for (const Share& share : shares) {
    for (const auto& [name, amount] : share.held.capacity)
      cost.Add(DeviceCapacityName(share.device_class, name), amount);
  }
  cost.Raise(requested);
  cost.Add(extended.Beyond(paid));
  cost.Cap();
  return cost;
}

Claim ReadClaim(const Field& object) {
  const Field devices = object["spec"]["devices"];
  std::vector<Hint> hints = ReadHints(devices["config"], false);
  Claim claim = ReadSpec(devices, hints);
  const Field metadata = object["metadata"];
  claim.copy = metadata["labels"][kKarmadaManagedLabel].Text() == "true" ||
               static_cast<bool>(metadata["annotations"][kKarmadaTemplateAnnotation]);
  const OwnerReference owner = ReadOwnerReference(metadata);
  claim.for_extended_resources =
      metadata["annotations"]["resource.kubernetes.io/extended-resource-claim"].Text() == "true" && owner.kind == "Pod";
  if (claim.for_extended_resources) {
    claim.pod_name = owner.name;
    claim.pod_uid = owner.uid;
  }
  if (const Field allocation = object["status"]["allocation"]) {
    claim.allocated = true;
    claim.for_pod = !object["status"]["reservedFor"].Items().empty();
    claim.shares = ReadShares(devices, allocation["devices"], std::move(hints));
  }
  return claim;
}

Claim ReadClaimTemplate(const Field& object) {
  const Field devices = object["spec"]["spec"]["devices"];
  return ReadSpec(devices, ReadHints(devices["config"], false));
}

}  // namespace fedquota::quota
