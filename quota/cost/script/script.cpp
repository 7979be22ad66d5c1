#include "quota/cost/script/script.h"

#include <nlohmann/json.hpp>

#include "quota/cost/binding.h"
#include "quota/cost/script/sandbox.h"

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
