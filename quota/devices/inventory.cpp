#include "quota/devices/inventory.h"

#include <algorithm>

#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

void Merge(DeviceUse& use, const DeviceUse& other) {
  use.exclusive |= other.exclusive;
  use.counters_known &= other.counters_known;
  use.counters.Raise(other.counters);
  use.contexts.insert(other.contexts.begin(), other.contexts.end());
  use.classes.insert(other.classes.begin(), other.classes.end());
  LowerTo(use.hinted, other.hinted);
}

Share::Held HeldOn(const Device& device, const Share& share) {
  Share::Held held{true, !device.shareable || !share.has_share_id, {}, device.counters};
  for (const auto& [name, capacity] : device.capacity) {
    const auto requested = share.requested.find(name);
    const auto reported = share.reported.find(name);
    if (held.exclusive) {
      held.capacity.Add(name, capacity.value);
    } else if (requested != share.requested.end()) {
      held.capacity.Add(name, capacity.Consumed(requested->second));
    } else if (reported == share.reported.end()) {
      held.capacity.Add(name, capacity.Consumed(std::nullopt));
    }
  }
  for (const auto& [name, amount] : share.reported) held.capacity.Raise(name, amount);
  return held;
}

bool Exceeds(const Amounts& used, const ResourceList& total, const std::string& name) {
  const auto found = total.find(name);
  return used[name] > (found == total.end() ? Quantity() : found->second);
}

}  // namespace

void DeviceUse::Add(const DeviceUse& other) {
  Merge(*this, other);
  capacity.Add(other.capacity);
}

void DeviceUse::Raise(const DeviceUse& other) {
  Merge(*this, other);
  capacity.Raise(other.capacity);
}

DeviceUses UsesOf(const std::string& cluster, const Claim& claim) {
  DeviceUses uses;
  for (const Share& share : claim.shares) {
    DeviceUse use{share.held.exclusive, share.held.known, share.held.capacity, share.held.counters, {},
                  {share.device_class}, share.hinted};
    if (!share.context.empty()) use.contexts.insert(share.context);
    uses[{{cluster, share.driver, share.pool}, share.device}].Add(use);
  }
  return uses;
}

Amounts CountersUsed(const std::map<std::string, DeviceUse>& uses) {
  Amounts used;
  for (const auto& [device, use] : uses) used.Add(use.counters);
  return used;
}

void Inventory::Pool::Index() {
  devices.clear();
  counters.clear();
  int64_t generation = 0;
  for (const auto& [name, slice] : slices) generation = std::max(generation, slice.generation);
  std::map<std::string, int> definitions;
  for (const auto& [name, slice] : slices) {
    if (slice.generation != generation) continue;
    for (const auto& counter : slice.counters) ++definitions[counter.first];
  }
  for (const auto& named : slices) {
    const Slice& slice = named.second;
    if (slice.generation != generation) continue;
    node = slice.node;
    // On 1.34 a counter set belongs to its slice, so several slices may each have one of the same name.
    const auto scoped = [&](const std::string& counter) {
      return definitions[counter] > 1 && slice.counters.contains(counter) ? named.first + '/' + counter : counter;
    };
    for (const auto& [counter, amount] : slice.counters) counters[scoped(counter)] = amount;
    for (const auto& [name, device] : slice.devices) {
      Device& indexed = devices[name] = {device.shareable, device.capacity, {}};
      for (const auto& [counter, amount] : device.counters) indexed.counters.Add(scoped(counter), amount);
    }
  }
}

std::map<std::string, DeviceUse> Inventory::Pool::Uses(const Holder& except) const {
  std::map<std::string, DeviceUse> uses;
  for (const auto& [device, claims] : holders) {
    for (const auto& [holder, use] : claims) {
      if (holder != except) uses[device].Add(use);
    }
  }
  return uses;
}

PoolKey Inventory::SetSlice(const std::string& cluster, const std::string& name, const Slice* before,
                            const Slice* after) {
  PoolKey key;
  if (before != nullptr) {
    key = {cluster, before->driver, before->pool};
    pools_[key].slices.erase(name);
    pools_[key].Index();
    DropIfEmpty(key);
  }
  if (after != nullptr) {
    key = {cluster, after->driver, after->pool};
    pools_[key].slices[name] = *after;
    pools_[key].Index();
  }
  return key;
}

void Inventory::SetClass(const std::string& cluster, const std::string& name, const Hint* hint) {
  classes_.erase({cluster, name});
  if (hint != nullptr) classes_[{cluster, name}] = *hint;
}

std::set<std::pair<std::string, std::string>> Inventory::ClassNames() const {
  std::set<std::pair<std::string, std::string>> names;
  for (const auto& [place, hint] : classes_) names.emplace(place.second, hint.extended_resource);
  return names;
}

std::string Inventory::ExtendedResourceOf(const std::string& cluster, const std::string& device_class) const {
  const Hint* hint = FindClass(cluster, device_class);
  return hint != nullptr ? hint->extended_resource : "";
}

Amounts Inventory::AsExtendedResources(const std::string& cluster, const Claim& claim) const {
  std::set<std::string> classes;
  for (const DeviceRequest& request : claim.requests) classes.insert(request.device_class);
  Amounts amounts;
  for (const std::string& device_class : classes) {
    const std::string name = ExtendedResourceOf(cluster, device_class);
    if (name.empty()) continue;
    for (const char* side : {"requests.", "limits."})
      amounts.Add(side + name, claim.requested[DeviceCountName(device_class)]);
  }
  return amounts;
}

void Inventory::SetUses(const Holder& holder, const DeviceUses& before, const DeviceUses& after) {
  for (const auto& [key, use] : before) {
    auto& holders = pools_[key.pool].holders;
    holders[key.device].erase(holder);
    if (!holders[key.device].empty()) continue;
    holders.erase(key.device);
    hinted_devices_.erase(key);
    DropIfEmpty(key.pool);
  }
  for (const auto& [key, use] : after) {
    pools_[key.pool].holders[key.device][holder] = use;
    if (!use.exclusive) hinted_devices_.insert(key);
  }
}

void Inventory::DropIfEmpty(const PoolKey& key) {
  if (pools_[key].slices.empty() && pools_[key].holders.empty()) pools_.erase(key);
}

const Device* Inventory::Find(const DeviceKey& key) const {
  const auto pool = pools_.find(key.pool);
  if (pool == pools_.end()) return nullptr;
  const auto device = pool->second.devices.find(key.device);
  return device == pool->second.devices.end() ? nullptr : &device->second;
}

const Hint* Inventory::FindClass(const std::string& cluster, const std::string& name) const {
  const auto found = classes_.find({cluster, name});
  return found == classes_.end() ? nullptr : &found->second;
}

std::string Inventory::ContextOf(const std::string& cluster, const DeviceRequest& request) const {
  const Hint* hint = FindClass(cluster, request.device_class);
  return request.context.empty() && hint != nullptr ? hint->context : request.context;
}

void Inventory::Resolve(const std::string& cluster, Claim& claim, const Claim* previous) const {
  for (size_t i = 0; i < claim.shares.size(); ++i) {
    Share& share = claim.shares[i];
    share.context = ContextOf(cluster, {share.device_class, share.context, ""});
    if (const Device* device = Find({{cluster, share.driver, share.pool}, share.device})) {
      share.held = HeldOn(*device, share);
    } else if (previous != nullptr && i < previous->shares.size()) {
      const Share& old = previous->shares[i];
      if (old.driver == share.driver && old.pool == share.pool && old.device == share.device) share.held = old.held;
    }
  }
}

ResourceList Inventory::Total(const DeviceKey& key, const Device& device, const DeviceUse& use) const {
  ResourceList total;
  for (const auto& [name, capacity] : device.capacity) total[name] = capacity.value;
  const auto lower = [&](const ResourceList& list) {
    for (const auto& [name, amount] : list) {
      const auto found = total.find(CapacityName(key.pool.driver, name));
      if (found != total.end()) found->second = std::min(found->second, amount);
    }
  };
  lower(use.hinted);
  for (const std::string& name : use.classes) {
    const Hint* hint = FindClass(key.pool.cluster, name);
    if (hint == nullptr) continue;
    lower(hint->capacity);
    for (const auto& [context, capacity] : hint->contexts) {
      if (use.contexts.contains(context)) lower(capacity);
    }
  }
  return total;
}

std::set<Holder> Inventory::HoldersOf(const PoolKey& pool) const {
  std::set<Holder> all;
  const auto found = pools_.find(pool);
  if (found == pools_.end()) return all;
  for (const auto& [device, claims] : found->second.holders) {
    for (const auto& [holder, use] : claims) all.insert(holder);
  }
  return all;
}

std::set<PoolKey> Inventory::SharedPools(const std::string& cluster) const {
  std::set<PoolKey> pools;
  for (const DeviceKey& device : hinted_devices_) {
    if (device.pool.cluster == cluster) pools.insert(device.pool);
  }
  return pools;
}

DeviceState Inventory::State(const DeviceKey& key) const {
  DeviceState state;
  state.key = key;
  DeviceUse use;
  if (const auto pool = pools_.find(key.pool); pool != pools_.end() && pool->second.holders.contains(key.device)) {
    for (const auto& [holder, one] : pool->second.holders.at(key.device)) {
      state.holders.push_back(holder);
      use.Add(one);
    }
  }
  state.exclusive = use.exclusive;
  state.used = use.capacity;
  if (!use.contexts.empty()) state.context = *use.contexts.begin();
  const Device* device = Find(key);
  state.published = device != nullptr;
  state.overcommitted = use.contexts.size() > 1 || (use.exclusive && state.holders.size() > 1) ||
                        (!state.published && !state.holders.empty());
  if (device == nullptr) return state;

  state.total = Total(key, *device, use.exclusive ? DeviceUse() : use);
  for (const auto& [name, total] : state.total) {
    const Capacity& capacity = device->capacity.at(name);
    const Quantity smallest = std::max(capacity.Consumed(Quantity()), Quantity::Milli(1));
    state.full_in_context |= total < capacity.value && state.used[name] + smallest > total;
    state.overcommitted |= state.used[name] > total;
  }
  return state;
}

std::vector<DeviceState> Inventory::Neighbours(const DeviceKey& key) const {
  std::vector<DeviceState> neighbours;
  const std::string& node = pools_.at(key.pool).node;
  for (const DeviceKey& other : hinted_devices_) {
    const PoolKey& pool = other.pool;
    if (pool.cluster == key.pool.cluster && pool.driver == key.pool.driver && pools_.at(pool).node == node) {
      neighbours.push_back(State(other));
    }
  }
  return neighbours;
}

std::optional<std::vector<DeviceState>> Inventory::NextStates(std::optional<PoolKey>& cursor) const {
  const auto next = cursor ? pools_.upper_bound(*cursor) : pools_.begin();
  if (next == pools_.end()) return std::nullopt;
  const auto& [key, pool] = *next;
  cursor = key;
  std::map<std::string, DeviceUse> uses = pool.Uses({});
  const Amounts counted = CountersUsed(uses);
  for (const auto& device : pool.devices) uses.try_emplace(device.first);
  std::vector<DeviceState> states;
  for (const auto& [name, use] : uses) {
    DeviceState& state = states.emplace_back(State({key, name}));
    for (const auto& counter : use.counters) state.overcommitted |= Exceeds(counted, pool.counters, counter.first);
  }
  return states;
}

}  // namespace fedquota::quota
