#include "quota/model/script.h"

#include <algorithm>

#include "quota/model/workload.h"

namespace fedquota::quota {

namespace {

// A wildcard of groups is passed over: it also matches kinds that have no replicas, which would then cost nothing.
Script ReadInterpreters(const Field& webhooks) {
  std::map<std::pair<std::string, std::string>, std::set<std::string>> operations;
  for (const Field& webhook : webhooks.Items()) {
    for (const Field& rule : webhook["rules"].Items()) {
      const std::vector<std::string> named = rule["operations"].Texts();
      for (const std::string& group : rule["apiGroups"].Texts()) {
        for (const std::string& kind : rule["kinds"].Texts())
          operations[{group, kind}].insert(named.begin(), named.end());
      }
    }
  }
  Script script;
  for (const auto& [kind, named] : operations) {
    const bool divides = named.contains("*") || (named.contains("InterpretReplica") && named.contains("ReviseReplica"));
    if (divides && kind.first.find('.') != std::string::npos) script.divided.push_back(kind);
  }
  return script;
}

}  // namespace

Script ReadScript(const Field& object) {
  if (const Field webhooks = object["webhooks"]) return ReadInterpreters(webhooks);
  const Field target = object["spec"]["target"];
  const Field functions = object["spec"]["customizations"];
  return {target["apiVersion"].Text(), target["kind"].Text(), functions["replicaResource"]["luaScript"].Text(),
          functions["componentResource"]["luaScript"].Text(),
          !functions["replicaRevision"]["luaScript"].Text().empty()};
}

void Scripts::Add(const Script& script) {
  divided_.insert(script.divided.begin(), script.divided.end());
  if (script.kind.empty()) return;
  Script& merged = scripts_.emplace(std::pair(GroupOf(script.api_version), script.kind), script).first->second;
  if (merged.get_replicas.empty()) merged.get_replicas = script.get_replicas;
  if (merged.get_components.empty()) merged.get_components = script.get_components;
  merged.revises_replicas |= script.revises_replicas;
}

bool Scripts::Divides(const std::string& group, const std::string& kind) const {
  const Script* script = Find(group, kind);
  return (script != nullptr && script->revises_replicas) || divided_.contains({group, kind}) ||
         divided_.contains({group, "*"});
}

const Script* Scripts::Find(const std::string& group, const std::string& kind) const {
  const auto found = scripts_.find({group, kind});
  return found == scripts_.end() ? nullptr : &found->second;
}

}  // namespace fedquota::quota
