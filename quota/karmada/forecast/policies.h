#pragma once

#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/json.h"
#include "quota/model/object.h"

namespace fedquota::quota {

// Karmada's PropagationPolicies, OverridePolicies, their cluster-wide forms, and its Clusters.
class Policies {
 public:
  using GroupKind = std::pair<std::string, std::string>;
  static inline const std::array<GroupKind, 5> kKinds = {GroupKind{"policy.karmada.io", "PropagationPolicy"},
                                                         {"policy.karmada.io", "OverridePolicy"},
                                                         {"policy.karmada.io", "ClusterPropagationPolicy"},
                                                         {"policy.karmada.io", "ClusterOverridePolicy"},
                                                         {"cluster.karmada.io", "Cluster"}};

  static bool Takes(const Source& source);

  // A policy from a file replaces the cluster's policy of that name. A namespaced policy must name its namespace.
  void Add(const Json& object, bool from_input);
  // The caller may not list a kind.
  void Hide(const std::string& kind) { hidden_.insert(kind); }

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
};

// "PropagationPolicy web"
std::string NameOfPolicy(const Json& policy);

}  // namespace fedquota::quota
