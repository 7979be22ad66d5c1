#include "quota/model/budget.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "quota/model/resource_names.h"
#include "quota/model/spelling.h"

namespace fedquota::quota {
namespace {

// The API server would drop another field in silence, but a file has no server.
void CheckFields(const Field& spec) {
  static const std::vector<std::string> kKnown = {
      "namespaceSelector", "parent",  "nominal", "borrowingLimit", "lendingLimit", "namespaceLimit",
      "whenFull",          "reclaim", "weight",  "preemptible",    "startTimeout", "minRunTime"};
  for (const auto& [name, value] : spec.Members()) {
    if (std::ranges::count(kKnown, name) > 0) continue;
    const std::optional<std::string> nearest = Nearest(name, kKnown, 3);
    value.Reject("a Budget has no such field" + (nearest ? " (did you mean " + *nearest + "?)" : ""));
  }
}

void ReadWhenFull(const Field& given, const Field& annotations, BudgetSpec& spec) {
  spec.queues = ReadSwitch(given["whenFull"], "refuse", "queue");
  spec.reclaims = given["reclaim"].Flag();
  spec.preemptible = given["preemptible"].Flag();
  spec.timing = ReadTiming(given["startTimeout"], given["minRunTime"]);
  const int64_t weight = given["weight"].Count().value_or(1);
  if (weight == 0) given["weight"].Reject("must be at least 1");
  spec.weight = std::max<int64_t>(weight, 1);
  if (const Field partial = annotations[kPartialScaleAnnotation])
    spec.scales_partly = ReadSwitch(partial, "false", "true");
  if (const Field dry_run = annotations[kDryRunAnnotation])
    spec.warns_of_dry_runs = ReadSwitch(dry_run, "refuse", "warn");
}

std::vector<KeyLimit> ReadAmounts(const Field& list, const ServedResources* served, Findings& findings) {
  std::vector<KeyLimit> limits;
  for (KeyLimit& limit : ReadLimits(list, served)) {
    WarnOfKey(limit.key, served, findings);
    if (ClassifyQuotaKey(limit.key).support == KeySupport::kNotEnforced) {
      findings.warnings.push_back(limit.key + " cannot be enforced across clusters; its usage will show as 0");
    }
    const auto twin = std::ranges::find(limits, limit.resource, &KeyLimit::resource);
    if (twin == limits.end()) {
      limits.push_back(std::move(limit));
      continue;
    }
    list[limit.key].Reject("is the same resource as " + twin->key);
    twin->amount = std::min(twin->amount, limit.amount);
  }
  return limits;
}

void WarnOfIdleFields(const BudgetSpec& spec, Findings& findings) {
  if (spec.parent.empty() && !(spec.borrowing_limit.empty() && spec.lending_limit.empty())) {
    findings.warnings.emplace_back("borrowingLimit and lendingLimit have no effect without a parent");
  }
  if (spec.reclaims && !spec.Reclaims())
    findings.warnings.emplace_back("reclaim has no effect without whenFull: Queue");
  if (!spec.selector && spec.queues && !spec.reclaims)
    findings.warnings.emplace_back(
        "whenFull has no effect without a namespaceSelector, since children do not inherit it");
  if (!spec.selector && !spec.namespace_limit.empty())
    findings.warnings.emplace_back("namespaceLimit has no effect without a namespaceSelector");
}

BudgetStatus ReadStatus(const Field& stored) {
  // A document of its own, since what is wrong with a status is not its spec's fault.
  Document document(stored);
  const Field status = document.Root();
  BudgetStatus read{ReadStatusList(status["used"]),
                    ReadStatusList(status["borrowed"]),
                    ReadStatusList(status["free"]),
                    status["namespaces"].Count().value_or(0),
                    ReadLabels(status["limited"]),
                    ReadLabels(status["flavors"]),
                    {},
                    status["observedGeneration"].Count().value_or(0),
                    status["waiting"].Count().value_or(0),
                    ReadStatusList(status["notPreemptible"])};
  for (const Field& condition : status["conditions"].Items()) {
    read.conditions[condition["type"].Text()] = {condition["status"].Text() == "True" ? "" : condition["reason"].Text(),
                                                 condition["message"].Text(), condition["lastTransitionTime"].Text()};
  }
  return read;
}

}  // namespace

Budget ReadBudget(const Field& object, const ServedResources* served, PodMode member_pods, Findings& findings) {
  const Field metadata = object["metadata"];
  const Field given = object["spec"];
  CheckFields(given);
  BudgetSpec spec;
  if (given["namespaceSelector"]) spec.selector = ReadLabelSelector(given["namespaceSelector"]);
  spec.parent = given["parent"].Text();
  spec.nominal = ReadAmounts(given["nominal"], served, findings);
  spec.borrowing_limit = ReadAmounts(given["borrowingLimit"], served, findings);
  spec.lending_limit = ReadAmounts(given["lendingLimit"], served, findings);
  spec.namespace_limit = ReadAmounts(given["namespaceLimit"], served, findings);
  spec.audit = ReadSwitch(metadata["annotations"][kModeAnnotation], "enforce", "audit");
  if (const Field uncounted = metadata["annotations"][kUncountedAnnotation])
    spec.refuses_uncounted = !ReadSwitch(uncounted, "refuse", "warn");
  if (const Field pods = metadata["annotations"][kMemberPodsAnnotation]) spec.member_pods = ReadPodMode(pods);
  spec.default_member_pods = member_pods;
  spec.created = metadata["creationTimestamp"].Text();
  for (const char* name : {kScopeAnnotation, kAssignmentsAnnotation, kWhenFullAnnotation, kStartTimeoutAnnotation,
                           kMinRunTimeAnnotation}) {
    if (metadata["annotations"][name])
      findings.warnings.push_back(fmt::format("the annotation {} has no effect on a Budget", name));
  }
  ReadWhenFull(given, metadata["annotations"], spec);
  WarnOfIdleFields(spec, findings);
  WarnOfAnnotations(metadata, findings);
  return {std::move(spec), metadata["generation"].Count().value_or(0), ReadStatus(object["status"])};
}

Namespace ReadNamespace(const Field& object) {
  Namespace read{ReadLabels(object["metadata"]["labels"])};
  // The API server sets it, but a file need not have it.
  read.labels["kubernetes.io/metadata.name"] = object["metadata"]["name"].Text();
  return read;
}

}  // namespace fedquota::quota
