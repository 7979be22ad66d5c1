#include "quota/cost/reading.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "base/text.h"
#include "quota/cost/binding.h"
#include "quota/cost/kinds/kinds.h"
#include "quota/cost/narrowing.h"
#include "quota/cost/script/script.h"
#include "quota/model/limits.h"

namespace fedquota::quota {
namespace {

// Raise this with any change to what is read from an object or to what it costs.
constexpr int kRulesVersion = 1;

void ReadOwner(const Field& metadata, Workload& workload) {
  for (const Field& owner : metadata["ownerReferences"].Items()) {
    if (!workload.owner_uid.empty() && !owner["controller"].Flag()) continue;
    workload.owner = {GroupOf(BoundedName(owner["apiVersion"])), BoundedName(owner["kind"]),
                      BoundedName(owner["name"])};
    workload.owner_uid = BoundedName(owner["uid"]);
  }
}

std::optional<Content> ReadWorkload(const Source& source, const Field& root, const Scripts& scripts, const Clock& clock,
                                    Findings& findings) {
  const Kind* kind = FindKind(source.group, source.kind);
  const Script* script = scripts.Find(source.group, source.kind);
  const bool scripted = script != nullptr && script->Prices();
  if ((kind == nullptr && !scripted) || !root) return std::nullopt;

  Workload workload;
  workload.self = {source.group, source.kind, root["metadata"]["name"].Text()};
  workload.divisible = KarmadaDivides(source.group, source.kind) || (script != nullptr && script->revises_replicas);
  ReadOwner(root["metadata"], workload);
  if (!scripted) {
    kind->Read(root, root["status"], workload, findings);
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

std::optional<Content> ReadContent(const Source& source, const Field& root, const Scripts& scripts, const Clock& clock,
                                   Findings& findings) {
  switch (source.role()) {
    case Role::kWorkload:
      return ReadWorkload(source, root, scripts, clock, findings);
    case Role::kBinding:
      return ReadBinding(root);
    case Role::kQuota:
      return ReadQuota(root, findings);
    case Role::kMemberReport:
      return ReadMemberReport(root);
    case Role::kScript:
      return ReadScript(root);
    case Role::kClaim:
      return ReadClaim(root);
    case Role::kClaimTemplate:
      return ReadClaimTemplate(root);
    case Role::kDeviceClass:
      return ReadClassHint(root);
    case Role::kSlice:
      return ReadSlice(root);
  }
  return std::nullopt;
}

}  // namespace

Reading ReadObject(const Source& source, const Field& object, const Scripts& scripts, const Clock& clock) {
  Document document(object);
  const Field metadata = document.Root()["metadata"];
  Reading reading;
  reading.object = {source,
                    metadata["namespace"].Text(),
                    metadata["name"].Text(),
                    metadata["uid"].Text(),
                    {metadata["resourceVersion"].Text()},
                    nullptr};
  if (std::optional<Content> content = ReadContent(source, document.Root(), scripts, clock, reading.findings)) {
    reading.object.content = std::make_shared<const Content>(std::move(*content));
  }
  reading.problems = document.problems();
  return reading;
}

Reading ReadObject(const Source& source, const Json& json, const Scripts& scripts, const Clock& clock) {
  return ReadObject(source, Document(json).Root(), scripts, clock);
}

std::string ReaderFingerprint(const Source& source, const Scripts& scripts) {
  std::string fingerprint = fmt::format("{} rules {}", source.version, kRulesVersion);
  if (const Script* script = scripts.Find(source.group, source.kind)) {
    const std::string text =
        script->get_replicas + '\0' + script->get_components + (script->revises_replicas ? "+" : "-");
    fingerprint += " script " + Digest(text);
  }
  return fingerprint;
}

}  // namespace fedquota::quota
