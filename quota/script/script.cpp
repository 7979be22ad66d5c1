#include "quota/script/script.h"

#include <nlohmann/json.hpp>

#include "quota/script/sandbox.h"

namespace fedquota::quota {
namespace {

template <typename Read>
Result<std::vector<PodSet>> ReadResult(const std::string& function, const Result<Json>& result, Read read) {
  if (!result) return Failure(function + ": " + result.error());
  Document document(*result);
  std::vector<PodSet> sets = read(document.Root());
  if (document.problems().empty()) return sets;
  return Failure(function + " returned a bad value: " + document.problems().front().ToString());
}

}  // namespace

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

Result<std::vector<PodSet>> RunScript(const Script& script, const Json& object, const Clock& clock) {
  if (!script.get_components.empty()) {
    auto sets =
        ReadResult("GetComponents", CallLua(script.get_components, "GetComponents", object, {"components"}, clock),
                   [](const Field& result) { return ReadComponents(result["components"]); });
    if (!sets || !sets->empty()) return sets;
    if (script.get_replicas.empty()) return Failure("GetComponents returned no components");
  }
  return ReadResult("GetReplicas",
                    CallLua(script.get_replicas, "GetReplicas", object, {"replicas", "requirements"}, clock),
                    [](const Field& result) {
                      const int64_t replicas = result.Require("replicas").Count().value_or(0);
                      return std::vector{PriceRequirements("pod", replicas, result["requirements"])};
                    });
}

}  // namespace fedquota::quota
