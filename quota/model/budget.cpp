#include "quota/model/budget.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "quota/model/resource_names.h"
#include "quota/model/spelling.h"

namespace fedquota::quota {
namespace {

void ReadWhenFull(const Field& given, const Field& annotations, BudgetSpec& spec) {
  spec.queues = ReadSwitch(given["whenFull"], "refuse", "queue");
  spec.reclaims = given["reclaim"].Flag();
  spec.preemptible = given["preemptible"].Flag();
  spec.timing = ReadTiming(given["startTimeout"], given["minRunTime"], given["maxRunTime"]);
  spec.half_life = ReadLength(given["fairShareHalfLife"]);
  const int64_t weight = given["weight"].Count().value_or(1);
  if (weight == 0) given["weight"].Reject("must be at least 1");
  spec.weight = std::max<int64_t>(weight, 1);
  if (const Field partial = annotations[kPartialScaleAnnotation])
    spec.scales_partly = ReadSwitch(partial, "false", "true");
  if (const Field dry_run = annotations[kDryRunAnnotation])
    spec.warns_of_dry_runs = ReadSwitch(dry_run, "refuse", "warn");
}

void WarnOfIdleFields(const BudgetSpec& spec, Findings& findings) {
  if (spec.parent.empty() && !(spec.borrowing_limit.empty() && spec.lending_limit.empty())) {
    findings.warnings.emplace_back("borrowingLimit and lendingLimit have no effect without a parent");
  }
  if (!spec.parent.empty() && spec.half_life)
    findings.warnings.emplace_back("fairShareHalfLife has an effect only on the root of a tree");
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
                    ReadStatusList(status["notPreemptible"]),
                    ReadPastUse(status)};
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
  CheckFields(
      given,
      {"namespaceSelector", "parent", "nominal", "borrowingLimit", "lendingLimit", "namespaceLimit", "whenFull",
       "reclaim", "weight", "preemptible", "startTimeout", "minRunTime", "maxRunTime", "hours", "fairShareHalfLife"},
      "Budget");
  BudgetSpec spec;
  if (given["namespaceSelector"]) spec.selector = ReadLabelSelector(given["namespaceSelector"]);
  spec.parent = given["parent"].Text();
  spec.nominal = ReadAmounts(given["nominal"], served, findings);
  spec.borrowing_limit = ReadAmounts(given["borrowingLimit"], served, findings);
  spec.lending_limit = ReadAmounts(given["lendingLimit"], served, findings);
  spec.namespace_limit = ReadAmounts(given["namespaceLimit"], served, findings);
  spec.hours = ReadHours(given["hours"], served, findings);
  spec.audit = ReadSwitch(metadata["annotations"][kModeAnnotation], "enforce", "audit");
  if (const Field uncounted = metadata["annotations"][kUncountedAnnotation])
    spec.refuses_uncounted = !ReadSwitch(uncounted, "refuse", "warn");
  if (const Field pods = metadata["annotations"][kMemberPodsAnnotation]) spec.member_pods = ReadPodMode(pods);
  spec.default_member_pods = member_pods;
  spec.created = metadata["creationTimestamp"].Text();
  for (const char* name : {kScopeAnnotation, kAssignmentsAnnotation, kWhenFullAnnotation, kStartTimeoutAnnotation,
                           kMinRunTimeAnnotation, kMaxRunTimeAnnotation}) {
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
