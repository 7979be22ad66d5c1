#include "quota/cost/workload.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "quota/cost/kinds/kinds.h"
#include "quota/cost/narrowing.h"
#include "quota/cost/script/script.h"
#include "quota/model/limits.h"

namespace fedquota::quota {
namespace {

void ReadOwner(const Field& metadata, Workload& workload) {
  for (const Field& owner : metadata["ownerReferences"].Items()) {
    if (!workload.owner_uid.empty() && !owner["controller"].Flag()) continue;
    workload.owner = {GroupOf(BoundedName(owner["apiVersion"])), BoundedName(owner["kind"]),
                      BoundedName(owner["name"])};
    workload.owner_uid = BoundedName(owner["uid"]);
  }
}

}  // namespace

bool IsPriced(const std::string& group, const std::string& kind, const Scripts& scripts) {
  const Script* script = scripts.Find(group, kind);
  return FindKind(group, kind) != nullptr || (script != nullptr && script->Prices());
}

std::optional<Workload> ReadWorkload(const Source& source, const Field& root, const Field& status,
                                     const Scripts& scripts, const Clock& clock, Findings& findings) {
  const Kind* kind = FindKind(source.group, source.kind);
  const Script* script = scripts.Find(source.group, source.kind);
  const bool scripted = script != nullptr && script->Prices();
  if ((kind == nullptr && !scripted) || !root) return std::nullopt;

  Workload workload;
  workload.self = {source.group, source.kind, root["metadata"]["name"].Text()};
  workload.divisible = KarmadaDivides(source.group, source.kind) || (script != nullptr && script->revises_replicas);
  ReadOwner(root["metadata"], workload);
  if (!scripted) {
    kind->Read(root, status, workload, findings);
  } else if (Result<std::vector<PodSet>> sets = RunScript(*script, root.ToJson(), clock)) {
    workload.sets = std::move(*sets);
    findings.notes.emplace_back("priced by its ResourceInterpreterCustomization");
  } else {
    workload.priced = false;
    findings.warnings.push_back(
        fmt::format("the ResourceInterpreterCustomization for {} failed, so the binding's figures are charged: {}",
                    source.kind, sets.error()));
  }
  NarrowSets(root["spec"].Or(root), workload.sets);
  if (workload.finished) findings.notes.emplace_back("finished: it costs nothing");
  if (!workload.unbounded.empty()) {
    findings.warnings.push_back("it can scale without bound, but is charged at its present size; set " +
                                workload.unbounded);
  }
  return workload;
}

Charge CostOfOne(const Workload& workload) {
  Charge charge;
  for (const PodSet& set : workload.sets) {
    const int64_t pods = HasReplicas(workload) ? 1 : set.replicas;
    for (const auto& [resource, amount] : set.cost) charge.Add({resource, "", set.scope}, amount.Times(pods));
  }
  charge.Cap();
  return charge;
}

Charge UnstatedOfOne(const Workload& workload) {
  Charge lines;
  for (const PodSet& set : workload.sets) {
    const Quantity pods = Quantity::Of(HasReplicas(workload) ? 1 : set.replicas);
    for (const std::string& resource : set.unstated) lines.Add({resource, "", set.scope}, pods);
  }
  return lines;
}

}  // namespace fedquota::quota
