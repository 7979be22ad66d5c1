#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "quota/model/claim.h"
#include "quota/model/hint.h"
#include "quota/model/slice.h"

namespace fedquota::quota {

struct PoolKey {
  std::string cluster;
  std::string driver;
  std::string pool;

  bool operator==(const PoolKey&) const = default;
  bool operator<(const PoolKey& other) const {
    return std::tie(cluster, driver, pool) < std::tie(other.cluster, other.driver, other.pool);
  }
};

struct DeviceKey {
  PoolKey pool;
  std::string device;

  std::string Name() const { return pool.driver + '/' + pool.pool + '/' + device; }
  bool operator==(const DeviceKey&) const = default;
  bool operator<(const DeviceKey& other) const { return std::tie(pool, device) < std::tie(other.pool, other.device); }
};

// A claim within its cluster: namespace and name.
using Holder = std::pair<std::string, std::string>;

// What one or more claims take of one device.
struct DeviceUse {
  bool exclusive = false;
  bool counters_known = true;
  Amounts capacity;
  Amounts counters;
  std::set<std::string> contexts;  // more than one only if something got past the webhook
  std::set<std::string> classes;
  ResourceList hinted;

  // Adds a further share, or a further claim.
  void Add(const DeviceUse& other);
  // Covers another outcome for the same claim.
  void Raise(const DeviceUse& other);
};

using DeviceUses = std::map<DeviceKey, DeviceUse>;
DeviceUses UsesOf(const std::string& cluster, const Claim& claim);

// A DeviceState shows a device as it stands, counting allocations that are admitted but not yet seen.
struct DeviceState {
  DeviceKey key;
  bool published = false;
  bool exclusive = false;
  std::string context;
  ResourceList total;  // the least of its slice, its classes' tables and its holders' hints
  Amounts used;
  std::vector<Holder> holders;
  bool full_in_context = false;  // full, although its slice says there is room
  bool overcommitted = false;    // the slice has shrunk below what is allocated
};

enum class RefusalReason { kUnpublished, kTaken, kContext, kPolicy, kCapacity, kCounter, kSteered };

struct DeviceRefusal {
  RefusalReason reason;
  DeviceKey device;
  std::string context;  // of the refused claim
  std::string message;
  DeviceKey instead{};  // for kSteered: the one that has room
};

// The devices of all clusters, and who holds them. Each pool and device is an account that spans namespaces.
class Inventory {
 public:
  // Null removes. Returns the pool that changed.
  PoolKey SetSlice(const std::string& cluster, const std::string& name, const Slice* before, const Slice* after);
  void SetClass(const std::string& cluster, const std::string& name, const Hint* hint);
  // The classes of all clusters, each with its extended resource name or with "".
  std::set<std::pair<std::string, std::string>> ClassNames() const;
  void SetUses(const Holder& holder, const DeviceUses& before, const DeviceUses& after);

  // Works out what each share holds. A device that has left its slice keeps what it had in `previous`.
  void Resolve(const std::string& cluster, Claim& claim, const Claim* previous) const;

  // What a claim asks for, under the extended resource names of its classes.
  Amounts AsExtendedResources(const std::string& cluster, const Claim& claim) const;
  // Empty if the class has none.
  std::string ExtendedResourceOf(const std::string& cluster, const std::string& device_class) const;
  // Why a claim's contexts do not suit its classes, if they do not.
  std::optional<Problem> CheckContexts(const std::string& cluster, const Claim& claim) const;
  // Why a resolved claim cannot have its devices, if it cannot. What `holder` already has does not count against it.
  std::optional<DeviceRefusal> Check(const std::string& cluster, const Holder& holder, const Claim& claim) const;

  std::set<Holder> HoldersOf(const PoolKey& pool) const;
  // Returns the pools in which claims share a device.
  std::set<PoolKey> SharedPools(const std::string& cluster) const;
  // A request's context: its own, or else its class's.
  std::string ContextOf(const std::string& cluster, const DeviceRequest& request) const;
  DeviceState State(const DeviceKey& key) const;
  // The published or held devices of the first pool after `cursor`, which is moved on. Nothing means that there is
  // none.
  std::optional<std::vector<DeviceState>> NextStates(std::optional<PoolKey>& cursor) const;
  // The shared devices in use that a pod could get in place of this one: those of its driver and node.
  std::vector<DeviceState> Neighbours(const DeviceKey& key) const;
  const std::set<DeviceKey>& hinted_devices() const { return hinted_devices_; }

 private:
  struct Pool {
    std::map<std::string, Slice> slices;
    // Of the highest generation.
    std::string node;
    std::map<std::string, Device> devices;
    ResourceList counters;
    std::map<std::string, std::map<Holder, DeviceUse>> holders;  // by device

    void Index();
    // What the holders other than `except` take of each held device.
    std::map<std::string, DeviceUse> Uses(const Holder& except) const;
  };

  const Device* Find(const DeviceKey& key) const;
  const Hint* FindClass(const std::string& cluster, const std::string& name) const;
  ResourceList Total(const DeviceKey& key, const Device& device, const DeviceUse& use) const;
  std::optional<DeviceRefusal> CheckDevice(const DeviceKey& key, const DeviceUse& wanted,
                                           const std::map<std::string, DeviceUse>& others) const;
  void DropIfEmpty(const PoolKey& key);

  std::map<PoolKey, Pool> pools_;
  std::map<std::pair<std::string, std::string>, Hint> classes_;  // by cluster and name
  std::set<DeviceKey> hinted_devices_;                           // held, and shared, so that a hint can apply
};

// What the held devices of a pool take of its counters, each paid once.
Amounts CountersUsed(const std::map<std::string, DeviceUse>& uses);

}  // namespace fedquota::quota
