#include <fmt/format.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/manifests.h"
#include "cli/query/check_report.h"
#include "cli/query/figures.h"
#include "cli/query/snapshot.h"
#include "cli/query/what_if.h"
#include "cli/terminal.h"
#include "cli/usual_resources.h"
#include "quota/cost/kinds/kinds.h"
#include "quota/karmada/forecast/propagation.h"
#include "quota/limits/edits.h"
#include "quota/model/resource_names.h"
#include "quota/queue/ticket.h"

namespace fedquota::cli {
namespace {

using quota::Outcome;
using quota::Role;

// Something that is applied, or that is stored already and that a policy among the manifests selects.
struct Subject {
  Json json;                            // with its type and its namespace
  std::optional<quota::Object> object;  // nothing for a kind that has no charge of its own
  bool applied = true;
  const Manifest* owner = nullptr;  // that pays for it
  Json item{};                      // the subject's part of the report, once it has one
};

Json NewItem(const Json& json, const std::string& operation) {
  return {{"apiVersion", json["apiVersion"]},
          {"kind", json["kind"]},
          {"namespace", TextAt(json, {"metadata", "namespace"})},
          {"name", TextAt(json, {"metadata", "name"})},
          {"operation", operation},
          {"result", "fits"},
          {"message", ""},
          {"exceededQuotas", Json::array()},
          {"shortfalls", Json::array()},
          {"warnings", Json::array()},
          {"unknown", Json::array()}};
}

void AddOnce(const std::vector<std::string>& texts, Json& list) {
  for (const std::string& text : texts) {
    if (std::find(list.begin(), list.end(), text) == list.end()) list.push_back(text);
  }
}

// The first refusal is the item's result.
void Record(const quota::Evaluation& evaluation, const std::string& context, Json& item) {
  const quota::Verdict verdict = VerdictOf(evaluation);
  const auto [reason, warnings] = ReasonAndWarnings(verdict);
  AddOnce(warnings, item["warnings"]);
  if (verdict.outcome == Outcome::kAdmitted || item["result"] != "fits") return;
  item.update({{"result", verdict.outcome == Outcome::kInvalid ? "invalid" : "exceeds"},
               {"message", context.empty() ? reason : fmt::format("{} ({})", reason, context)},
               {"exceededQuotas", verdict.ExceededNames()},
               {"shortfalls", ShortfallsJson(evaluation.shortfalls)}});
}

// A Checker holds the state of a single run of `check`.
class Checker {
 public:
  explicit Checker(const CheckOptions& options) : options_(options), offline_(!options.quota_files.empty()) {}

  int Run();

 private:
  int JudgeAll();
  std::string UsualNamespace() const;
  std::string NamespaceOf(const Manifest& manifest) const;
  std::optional<quota::Object> Read(const Manifest& manifest, const Json& json);
  void PutScripts(const Manifests& manifests);
  kube::Result<> ReadPolicies(const std::string& ns);
  kube::Result<> ReadCluster(const Manifests& manifests);
  void ReadQuotaFiles(const Manifests& manifests);
  Json AsApplied(const Manifest& manifest) const;
  Json Completed(const Manifest& manifest) const;
  void ReadSubjects(const Manifests& manifests);
  kube::Result<> ReadLiveObjects(const Manifests& manifests);
  void AddSelectedLiveObjects();
  void Relabel(quota::Object ns, WhatIf& unlimited);
  void JudgeApply(Subject& subject, WhatIf& unlimited);
  void JudgePropagation(Subject& subject, WhatIf& unlimited);
  int Report(const Json& totals, const std::vector<quota::QuotaUsage>& usage);

  const CheckOptions& options_;
  const bool offline_;
  Snapshot snapshot_;
  std::string cluster_;  // the member that the workloads are applied straight to, if any
  Manifests stored_;     // the quota files
  quota::Policies policies_;
  std::vector<Subject> subjects_;
  std::map<quota::EntryKey, Json> live_;
  std::vector<std::string> errors_;
  std::set<std::string> skipped_;
  std::set<std::string> namespaces_;  // of the objects that were judged
  bool read_cluster_wide_ = false;
  int unnamed_ = 0;
};

std::string Checker::NamespaceOf(const Manifest& manifest) const {
  const quota::Source& source = manifest.source;
  const bool named_so =
      source.kind.starts_with("Cluster") && (quota::Policies::Takes(source) || source.role() == Role::kRuntime);
  if (Has(source.role(), quota::kClusterScoped) || named_so) return "";
  const std::string own(Trimmed(TextAt(*manifest.json, {"metadata", "namespace"})));
  return own.empty() ? UsualNamespace() : own;
}

std::string Checker::UsualNamespace() const {
  if (!offline_) return snapshot_.ns();
  return options_.ns.empty() ? "default" : options_.ns;
}

Json Checker::Completed(const Manifest& manifest) const {
  Json json = *manifest.json;
  json.update({{"apiVersion", manifest.source.ApiVersion()}, {"kind", manifest.source.kind}});
  if (At(json, {"metadata"}).is_null() || json["metadata"].is_object())
    json["metadata"]["namespace"] = NamespaceOf(manifest);
  return json;
}

std::optional<quota::Object> Checker::Read(const Manifest& manifest, const Json& json) {
  quota::Source source = manifest.source;
  if (source.resource.empty() && snapshot_.Prices({source.group, source.kind})) {
    // A scripted kind must have the name under which its stored objects were read.
    const auto served = offline_ ? std::nullopt : snapshot_.Find({source.group, source.kind}).value_or(std::nullopt);
    source.resource = served ? served->resource : Lowercase(source.kind);
  }
  if (source.role() == Role::kWorkload && !quota::Policies::Takes(source)) source.cluster = cluster_;
  quota::Reading reading = snapshot_.Read(source, json);
  quota::Object& object = reading.object;
  if ((!object.content || object.As<quota::Uncountable>() != nullptr) && !quota::Policies::Takes(source))
    skipped_.insert(source.ApiVersion() + ' ' + source.kind);
  if (!object.content) return std::nullopt;
  if (const auto* workload = object.As<quota::Workload>(); workload != nullptr && !workload->priced) {
    reading.problems.push_back({"", reading.findings.warnings.front()});
  }
  const std::string prefix = TextAt(*manifest.json, {"metadata", "generateName"});
  if (object.name.empty() && prefix.empty()) reading.problems.push_back({"metadata.name", "is required"});
  for (const quota::Problem& problem : reading.problems) errors_.push_back(manifest.Describe(problem));
  if (!reading.problems.empty()) return std::nullopt;
  for (const std::string& warning : reading.findings.warnings) Warn(manifest.Describe({"", warning}));
  if (object.name.empty()) object.name = prefix + '#' + std::to_string(++unnamed_);
  if (object.As<quota::KarmadaCopy>() != nullptr) return std::nullopt;
  object.ns = NamespaceOf(manifest);
  return std::move(object);
}

void Checker::PutScripts(const Manifests& manifests) {
  for (const Manifest& manifest : manifests.objects) {
    if (manifest.source.role() != Role::kScript) continue;
    if (auto script = Read(manifest, *manifest.json)) snapshot_.ledger().Pretend(*script);
  }
}

// Reads the cluster's policies that bear on a namespace, or on all for "".
kube::Result<> Checker::ReadPolicies(const std::string& ns) {
  const bool again = std::exchange(read_cluster_wide_, true);
  for (const GroupKind& kind : quota::Policies::kKinds) {
    const bool cluster_wide = kind.second.starts_with("Cluster");
    if (cluster_wide && again) continue;
    const kube::Result<bool> listed =
        snapshot_.ListWhole(kind, cluster_wide ? "" : ns, [&](const Json& object) { policies_.Add(object, false); });
    if (!listed) return kube::Failure(listed.error());
    if (!*listed) policies_.Hide(kind.second);
  }
  return {};
}

kube::Result<> Checker::ReadCluster(const Manifests& manifests) {
  kube::Result<> read = snapshot_.Connect(options_).and_then([&] { return snapshot_.ReadScripts(); });
  if (!read) return read;
  cluster_ = options_.cluster.empty() ? snapshot_.connection().hub() : options_.cluster;
  if (!snapshot_.clients().contains(cluster_))
    return kube::Failure("there is no member " + Quoted(cluster_) + " that can be reached");
  PutScripts(manifests);
  std::map<std::string, std::set<GroupKind>> kinds;  // by namespace
  for (const Manifest& manifest : manifests.objects) {
    const GroupKind kind{manifest.source.group, manifest.source.kind};
    const Role role = manifest.source.role();
    if (role == Role::kQuota || role == Role::kBudget)
      snapshot_.Foresee(snapshot_.Read(manifest.source, *manifest.json).object);
    // Which namespaces a Budget will have, and what those use, is in no status yet.
    if (role == Role::kBudget || role == Role::kGrant) kinds[""];
    if (quota::Policies::Takes(manifest.source)) {
      // A cluster-wide policy bears on every namespace.
      if (kind.second != "Cluster") kinds[NamespaceOf(manifest)];
    } else if (!NamespaceOf(manifest).empty()) {
      kinds[NamespaceOf(manifest)].insert(kind);
    }
  }
  for (const auto& [ns, named] : kinds) {
    if (!read) break;
    read = snapshot_.ReadNamespace(ns, named).and_then(
        [&, &in = ns] { return in.empty() ? kube::Result<>() : ReadPolicies(in); });
    // A kind without a rule may not be namespaced at all, so its namespace need not be one that can be read.
    const bool needed = std::ranges::any_of(named, [&](const GroupKind& kind) {
      return snapshot_.Prices(kind) || quota::FindSource(kind.first, kind.second);
    });
    if (!read && read.error().code == kube::kForbidden && !needed) {
      Warn(read.error().message);
      read = {};
    }
  }
  return read;
}

void Checker::ReadQuotaFiles(const Manifests& manifests) {
  stored_ = LoadManifests(options_.quota_files);
  const Manifests& stored = stored_;
  for (const std::string& warning : stored.warnings) Warn(warning);
  errors_.insert(errors_.end(), stored.errors.begin(), stored.errors.end());
  PutScripts(stored);
  PutScripts(manifests);
  for (const Manifest& manifest : stored.objects) {
    if (quota::Policies::Takes(manifest.source)) policies_.Add(Completed(manifest), false);
    if (manifest.source.role() == Role::kScript) continue;
    std::optional<quota::Object> object = Read(manifest, Completed(manifest));
    if (!object) continue;
    if (object->As<quota::Workload>() != nullptr) live_[KeyOf(*object)] = Completed(manifest);
    object = snapshot_.ledger().WriteOf(std::move(*object)).object;
    object->revision.text += '1';
    snapshot_.Put(*object);
  }
  skipped_.clear();
  // The webhook would have refused these, so no cluster has such Budgets.
  const quota::Limits& limits = snapshot_.ledger().limits();
  for (const Manifest& manifest : stored.objects) {
    const auto budget = limits.budgets().find(TextAt(*manifest.json, {"metadata", "name"}));
    if (manifest.source.role() != Role::kBudget || budget == limits.budgets().end()) continue;
    if (const auto problem = quota::CheckAncestors(limits, budget->second.all.back()))
      errors_.push_back(manifest.Describe(*problem));
  }
  if (errors_.empty() && snapshot_.ledger().Usage().empty() && snapshot_.ledger().limits().budgets().empty()) {
    errors_.push_back(Join(options_.quota_files, ", ") + " has no FederatedResourceQuota or Budget");
  }
}

// An apply leaves the status as it is, and a count that the manifest leaves to an autoscaler too.
Json Checker::AsApplied(const Manifest& manifest) const {
  Json json = Completed(manifest);
  const quota::Source& source = manifest.source;
  if (source.role() != Role::kWorkload || quota::Policies::Takes(source)) return json;
  json.erase("status");
  const auto found = live_.find(
      quota::WorkloadKey(NamespaceOf(manifest), {source.group, source.kind, TextAt(json, {"metadata", "name"})}));
  if (found == live_.end() || quota::GroupOf(TextAt(found->second, {"apiVersion"})) != source.group ||
      !At(json, {"spec"}).is_object())
    return json;

  const Json& live = found->second;
  if (At(json, {"spec", "replicas"}).is_null() && !At(live, {"spec", "replicas"}).is_null())
    json["spec"]["replicas"] = live["spec"]["replicas"];
  Json edited = At(live, {"spec"});
  edited.merge_patch(json["spec"]);
  const quota::Kind* kind = quota::FindKind(source.group, source.kind);
  const bool reruns = kind != nullptr && kind->Has(quota::kRerunsOnEdit) && edited != At(live, {"spec"});
  if (!reruns) json["status"] = At(live, {"status"});
  return json;
}

void Checker::ReadSubjects(const Manifests& manifests) {
  const std::map<const Json*, const Manifest*> owners = manifests.Owners(snapshot_.ledger().scripts());
  for (const Manifest& manifest : manifests.objects) {
    if (manifest.source.role() == Role::kScript) continue;
    Subject subject{AsApplied(manifest), std::nullopt};
    subject.object = Read(manifest, subject.json);
    if (!At(subject.json, {"metadata"}).is_object()) continue;
    if (subject.object) subject.json["metadata"]["name"] = subject.object->name;
    if (owners.contains(manifest.json)) subject.owner = owners.at(manifest.json);
    subjects_.push_back(std::move(subject));
  }
  // Limits and claim templates come first, wherever they are in the files.
  std::stable_partition(subjects_.begin(), subjects_.end(), [](const Subject& subject) {
    return subject.object && !Has(subject.object->source.role(), quota::kCharged);
  });
}

// The live objects say which policy has claimed them, and a policy among the manifests may change what they cost.
kube::Result<> Checker::ReadLiveObjects(const Manifests& manifests) {
  std::set<std::pair<std::string, GroupKind>> lists;
  for (const Manifest& manifest : manifests.objects) {
    if (quota::Policies::Takes(manifest.source)) policies_.Add(Completed(manifest), true);
    lists.insert({NamespaceOf(manifest), {manifest.source.group, manifest.source.kind}});
  }
  for (const Json* policy : policies_.AllFromInput()) {
    const std::string ns = TextAt(*policy, {"metadata", "namespace"});
    for (const auto& bound : snapshot_.bound_kinds()) lists.insert({ns, bound.first});
    for (const Json& selector : ItemsAt(*policy, {"spec", "resourceSelectors"})) {
      lists.insert({ns, {quota::GroupOf(TextAt(selector, {"apiVersion"})), TextAt(selector, {"kind"})}});
    }
  }
  for (const auto& [ns, kind] : lists) {
    if (offline_ || !snapshot_.Prices(kind)) continue;
    const auto listed = snapshot_.ListWhole(
        kind, ns,
        [&, &type = kind](const Json& object) {
          live_[quota::WorkloadKey(TextAt(object, {"metadata", "namespace"}),
                                   {type.first, type.second, TextAt(object, {"metadata", "name"})})] = object;
        },
        cluster_);
    if (!listed) return kube::Failure(listed.error());
  }
  return {};
}

void Checker::AddSelectedLiveObjects() {
  if (!cluster_.empty()) return;
  std::set<quota::EntryKey> applied;
  for (const Subject& subject : subjects_) {
    if (subject.object) applied.insert(KeyOf(*subject.object));
  }
  const auto from_input = [&](const Json* policy) { return policy != nullptr && policies_.FromInput(*policy); };
  for (const auto& [key, json] : live_) {
    if (applied.contains(key) ||
        !(from_input(policies_.PolicyFor(json, json)) || std::ranges::any_of(policies_.OverridesFor(json), from_input)))
      continue;
    const quota::Source source{"", quota::GroupOf(TextAt(json, {"apiVersion"})), "", "", TextAt(json, {"kind"})};
    subjects_.push_back({json, snapshot_.Read(source, json).object, false});
  }
}

// An apply leaves the labels that others have set.
void Checker::Relabel(quota::Object ns, WhatIf& unlimited) {
  quota::Namespace merged = *ns.As<quota::Namespace>();
  if (const std::optional<quota::Object> old = snapshot_.ledger().WriteOf(ns).old) {
    const quota::Labels& labels = old->As<quota::Namespace>()->labels;
    merged.labels.insert(labels.begin(), labels.end());
  }
  ns.content = std::make_shared<const quota::Content>(std::move(merged));
  for (WhatIf* ledger : {&snapshot_.ledger(), &unlimited}) ledger->Pretend(ns);
}

void Checker::JudgeApply(Subject& subject, WhatIf& unlimited) {
  const quota::Object& object = *subject.object;
  if (quota::IsOneOf<quota::PriorityClass, quota::Cluster>(object.content.get())) return;
  if (object.As<quota::Namespace>() != nullptr) return Relabel(object, unlimited);
  const quota::Write write = snapshot_.ledger().WriteOf(object);
  Json& item = subject.item = NewItem(subject.json, write.old ? "update" : "create");
  if (!object.ns.empty()) namespaces_.insert(object.ns);
  if (subject.owner != nullptr && policies_.PolicyFor(subject.json, Json()) == nullptr) {
    item["message"] = "it is charged as part of its owner, " + subject.owner->Name();
    return;
  }
  const quota::Evaluation evaluation = snapshot_.ledger().Evaluate(write);
  Record(evaluation, "", item);
  // A quota in audit mode admits the write, so the room is measured first.
  if (item["result"] == "exceeds" && WouldWait(evaluation))
    item["warnings"].push_back("an apply would be accepted, and it would wait in the queue");
  if (const auto room = item["result"] == "exceeds" ? snapshot_.ledger().FindRoom(write) : std::nullopt)
    item["replicas"] = room->ToJson();
  snapshot_.ledger().Pretend(evaluation);
  if (item["result"] != "invalid") unlimited.Pretend(object);
}

void Checker::JudgePropagation(Subject& subject, WhatIf& unlimited) {
  const std::string ns = TextAt(subject.json, {"metadata", "namespace"});
  const quota::ObjectName name{quota::GroupOf(TextAt(subject.json, {"apiVersion"})), TextAt(subject.json, {"kind"}),
                               TextAt(subject.json, {"metadata", "name"})};
  const quota::EntryKey key = quota::WorkloadKey(ns, name);
  const quota::Entry entry = snapshot_.ledger().EntryOf(key);
  const Json live = live_.contains(key) ? live_.at(key) : Json();
  const auto* workload = subject.object ? subject.object->As<quota::Workload>() : nullptr;
  const quota::Propagation propagation =
      quota::Propagate({subject.json, live, workload, entry, unlimited.limits().TermsOf(ns)}, policies_);
  if (propagation.writes.empty() && propagation.unknown.empty() && propagation.warnings.empty()) return;

  Json& item = subject.item;
  if (item.is_null()) item = NewItem(subject.json, subject.applied && entry.stored.empty() ? "create" : "update");
  namespaces_.insert(ns);
  AddOnce(propagation.warnings, item["warnings"]);
  AddOnce(propagation.unknown, item["unknown"]);
  for (const auto& [source, json] : propagation.writes) {
    const quota::Object object = snapshot_.Read(source, json).object;
    if (!object.content || item["result"] == "invalid") continue;
    unlimited.Pretend(object);
    if (item["result"] != "fits") continue;
    const quota::Evaluation evaluation = snapshot_.ledger().Evaluate(snapshot_.ledger().WriteOf(object));
    const auto* work = object.As<quota::Work>();
    Record(evaluation,
           work != nullptr ? fmt::format("on cluster {} with {}", work->cluster, fmt::join(work->overrides, ", "))
                           : propagation.how,
           item);
    snapshot_.ledger().Pretend(evaluation);
  }
}

int Checker::Report(const Json& totals, const std::vector<quota::QuotaUsage>& usage) {
  std::set<std::string> unlimited_namespaces = namespaces_;
  for (const quota::QuotaUsage& one : usage) unlimited_namespaces.erase(one.ns);
  const quota::Limits& limits = snapshot_.ledger().limits();
  std::erase_if(unlimited_namespaces, [&](const std::string& ns) { return !limits.StateOf(ns).candidates.empty(); });
  if (offline_ && !namespaces_.empty() && unlimited_namespaces == namespaces_) {
    return Fail("no quota is given for namespace " + *namespaces_.begin() +
                "; objects that name no namespace are in the one from -n" +
                (limits.budgets().empty()
                     ? ""
                     : ", and a Budget selects by the labels of a Namespace, which can be in either file"));
  }
  for (const std::string& ns : unlimited_namespaces) Warn("namespace " + ns + " has no quota");
  snapshot_.WarnOfGaps();

  Json items = Json::array();
  for (const Subject& subject : subjects_) {
    if (!subject.item.is_null()) items.push_back(subject.item);
  }
  const bool fits = std::all_of(items.begin(), items.end(), [](const Json& item) { return item["result"] == "fits"; });
  const bool sure = snapshot_.complete() &&
                    std::all_of(items.begin(), items.end(), [](const Json& item) { return item["unknown"].empty(); });
  const Json report = {
      {"fits", fits}, {"items", items}, {"totals", totals}, {"skippedKinds", skipped_}, {"unread", snapshot_.gaps()}};
  if (options_.output != "table") {
    PrintStructured(report, options_.output);
  } else {
    PrintCheck(report);
    if (!skipped_.empty()) PrintLine("No rule or script for: " + Join({skipped_.begin(), skipped_.end()}, ", "));
  }
  if (!fits) return kNo;
  return sure ? kSuccess : kUnsure;
}

int Checker::Run() {
  const Manifests manifests = LoadManifests(options_.inputs);
  errors_ = manifests.errors;
  for (const std::string& warning : manifests.warnings) Warn(warning);
  // A pipeline whose renderer failed must not pass for want of input.
  if (errors_.empty() && manifests.objects.empty()) return Fail("no object was given to check");
  const auto find = [&](const quota::Source& source, const std::string& ns, const std::string& name) {
    const std::optional<quota::Object> given = manifests.Find(source, ns, name, UsualNamespace());
    return given ? given : stored_.Find(source, ns, name, UsualNamespace());
  };
  snapshot_.PreferToFind(find, UsualResources(manifests));
  if (offline_) ReadQuotaFiles(manifests);
  kube::Result<> read = offline_ || !errors_.empty() ? kube::Result<>() : ReadCluster(manifests);
  if (read && errors_.empty()) read = ReadLiveObjects(manifests);
  if (!read) return Fail(read.error().message);
  ReadSubjects(manifests);
  AddSelectedLiveObjects();
  for (const std::string& error : errors_) Fail(error);
  return errors_.empty() ? JudgeAll() : kFailure;
}

int Checker::JudgeAll() {
  std::set<std::string> namespaces;
  for (const Subject& subject : subjects_) namespaces.insert(TextAt(subject.json, {"metadata", "namespace"}));
  for (const std::string& ns : namespaces) snapshot_.AssumeNamespace(ns);
  snapshot_.EstimateOtherNamespaces();
  // A second ledger admits everything, which shows what all of it would need.
  WhatIf unlimited(snapshot_.ledger(), WhatIf::Unlimited{});
  std::optional<std::vector<quota::QuotaUsage>> before;
  for (Subject& subject : subjects_) {
    if (!before && (!subject.object || Has(subject.object->source.role(), quota::kCharged)))
      before = unlimited.UsageAndBounds(namespaces);
    if (subject.object && subject.applied) JudgeApply(subject, unlimited);
  }
  // Karmada's writes come after all of kubectl's.
  for (Subject& subject : subjects_) {
    if (!cluster_.empty() || (subject.object && subject.object->source.role() != Role::kWorkload)) continue;
    JudgePropagation(subject, unlimited);
  }
  const std::vector<quota::QuotaUsage> after = unlimited.UsageAndBounds(namespaces);
  return Report(TotalsJson(namespaces_, before.value_or(after), after), after);
}

}  // namespace

int RunCheck(const CheckOptions& options) { return Checker(options).Run(); }

}  // namespace fedquota::cli
