// Whether the quotas' status is fedquota's alone, and right.

#include <nlohmann/json.hpp>
#include <thread>

#include "base/text.h"
#include "cli/doctor/examination.h"
#include "quota/model/resource_names.h"
#include "server/registration/reach.h"
#include "server/registration/registrar.h"

namespace fedquota::cli {
namespace {

// By "team-a/budget cpu".
using Differences = std::map<std::string, std::string>;

Differences Compare(Snapshot& snapshot) {
  Differences differences;
  for (const quota::QuotaUsage& usage : snapshot.ledger().Usage()) {
    const quota::Account& account = usage.accounts.front();
    const quota::ResourceList stored = snapshot.StoredStatus(usage.ns, account.id.ToString()).overall.used;
    for (const quota::KeyLimit& limit : account.limits) {
      const quota::Quantity counted = ForStatus(limit.key, account.confirmed[limit.resource]);
      const auto found = stored.find(limit.key);
      if (found != stored.end() && found->second == counted) continue;
      differences[usage.ns + '/' + account.id.ToString() + ' ' + limit.key] =
          (found == stored.end() ? "missing" : quota::FormatAmount(limit.resource, found->second)) +
          " in status, but " + quota::FormatAmount(limit.resource, counted) + " when counted";
    }
  }
  return differences;
}

// The lists are not of one moment, and status follows a change with a delay. What is wrong twice is wrong.
kube::Result<> KeepLasting(const Examination& exam, const std::string& ns, Differences& differences) {
  std::this_thread::sleep_for(std::chrono::seconds(2));
  Snapshot again;
  const kube::Result<> read = again.Connect(exam.options).and_then([&] { return again.ReadScripts(); }).and_then([&] {
    return again.ReadNamespace(ns);
  });
  const Differences later = Compare(again);
  std::erase_if(differences,
                [&](const auto& item) { return !later.contains(item.first) || later.at(item.first) != item.second; });
  return read;
}

void ExamineLimits(Examination& exam) {
  std::vector<std::string> over;
  for (const quota::QuotaUsage& usage : exam.snapshot.ledger().Usage()) {
    const quota::Account& account = usage.accounts.front();
    for (const quota::KeyLimit& limit : account.limits) {
      if (account.confirmed[limit.resource] > limit.amount)
        over.push_back(usage.ns + '/' + account.id.ToString() + ' ' + limit.key);
    }
  }
  if (over.empty()) return;
  exam.findings.push_back({Health::kWarning, "status", "over the limit: " + FirstFew(over),
                           "raise the limit, or shrink one of the consumers that `fedquota usage` shows"});
}

}  // namespace

void ExamineStatusWriters(Examination& exam, const Json& registration, const std::string& ns) {
  // A writer's record outlives its last write, so only those since the handover count. Timestamps order as text.
  const std::string since = TextAt(registration, {"metadata", "creationTimestamp"});
  std::map<std::string, std::pair<std::string, std::string>> writers;  // each one's latest time, and its quota
  bool ours = false;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      for (const Json& record : ItemsAt(item, {"metadata", "managedFields"})) {
        const std::string manager = TextAt(record, {"manager"});
        const std::string time = TextAt(record, {"time"});
        ours |= manager == "fedquota" && TextAt(record, {"subresource"}) == "status";
        if (TextAt(record, {"subresource"}) != "status" || manager == "fedquota" || time < since) continue;
        const std::string name = TextAt(item, {"metadata", "namespace"}) + '/' + TextAt(item, {"metadata", "name"});
        writers[manager] = std::max(writers[manager], {time, name});
      }
    }
  };
  const std::string path = controller::ResourceOf(quota::SourceOf(quota::Role::kQuota)).Path(ns);
  const auto listed = exam.snapshot.client().List(path, page, {"", kube::kMetadataList});
  if (!listed) return exam.Skip("karmada", listed.error());
  // A registration that was applied by hand does not say how fedquota runs.
  const Json& webhooks = ItemsAt(registration, {"webhooks"});
  const bool may_audit = At(registration, {"metadata", "annotations", server::kFlagsAnnotation}).is_null() &&
                         !webhooks.empty() && At(webhooks.front(), {"failurePolicy"}) == "Ignore";
  exam.leaves_status = exam.RunsWith("--no-status") || (may_audit && !ours);
  if (exam.leaves_status) return;
  const Json mutating = exam.snapshot.client()
                            .Get(server::ConfigurationPath(TextAt(registration, {"metadata", "name"}), true))
                            .value_or(Json());
  if (server::FindWebhook(mutating, server::kStatusWebhook) != nullptr) {
    return exam.findings.push_back({Health::kOk, "karmada", "no other controller can change quota status"});
  }
  for (const auto& [manager, latest] : writers) {
    exam.findings.push_back({Health::kWarning, "karmada",
                             manager + " wrote the status of " + latest.second + " at " + latest.first,
                             "upgrade the Helm release, or apply the output of `fedquota webhook-config --mutating`"});
  }
  if (writers.empty()) exam.findings.push_back({Health::kOk, "karmada", "no other controller writes quota status"});
}

void ExamineStatus(Examination& exam, const std::string& ns) {
  if (!exam.snapshot.complete()) return exam.Skip("status", {"some objects may not be read", kube::kForbidden});
  if (exam.leaves_status) {
    exam.findings.push_back(
        {Health::kOk, "status", "it is left to Karmada; `fedquota compare` shows where the figures differ"});
    return ExamineLimits(exam);
  }
  Differences differences = Compare(exam.snapshot);
  if (!differences.empty()) {
    if (const kube::Result<> read = KeepLasting(exam, ns, differences); !read) return exam.Skip("status", read.error());
  }
  std::vector<std::string> wrong;
  for (const auto& [figure, difference] : differences) wrong.push_back(figure + " is " + difference);
  if (wrong.empty()) {
    const size_t count = exam.snapshot.ledger().Usage().size();
    exam.findings.push_back({Health::kOk, "status",
                             std::to_string(count) + (count == 1 ? " quota matches" : " quotas match") + " a recount"});
  } else {
    exam.findings.push_back({Health::kFailed, "status", FirstFew(wrong),
                             "check that fedquota is ready and has a leader, and give doctor the same --member flags; "
                             "a restart with an empty --data-dir counts afresh"});
  }
  ExamineLimits(exam);
}

}  // namespace fedquota::cli
