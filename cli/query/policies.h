#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "cli/query/snapshot.h"

namespace fedquota::cli {

// Karmada's PropagationPolicies, OverridePolicies, their cluster-wide forms, and its Clusters.
class Policies {
 public:
  static bool Takes(const quota::Source& source);

  // One from a file replaces the cluster's. A namespaced one must name its namespace.
  void Add(const Json& object, bool from_input);
  // Those of the cluster that bear on a namespace, or on all for "".
  kube::Result<> Read(Snapshot& snapshot, const std::string& ns);

  // The policy that propagates an object, if any. `live` is the stored object, which keeps a policy that has claimed
  // it.
  const Json* PolicyFor(const Json& object, const Json& live) const;
  // The override policies that select it, in the order in which they apply.
  std::vector<const Json*> OverridesFor(const Json& object) const;
  bool FromInput(const Json& policy) const { return from_input_.contains(KeyOf(policy)); }
  std::vector<const Json*> AllFromInput() const;
  // Empty if they are not known.
  std::vector<Json> Clusters() const;

  // The kinds that may not be listed.
  const std::set<std::string>& hidden() const { return hidden_; }

 private:
  using Key = std::array<std::string, 3>;  // kind, namespace and name
  static Key KeyOf(const Json& object);
  std::vector<const Json*> In(const std::string& kind, const std::string& ns) const;

  std::map<Key, Json> objects_;
  std::set<Key> from_input_;
  std::set<std::string> hidden_;
  bool read_cluster_wide_ = false;
};

// "PropagationPolicy web"
std::string NameOfPolicy(const Json& policy);

}  // namespace fedquota::cli
