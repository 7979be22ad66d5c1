#include "quota/model/quota_spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/text.h"
#include "base/time.h"
#include "quota/model/resource_names.h"
#include "quota/model/size_caps.h"
#include "quota/model/spelling.h"
#include "quota/model/work.h"

namespace fedquota::quota {
namespace {

void ReadAssignments(const Field& spec, const ServedResources* served, QuotaSpec& quota) {
  Amounts assigned;
  for (const Field& assignment : BoundedItems(spec["staticAssignments"], kAssignments)) {
    const Field cluster = assignment.Require("clusterName");
    const auto [slot, fresh] = quota.assignments.emplace(BoundedName(cluster), ReadLimits(assignment["hard"], served));
    if (!fresh) {
      cluster.Reject(fmt::format("cluster {} is assigned twice", Quoted(cluster.Text())));
      continue;
    }
    for (const KeyLimit& limit : slot->second) assigned.Add(limit.resource, limit.amount);
  }
  for (const KeyLimit& limit : quota.overall) {
    if (assigned[limit.resource] <= limit.amount) continue;
    spec["overall"][limit.key].Reject(fmt::format("staticAssignments add up to {}, above the overall {}",
                                                  FormatAmount(limit.key, assigned[limit.resource]),
                                                  FormatAmount(limit.key, limit.amount)));
  }
}

void WarnOfIdleKeys(const QuotaSpec& quota, const ServedResources* served, Findings& findings) {
  std::set<std::string> keys;
  for (const KeyLimit& limit : quota.overall) keys.insert(limit.key);
  for (const auto& [cluster, limits] : quota.assignments) {
    for (const KeyLimit& limit : limits) keys.insert(limit.key);
  }
  for (const std::string& key : keys) WarnOfKey(key, served, findings);

  for (const KeyLimit& limit : quota.overall) {
    const QuotaKey key = ClassifyQuotaKey(limit.key);
    if (key.support == KeySupport::kNotEnforced) {
      findings.warnings.push_back(limit.key + " cannot be enforced across clusters; its usage will show as 0");
    } else if (!quota.selector.empty() && !key.of_pods) {
      findings.warnings.push_back(limit.key + " cannot be enforced in a scoped quota; its usage will show as 0");
    }
  }
}

std::optional<int64_t> ReadSeconds(const Field& field) {
  if (!field) return std::nullopt;
  const Result<Duration> duration = ParseDuration(Lowercase(Trimmed(field.Text())));
  if (duration) return std::chrono::ceil<std::chrono::seconds>(*duration).count();
  field.Reject(duration.error());
  return std::nullopt;
}

}  // namespace

std::vector<KeyLimit> ReadLimits(const Field& list, const ServedResources* served, Findings* lenient) {
  std::vector<KeyLimit> limits;
  for (const auto& [key, value] : BoundedMembers(list, kQuotaKeys)) {
    if (ClassifyQuotaKey(key).support == KeySupport::kUnknown) {
      if (lenient != nullptr && IsQualifiedName(key)) {
        WarnOfKey(key, served, *lenient);
      } else {
        value.Reject("unknown resource name; use one such as cpu, limits.memory, pods or nvidia.com/gpu" +
                     SuggestKey(key));
      }
      continue;
    }
    // A stored limit that cannot be read admits nothing, rather than everything.
    limits.push_back(
        {key, CountedName(key, served), std::min(value.Amount().value_or(Quantity()), Quantity::MaxLimit())});
  }
  return limits;
}

bool ReadSwitch(const Field& annotation, const std::string& off, const std::string& on) {
  const std::string value = Lowercase(Trimmed(annotation.Text(off)));
  if (value != off && value != on) annotation.Reject(fmt::format("{} is neither {} nor {}", Quoted(value), off, on));
  return value == on;
}

std::vector<KeyLimit> ReadAmounts(const Field& list, const ServedResources* served, Findings& findings, bool lenient) {
  std::vector<KeyLimit> limits;
  for (KeyLimit& limit : ReadLimits(list, served, lenient ? &findings : nullptr)) {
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

std::optional<Quantity> AmountIn(const std::vector<KeyLimit>& limits, const std::string& resource) {
  const auto found = std::ranges::find(limits, resource, &KeyLimit::resource);
  return found == limits.end() ? std::nullopt : std::optional(found->amount);
}

std::optional<int64_t> ReadLength(const Field& field) {
  const std::optional<int64_t> seconds = ReadSeconds(field);
  if (seconds != 0) return seconds;
  field.Reject("must be at least 1s; leave it out for no limit");
  return std::nullopt;
}

Timing ReadTiming(const Field& start_timeout, const Field& min_run_time, const Field& max_run_time) {
  return {ReadSeconds(start_timeout), ReadSeconds(min_run_time), ReadLength(max_run_time)};
}

void CheckFields(const Field& object, const std::vector<std::string>& known, std::string_view of) {
  for (const auto& [name, value] : object.Members()) {
    if (std::ranges::count(known, name) > 0) continue;
    value.Reject(fmt::format("a {} has no such field{}", of, Suggestion(Nearest(name, known, 3))));
  }
}

// Status is another writer's until it has been replaced, so a bad value there is only a difference to repair.
ResourceList ReadStatusList(const Field& list) {
  ResourceList amounts;
  for (const auto& [key, value] : list.Members())
    amounts[key] = Quantity::Parse(value.Text()).value_or(Quantity::Max());
  return amounts;
}

Quantity ForStatus(std::string_view key, Quantity amount) {
  const bool fractional = key.starts_with("requests.") || key.ends_with("cpu") || key.ends_with("memory") ||
                          key.ends_with("ephemeral-storage") || IsHugepages(key);
  const bool extended = !key.starts_with("requests.") && key.find('/') != std::string_view::npos;
  if (fractional && !extended) return std::min(amount, Quantity::Max());
  return std::min(amount.RoundedUpTo(Quantity::Of(1)), Quantity::Of(std::numeric_limits<int64_t>::max() / 1000));
}

QuotaSpec ReadQuota(const Field& object, const ServedResources* served, PodMode member_pods, Findings& findings) {
  const Field annotations = object["metadata"]["annotations"];
  QuotaSpec quota;
  quota.overall = ReadLimits(object["spec"]["overall"], served);
  ReadAssignments(object["spec"], served, quota);
  quota.selector = ReadScopeSelector(annotations[kScopeAnnotation]);
  quota.audit = ReadSwitch(annotations[kModeAnnotation], "enforce", "audit");
  quota.enforce_assignments = ReadSwitch(annotations[kAssignmentsAnnotation], "warn", "enforce");
  quota.refuses_uncounted =
      !annotations[kUncountedAnnotation] || ReadSwitch(annotations[kUncountedAnnotation], "warn", "refuse");
  quota.when_full = {ReadSwitch(annotations[kWhenFullAnnotation], "refuse", "queue"),
                     ReadSwitch(annotations[kPartialScaleAnnotation], "false", "true"),
                     ReadSwitch(annotations[kDryRunAnnotation], "refuse", "warn")};
  const Field pods = annotations[kMemberPodsAnnotation];
  quota.member_pods = pods ? ReadPodMode(pods) : member_pods;
  quota.when_full.admits_pods = quota.member_pods != PodMode::kEnforce;
  quota.timing = ReadTiming(annotations[kStartTimeoutAnnotation], annotations[kMinRunTimeAnnotation],
                            annotations[kMaxRunTimeAnnotation]);
  if (!quota.selector.empty() && std::exchange(quota.timing.max_run_time, std::nullopt))
    findings.warnings.push_back(
        fmt::format("the annotation {} has no effect in a scoped quota", kMaxRunTimeAnnotation));
  WarnOfIdleKeys(quota, served, findings);
  WarnOfAnnotations(object["metadata"], findings);

  const Field status = object["status"];
  quota.status.overall = {ReadStatusList(status["overall"]), ReadStatusList(status["overallUsed"])};
  for (const Field& cluster : status["aggregatedStatus"].Items()) {
    quota.status.clusters[cluster["clusterName"].Text()] = {ReadStatusList(cluster["hard"]),
                                                            ReadStatusList(cluster["used"])};
  }
  return quota;
}

MemberReport ReadMemberReport(const Field& work) {
  const Field labels = work["metadata"]["labels"];

  MemberReport report;
  report.quota_namespace = labels[kWorkQuotaNamespaceLabel].Text();
  report.quota_name = labels[kWorkQuotaNameLabel].Text();
  report.cluster = ClusterOfWork(work);
  const std::vector<Field> statuses = work["status"]["manifestStatuses"].Items();
  if (!statuses.empty()) report.used = statuses.front()["status"]["used"].Resources();
  return report;
}

}  // namespace fedquota::quota
