#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/manifests.h"
#include "cli/query/figures.h"
#include "cli/query/snapshot.h"
#include "cli/query/what_if.h"
#include "cli/terminal.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

using quota::Outcome;
using quota::Role;

bool IsClusterScoped(Role role) { return role == Role::kScript || role == Role::kDeviceClass || role == Role::kSlice; }
bool IsCharged(Role role) { return role == Role::kWorkload || role == Role::kBinding || role == Role::kClaim; }

// One run of `check`.
class Checker {
 public:
  explicit Checker(const CheckOptions& options) : options_(options), offline_(!options.quota_files.empty()) {}

  int Run();

 private:
  std::string NamespaceOf(const Manifest& manifest) const;
  std::optional<quota::Object> Read(const Manifest& manifest);
  void PutScripts(const Manifests& manifests);
  kube::Result<> ReadCluster(const Manifests& manifests);
  void ReadQuotaFiles(const Manifests& manifests);
  void KeepLiveReplicas(const Manifest& manifest, quota::Object& object);
  Json Judge(const quota::Object& object);
  Json Totals(const std::vector<quota::QuotaUsage>& before, const std::vector<quota::QuotaUsage>& after) const;

  const CheckOptions& options_;
  const bool offline_;
  Snapshot snapshot_;
  std::vector<std::string> errors_;
  std::set<std::string> skipped_;
  std::set<std::string> namespaces_;  // of the objects that were judged
  int unnamed_ = 0;
};

std::string Checker::NamespaceOf(const Manifest& manifest) const {
  if (IsClusterScoped(manifest.source.role())) return "";
  const std::string own(Trimmed(TextAt(*manifest.json, {"metadata", "namespace"})));
  if (!own.empty()) return own;
  if (!offline_) return snapshot_.ns();
  return options_.ns.empty() ? "default" : options_.ns;
}

std::optional<quota::Object> Checker::Read(const Manifest& manifest) {
  quota::Source source = manifest.source;
  if (source.resource.empty() && snapshot_.Prices({source.group, source.kind})) {
    // A scripted kind must have the name under which its stored objects were read.
    const auto served = offline_ ? std::nullopt : snapshot_.Find({source.group, source.kind}).value_or(std::nullopt);
    source.resource = served ? served->resource : Lowercase(source.kind);
  }
  quota::Reading reading = snapshot_.Read(source, *manifest.json);
  quota::Object& object = reading.object;
  if (!object.content) {
    skipped_.insert(source.ApiVersion() + ' ' + source.kind);
    return std::nullopt;
  }
  if (const auto* workload = object.As<quota::Workload>(); workload != nullptr && !workload->priced) {
    reading.problems.push_back({"", reading.findings.warnings.front()});
  }
  const std::string prefix = TextAt(*manifest.json, {"metadata", "generateName"});
  if (object.name.empty() && prefix.empty()) reading.problems.push_back({"metadata.name", "is required"});
  for (const quota::Problem& problem : reading.problems) errors_.push_back(manifest.Describe(problem));
  if (!reading.problems.empty()) return std::nullopt;
  for (const std::string& warning : reading.findings.warnings) Warn(manifest.Describe({"", warning}));
  if (object.name.empty()) object.name = prefix + '#' + std::to_string(++unnamed_);
  object.ns = NamespaceOf(manifest);
  return std::move(object);
}

void Checker::PutScripts(const Manifests& manifests) {
  for (const Manifest& manifest : manifests.objects) {
    if (manifest.source.role() != Role::kScript) continue;
    if (auto script = Read(manifest)) snapshot_.ledger().Pretend(*script);
  }
}

kube::Result<> Checker::ReadCluster(const Manifests& manifests) {
  kube::Result<> read = snapshot_.Connect(options_).and_then([&] { return snapshot_.ReadScripts(); });
  if (!read) return read;
  PutScripts(manifests);
  std::map<std::string, std::set<GroupKind>> kinds;  // by namespace
  for (const Manifest& manifest : manifests.objects) {
    const GroupKind kind{manifest.source.group, manifest.source.kind};
    const Role role = manifest.source.role();
    if (role == Role::kQuota) snapshot_.Foresee(snapshot_.Read(manifest.source, *manifest.json).object);
    if (role == Role::kWorkload ? snapshot_.Prices(kind) : !IsClusterScoped(role))
      kinds[NamespaceOf(manifest)].insert(kind);
  }
  for (const auto& [ns, named] : kinds) {
    if (read) read = snapshot_.ReadNamespace(ns, named);
  }
  return read;
}

void Checker::ReadQuotaFiles(const Manifests& manifests) {
  const Manifests stored = LoadManifests(options_.quota_files);
  errors_.insert(errors_.end(), stored.errors.begin(), stored.errors.end());
  PutScripts(stored);
  PutScripts(manifests);
  for (const Manifest& manifest : stored.objects) {
    if (manifest.source.role() == Role::kScript) continue;
    std::optional<quota::Object> object = Read(manifest);
    if (!object) continue;
    object = snapshot_.ledger().WriteOf(std::move(*object)).object;
    object->revision.text += '1';
    snapshot_.Put(*object);
  }
  skipped_.clear();
  if (errors_.empty() && snapshot_.ledger().Usage().empty()) {
    errors_.push_back(Join(options_.quota_files, ", ") + " has no FederatedResourceQuota");
  }
}

// Applying a manifest that leaves the count to an autoscaler does not reset it.
void Checker::KeepLiveReplicas(const Manifest& manifest, quota::Object& object) {
  const auto* workload = object.As<quota::Workload>();
  if (workload == nullptr || !workload->divisible || object.source.group != "apps" || workload->sets.size() != 1 ||
      !At(*manifest.json, {"spec", "replicas"}).is_null()) {
    return;
  }
  const std::optional<quota::Object> live = snapshot_.ledger().WriteOf(object).old;
  if (!live || live->As<quota::Workload>()->sets.size() != 1) return;
  quota::Workload kept = *workload;
  kept.sets.front().replicas = live->As<quota::Workload>()->sets.front().replicas;
  object.content = std::make_shared<const quota::Content>(std::move(kept));
}

Json Checker::Judge(const quota::Object& object) {
  const quota::Write write = snapshot_.ledger().WriteOf(object);
  const quota::Evaluation evaluation = snapshot_.ledger().Evaluate(write);
  const bool exceeds = evaluation.outcome == Outcome::kDenied || evaluation.outcome == Outcome::kAudited;
  // A quota in audit mode admits the write, so the room is measured first.
  const std::optional<Room> room = exceeds ? snapshot_.ledger().FindRoom(write) : std::nullopt;
  snapshot_.ledger().Pretend(evaluation);
  const quota::Verdict verdict = VerdictOf(evaluation);
  const auto [reason, warnings] = ReasonAndWarnings(verdict);
  Json item = {{"apiVersion", object.source.ApiVersion()},
               {"kind", object.source.kind},
               {"namespace", object.ns},
               {"name", object.name},
               {"operation", write.old ? "update" : "create"},
               {"result", verdict.outcome == Outcome::kAdmitted ? "fits"
                          : exceeds                             ? "exceeds"
                                                                : "invalid"},
               {"message", reason},
               {"exceededQuotas", verdict.exceeded_quotas},
               {"shortfalls", ShortfallsJson(evaluation.shortfalls)},
               {"warnings", warnings}};
  if (room) item["replicas"] = room->ToJson();
  if (!object.ns.empty()) namespaces_.insert(object.ns);
  return item;
}

quota::Quantity UsedIn(const std::vector<quota::QuotaUsage>& all, const std::string& ns, const quota::Account& like,
                       const std::string& resource) {
  for (const quota::QuotaUsage& usage : all) {
    for (const quota::Account& account : usage.accounts) {
      if (usage.ns == ns && account.quota == like.quota && account.cluster == like.cluster)
        return account.confirmed[resource];
    }
  }
  return {};
}

Json Checker::Totals(const std::vector<quota::QuotaUsage>& before, const std::vector<quota::QuotaUsage>& after) const {
  Json totals = Json::array();
  for (const quota::QuotaUsage& usage : after) {
    if (!namespaces_.contains(usage.ns)) continue;
    for (const quota::Account& account : usage.accounts) {
      for (const quota::Limit& limit : account.limits) {
        const auto text = [&](quota::Quantity amount) { return quota::FormatAmount(limit.resource, amount); };
        const quota::Quantity needed = account.confirmed[limit.resource] + account.held[limit.resource];
        totals.push_back({{"namespace", usage.ns},
                          {"quota", account.quota},
                          {"cluster", account.cluster},
                          {"resource", limit.key},
                          {"used", text(UsedIn(before, usage.ns, account, limit.resource))},
                          {"needed", text(needed)},
                          {"limit", text(limit.amount)},
                          {"over", text(needed.Beyond(limit.amount))}});
      }
    }
  }
  return totals;
}

void PrintItems(const Json& items) {
  Table table({"NAMESPACE", "KIND", "NAME", "RESULT"});
  for (const Json& item : items) {
    table.Add({Cell(item, "namespace"), Cell(item, "kind"), Cell(item, "name"), Cell(item, "result")});
    table.Paint(3, item["result"] == "fits" ? Color::kGreen : Color::kRed);
    if (item["result"] != "fits") table.AddNote(Cell(item, "message"));
    if (item.contains("replicas")) table.AddNote(DescribeRoom(item["replicas"]));
    for (const Json& warning : item["warnings"]) table.AddNote("warning: " + warning.get<std::string>());
  }
  std::cout << table.Render();
}

void PrintReport(const Json& report) {
  if (report["items"].empty()) return PrintLine("Nothing here has a charge.");
  PrintItems(report["items"]);
  if (report["totals"].empty()) return;
  Table table({"QUOTA", "RESOURCE", "USED", "NEEDED", "LIMIT", "OVER"});
  for (const Json& total : report["totals"]) {
    const std::string cluster = Cell(total, "cluster", "");
    const bool over = total["over"] != "0";
    table.Add({Cell(total, "namespace") + '/' + Cell(total, "quota") + (cluster.empty() ? "" : " on " + cluster),
               Cell(total, "resource"), Cell(total, "used"), Cell(total, "needed"), Cell(total, "limit"),
               over ? Cell(total, "over") : "-"});
    if (over) table.Paint(5, Color::kRed);
  }
  std::cout << '\n' << table.Render();
}

int Checker::Run() {
  Manifests manifests = LoadManifests(options_.inputs);
  errors_ = manifests.errors;
  // A pipeline whose renderer failed must not pass for want of input.
  if (errors_.empty() && manifests.objects.empty()) return Fail("no object was given to check");
  if (offline_) {
    ReadQuotaFiles(manifests);
  } else if (const kube::Result<> read = errors_.empty() ? ReadCluster(manifests) : kube::Result<>(); !read) {
    return Fail(read.error().message);
  }
  // Limits and claim templates come first, wherever they are in the files.
  std::stable_partition(manifests.objects.begin(), manifests.objects.end(),
                        [](const Manifest& manifest) { return !IsCharged(manifest.source.role()); });
  std::vector<quota::Object> objects;
  for (const Manifest& manifest : manifests.objects) {
    std::optional<quota::Object> object = manifest.source.role() == Role::kScript ? std::nullopt : Read(manifest);
    if (!object) continue;
    KeepLiveReplicas(manifest, *object);
    objects.push_back(std::move(*object));
  }
  for (const std::string& error : errors_) Fail(error);
  if (!errors_.empty()) return kFailure;

  // A second ledger admits everything, which shows what all of it would need.
  WhatIf unlimited(snapshot_.ledger(), WhatIf::Unlimited{});
  std::optional<std::vector<quota::QuotaUsage>> before;
  Json items = Json::array();
  for (const quota::Object& object : objects) {
    if (!before && IsCharged(object.source.role())) before = unlimited.Usage();
    items.push_back(Judge(object));
    if (items.back()["result"] != "invalid") unlimited.Pretend(object);
  }
  const std::vector<quota::QuotaUsage> after = unlimited.Usage();
  const Json totals = Totals(before.value_or(after), after);

  std::set<std::string> unlimited_namespaces = namespaces_;
  for (const quota::QuotaUsage& usage : after) unlimited_namespaces.erase(usage.ns);
  if (offline_ && !namespaces_.empty() && unlimited_namespaces == namespaces_) {
    return Fail("no quota is given for namespace " + *namespaces_.begin() +
                "; objects that name no namespace are in the one from -n");
  }
  for (const std::string& ns : unlimited_namespaces) Warn("namespace " + ns + " has no quota");
  snapshot_.WarnOfGaps();
  const bool fits = std::all_of(items.begin(), items.end(), [](const Json& item) { return item["result"] == "fits"; });
  const Json report = {
      {"fits", fits}, {"items", items}, {"totals", totals}, {"skippedKinds", skipped_}, {"unread", snapshot_.gaps()}};
  if (options_.output != "table") {
    PrintStructured(report, options_.output);
  } else {
    PrintReport(report);
    if (!skipped_.empty()) PrintLine("No rule or script for: " + Join({skipped_.begin(), skipped_.end()}, ", "));
  }
  if (!fits) return kNo;
  return snapshot_.complete() ? kSuccess : kUnsure;
}

}  // namespace

int RunCheck(const CheckOptions& options) { return Checker(options).Run(); }

}  // namespace fedquota::cli
