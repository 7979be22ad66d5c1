// The inventory's checks on a claim and on its allocation.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "quota/devices/inventory.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

std::string Figures(const std::string& name, Quantity total, Quantity used, Quantity requested) {
  const auto figure = [&](Quantity amount) { return name + '=' + FormatAmount(name, amount); };
  return fmt::format("total: {}, used: {}, requested: {}", figure(total), figure(used), figure(requested));
}

std::string AllFigures(const ResourceList& total, const DeviceUse& used, const DeviceUse& wanted) {
  std::vector<std::string> parts;
  for (const auto& [name, amount] : total) {
    parts.push_back(Figures(name, amount, used.capacity[name], wanted.capacity[name]));
  }
  if (parts.empty()) return Figures("devices", Quantity::Of(1), Quantity::Of(1), Quantity::Of(1));
  return Join(parts, "; ");
}

std::optional<std::string> CheckPolicy(const Device& device, const Share& share) {
  for (const auto& [name, amount] : share.requested) {
    if (!device.capacity.contains(name)) return "has no capacity " + name;
  }
  for (const auto& [name, capacity] : device.capacity) {
    const Quantity consumed = share.held.capacity[name];
    const Quantity most = capacity.MostPerShare().value_or(consumed);
    if (!share.held.exclusive && consumed > most) {
      return fmt::format("allows one request at most {0}={1}, requested: {0}={2}", name, FormatAmount(name, most),
                         FormatAmount(name, consumed));
    }
  }
  return std::nullopt;
}

std::optional<std::string> CheckCounters(const Device& device, const ResourceList& totals,
                                         const std::map<std::string, DeviceUse>& others) {
  if (device.counters.empty()) return std::nullopt;
  for (const auto& [name, use] : others) {
    if (!use.counters_known)
      return fmt::format("shares counters with allocated device {}, whose use of them is unknown", name);
  }
  const Amounts used = CountersUsed(others);
  for (const auto& [name, needed] : device.counters) {
    const Quantity total = totals.contains(name) ? totals.at(name) : Quantity();
    if (used[name] + needed > total) return "exceeds a shared counter, " + Figures(name, total, used[name], needed);
  }
  return std::nullopt;
}

std::string First(const std::set<std::string>& contexts) { return contexts.empty() ? "" : *contexts.begin(); }

DeviceRefusal Refuse(RefusalReason reason, const DeviceKey& key, const std::string& own_context,
                     const std::string& device_context, const std::string& cause) {
  const std::string where = device_context.empty() ? "" : " in context " + device_context;
  return {reason, key, own_context, fmt::format("device {}{} {}", key.Name(), where, cause)};
}

}  // namespace

std::optional<Problem> Inventory::CheckContexts(const std::string& cluster, const Claim& claim) const {
  for (const DeviceRequest& request : claim.requests) {
    const Hint* hint = FindClass(cluster, request.device_class);
    if (hint == nullptr || request.context.empty()) continue;
    std::vector<std::string> allowed;
    for (const auto& row : hint->contexts) allowed.push_back(row.first);
    if (!hint->context.empty()) allowed = {hint->context};
    if (allowed.empty() || std::count(allowed.begin(), allowed.end(), request.context) > 0) continue;
    return Problem{request.context_path,
                   fmt::format("DeviceClass {} has no context {}; it has {}", request.device_class,
                               Quoted(request.context), Join(allowed, ", "))};
  }
  return std::nullopt;
}

std::optional<DeviceRefusal> Inventory::CheckDevice(const DeviceKey& key, const DeviceUse& wanted,
                                                    const std::map<std::string, DeviceUse>& others) const {
  const Device& device = *Find(key);
  const bool occupied = others.contains(key.device);
  const DeviceUse used = occupied ? others.at(key.device) : DeviceUse();
  DeviceUse together = used;
  together.Add(wanted);
  const auto refuse = [&](RefusalReason reason, const std::string& cause) {
    return Refuse(reason, key, First(wanted.contexts), First(used.contexts.empty() ? wanted.contexts : used.contexts),
                  cause);
  };
  if (occupied && together.exclusive) {
    return refuse(RefusalReason::kTaken,
                  "is already allocated and cannot be shared, " + AllFigures(Total(key, device, {}), used, wanted));
  }
  if (together.contexts.size() > 1 && !wanted.contexts.empty()) {
    const std::string asked = Join({wanted.contexts.begin(), wanted.contexts.end()}, " and ");
    return refuse(RefusalReason::kContext,
                  fmt::format("is locked until its last holder leaves, and the claim is in context {}, {}", asked,
                              AllFigures(Total(key, device, used), used, wanted)));
  }
  for (const auto& [name, total] : wanted.exclusive ? ResourceList() : Total(key, device, together)) {
    if (wanted.capacity[name].IsZero() || together.capacity[name] <= total) continue;
    return refuse(RefusalReason::kCapacity,
                  "has too little left, " + Figures(name, total, used.capacity[name], wanted.capacity[name]));
  }
  if (occupied) return std::nullopt;
  const std::optional<std::string> cause = CheckCounters(device, pools_.at(key.pool).counters, others);
  return cause ? std::optional(refuse(RefusalReason::kCounter, *cause)) : std::nullopt;
}

std::optional<DeviceRefusal> Inventory::Check(const std::string& cluster, const Holder& holder,
                                              const Claim& claim) const {
  // Each share is checked on top of the claim's earlier ones.
  std::map<PoolKey, std::map<std::string, DeviceUse>> taken;
  for (const Share& share : claim.shares) {
    Claim single;
    single.shares = {share};
    const DeviceUses uses = UsesOf(cluster, single);
    const auto& [key, wanted] = *uses.begin();
    const Device* device = Find(key);
    if (device == nullptr) {
      return Refuse(RefusalReason::kUnpublished, key, share.context, "",
                    "is not in the current ResourceSlices of its pool");
    }
    if (const std::optional<std::string> cause = CheckPolicy(*device, share)) {
      return Refuse(RefusalReason::kPolicy, key, share.context, share.context, *cause);
    }
    if (!taken.contains(key.pool)) taken[key.pool] = pools_.at(key.pool).Uses(holder);
    if (std::optional<DeviceRefusal> refusal = CheckDevice(key, wanted, taken[key.pool])) return refusal;
    taken[key.pool][key.device].Add(wanted);
  }
  return std::nullopt;
}

}  // namespace fedquota::quota
