#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>

#include "quota/consumer/entry.h"
#include "quota/devices/steering.h"

namespace fedquota::quota {

// What is known of the objects that are neither workloads nor quotas: devices, scripts, priorities, clusters and
// overrides. The catalog follows their entries, and is all in memory.
class Catalog {
 public:
  // `object` is any version of the entry that has changed.
  void Update(const Object& object, const Entry& before, const Entry& after);
  // Fills in what a claim's shares hold and which extended resources they are.
  void Resolve(Object& object, const Entry& entry) const;

  // The claims that say that they were made for a pod's extended resources. Each has whether it is taken as paid for.
  using PodName = std::tuple<std::string, std::string, std::string>;  // namespace, cluster and name
  const std::map<PodName, std::map<std::string, bool>>& claims_of_pods() const { return claims_of_pods_; }

  // The entries of the stored claims and claim templates on a cluster that ask for devices of a class.
  std::set<EntryKey> ClaimsOf(const std::string& cluster, const std::string& device_class) const;

  // Of a pod that names this class, or none. A class that does not exist counts as 0.
  int64_t PriorityOf(const std::string& priority_class) const;
  // A digest of the overrides that may change what an object costs. Empty if there are none.
  std::string OverridesOf(const std::string& ns, const ObjectName& object) const;

  const Fleet& fleet() const { return fleet_; }
  const std::shared_ptr<const Scripts>& scripts() const { return scripts_; }
  const Inventory& inventory() const { return inventory_; }
  const Steering& steering() const { return steering_; }
  Steering& steering() { return steering_; }

 private:
  void UpdateClaim(const Holder& holder, const Entry& before, const Entry& after);
  void IndexByClass(const Entry& entry, bool present);
  void UpdateClaimsOfPods(const Entry& before, const Entry& after);
  void UpdateScript(const std::string& name, const Script* script);

  Inventory inventory_;
  Steering steering_;
  std::map<std::string, Script> customizations_;
  std::map<std::string, PriorityClass> priorities_;
  Fleet fleet_;
  // The overrides that can change a price, by namespace and name. A ClusterOverridePolicy has no namespace.
  std::map<std::pair<std::string, std::string>, Override> overrides_;
  std::map<PodName, std::map<std::string, bool>> claims_of_pods_;
  // By cluster, and by the resource that counts a class's devices.
  std::map<std::pair<std::string, std::string>, std::set<EntryKey>> claims_by_class_;
  std::shared_ptr<const Scripts> scripts_ = std::make_shared<const Scripts>();
};

}  // namespace fedquota::quota
