#include "quota/cost/reading.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "base/text.h"
#include "quota/cost/binding.h"
#include "quota/cost/direct.h"
#include "quota/cost/kinds/trainer.h"
#include "quota/cost/member_pod.h"
#include "quota/cost/unknown_kinds.h"
#include "quota/cost/work.h"
#include "quota/cost/workload.h"

namespace fedquota::quota {
namespace {

// Raise a role's with any change to what is read from its objects or to what they cost.
int RulesVersion(Role role) {
  if (role == Role::kBinding || role == Role::kWork) return 7;
  return role == Role::kScript || role == Role::kSlice ? 1 : 6;
}

std::string TextOf(const Script& script) {
  return script.get_replicas + '\0' + script.get_components + (script.revises_replicas ? "+" : "-");
}

// Only these change what a quota's key counts.
std::string IrregularNames(const ServedResources& served) {
  std::string names;
  for (const auto& [name, type] : served.types) {
    if (ObjectCountName(type.group, type.kind) != "count/" + name) names += name + ' ' + type.kind;
  }
  return names.empty() ? "" : " names " + Digest(names);
}

std::optional<Content> ReadPolicy(const Field& policy, const Scripts& scripts) {
  const auto costs = [&](const Field& selector) {
    return IsPriced(GroupOf(selector["apiVersion"].Text()), selector["kind"].Text(), scripts);
  };
  const Field spec = policy["spec"];
  if (!spec["preserveResourcesOnDeletion"].Flag()) return std::nullopt;
  if (std::ranges::none_of(spec["resourceSelectors"].Items(), costs)) return std::nullopt;
  return Uncountable{kLeavesCopiesBehind};
}

std::optional<Content> ReadContent(const Source& source, const Field& root, const Scripts& scripts, const Clock& clock,
                                   const ReadContext& around, Findings& findings) {
  switch (source.role()) {
    case Role::kWorkload:
      if (source.IsDirect()) return ReadOnMember(source, root, scripts, clock, around, findings);
      if (!IsPriced(source.group, source.kind, scripts)) return ReadUnknownKind(source, root);
      return ReadWorkload(source, {root, root["status"], around}, scripts, clock, findings);
    case Role::kRuntime:
      return ReadRuntime(root);
    case Role::kBinding:
      return ReadBinding(root);
    case Role::kQuota:
      return ReadQuota(root, around.served.get(), around.member_pods, findings);
    case Role::kWork:
      if (root["metadata"]["labels"][kWorkQuotaNameLabel]) return ReadMemberReport(root);
      return ReadWork(root, scripts, clock, around);
    case Role::kPolicy:
      return ReadPolicy(root, scripts);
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
    case Role::kBudget:
      return ReadBudget(root, around.served.get(), around.member_pods, findings);
    case Role::kGrant:
      return ReadGrant(root, around.served.get(), findings);
    case Role::kFlavor:
      return ReadFlavor(root, findings);
    case Role::kNamespace:
      return ReadNamespace(root);
    case Role::kPriorityClass:
      return PriorityClass{IntegerIn(root["value"].Text()), root["globalDefault"].Flag()};
    case Role::kMemberPod:
      return source.IsMemberVolumes() ? ReadMemberVolume(source, root) : ReadMemberPod(source, root);
    case Role::kOverride:
      return ReadOverride(root);
    case Role::kCluster:
      return ReadCluster(root);
  }
  return std::nullopt;
}

}  // namespace

Reading ReadObject(const Source& source, const Field& object, const Scripts& scripts, const Clock& clock,
                   const ReadContext& around) {
  Document document(object);
  const Field metadata = document.Root()["metadata"];
  Reading reading;
  reading.object = {source,
                    metadata["namespace"].Text(),
                    metadata["name"].Text(),
                    metadata["uid"].Text(),
                    {metadata["resourceVersion"].Text()},
                    nullptr};
  if (std::optional<Content> content = ReadContent(source, document.Root(), scripts, clock, around, reading.findings)) {
    reading.object.content = std::make_shared<const Content>(std::move(*content));
  }
  if (Has(source.role(), kShapesBudgets)) reading.object.ns.clear();
  reading.problems = document.problems();
  return reading;
}

Reading ReadObject(const Source& source, const Json& json, const Scripts& scripts, const Clock& clock,
                   const ReadContext& around) {
  return ReadObject(source, Document(json).Root(), scripts, clock, around);
}

bool RefersToOthers(const Source& source) {
  const Kind* kind = FindKind(source.group, source.kind);
  return source.role() == Role::kWork || (kind != nullptr && kind->Has(kRefers));
}

std::string ReaderFingerprint(const Source& source, const Scripts& scripts, const ReadContext& around) {
  std::string fingerprint = fmt::format("{} rules {}", source.version, RulesVersion(source.role()));
  if (const Script* script = scripts.Find(source.group, source.kind))
    fingerprint += " script " + Digest(TextOf(*script));
  if (source.role() == Role::kWorkload && scripts.Divides(source.group, source.kind)) fingerprint += " divided";
  if (source.IsDirect() && !around.has_karmada) fingerprint += " plain";
  if (source.role() == Role::kQuota || source.role() == Role::kBudget) {
    fingerprint += fmt::format(" pods {}", NameOf(around.member_pods));
    if (around.served) fingerprint += IrregularNames(*around.served);
  }
  if (source.role() == Role::kGrant && around.served) fingerprint += IrregularNames(*around.served);
  if (source.role() != Role::kWork) return fingerprint;

  // A Work can hold any kind.
  std::string all;
  for (const auto& [kind, script] : scripts.all()) {
    const bool bears = script.Prices() || (script.revises_replicas && IsPriced(kind.first, kind.second, scripts));
    if (bears) all += kind.first + '/' + kind.second + TextOf(script);
  }
  for (const auto& [group, kind] : scripts.divided_by_webhooks()) all += group + '/' + kind;
  if (!all.empty()) fingerprint += " scripts " + Digest(all);
  return fingerprint;
}

}  // namespace fedquota::quota
