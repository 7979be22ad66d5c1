#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "quota/model/field.h"

namespace fedquota::quota {

// The parts of a ResourceInterpreterCustomization or a ResourceInterpreterWebhookConfiguration that bear on cost.
struct Script {
  std::string api_version;
  std::string kind;
  std::string get_replicas;
  std::string get_components;
  bool revises_replicas = false;
  // Of a webhook: the groups and kinds whose replicas it reads and rewrites. The kind may be "*".
  std::vector<std::pair<std::string, std::string>> divided{};

  bool Prices() const { return !get_replicas.empty() || !get_components.empty(); }
  bool operator==(const Script&) const = default;
};

Script ReadScript(const Field& object);

// The scripts in force, by group and kind.
class Scripts {
 public:
  // Add customizations in the order of their names: as in Karmada, the first to define a function wins.
  void Add(const Script& script);
  const Script* Find(const std::string& group, const std::string& kind) const;
  // Whether a script or an interpreter webhook rewrites the kind's count of replicas for each cluster.
  bool Divides(const std::string& group, const std::string& kind) const;
  const std::set<std::pair<std::string, std::string>>& divided_by_webhooks() const { return divided_; }
  const std::map<std::pair<std::string, std::string>, Script>& all() const { return scripts_; }

 private:
  std::map<std::pair<std::string, std::string>, Script> scripts_;
  std::set<std::pair<std::string, std::string>> divided_;
};

}  // namespace fedquota::quota
