#include "quota/model/script.h"

#include "quota/model/workload.h"

namespace fedquota::quota {

Script ReadScript(const Field& object) {
  const Field target = object["spec"]["target"];
  const Field functions = object["spec"]["customizations"];
  return {target["apiVersion"].Text(), target["kind"].Text(), functions["replicaResource"]["luaScript"].Text(),
          functions["componentResource"]["luaScript"].Text(),
          !functions["replicaRevision"]["luaScript"].Text().empty()};
}

void Scripts::Add(const Script& script) {
  Script& merged = scripts_.emplace(std::pair(GroupOf(script.api_version), script.kind), script).first->second;
  if (merged.get_replicas.empty()) merged.get_replicas = script.get_replicas;
  if (merged.get_components.empty()) merged.get_components = script.get_components;
  merged.revises_replicas |= script.revises_replicas;
}

const Script* Scripts::Find(const std::string& group, const std::string& kind) const {
  const auto found = scripts_.find({group, kind});
  return found == scripts_.end() ? nullptr : &found->second;
}

}  // namespace fedquota::quota
