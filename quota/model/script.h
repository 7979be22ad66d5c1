#pragma once

#include <map>
#include <string>
#include <utility>

#include "quota/model/field.h"

namespace fedquota::quota {

// The parts of a ResourceInterpreterCustomization that bear on cost.
struct Script {
  std::string api_version;
  std::string kind;
  std::string get_replicas;
  std::string get_components;
  bool revises_replicas = false;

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
  const std::map<std::pair<std::string, std::string>, Script>& all() const { return scripts_; }

 private:
  std::map<std::pair<std::string, std::string>, Script> scripts_;
};

}  // namespace fedquota::quota
