// Whether the APIs that `serve` needs are there, and whether it may use them.

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/doctor/examination.h"
#include "cli/terminal.h"
#include "controller/members/members.h"
#include "controller/replicas/lease.h"
#include "quota/cost/kinds/kinds.h"
#include "server/registration/registrar.h"

namespace fedquota::cli {
namespace {

using quota::Role;

struct Need {
  std::string verb;
  std::string group;
  std::string resource;
  std::string subresource{};
  std::string name{};
  std::string ns{};

  std::string Target() const {
    return resource + (group.empty() ? "" : '.' + group) + (subresource.empty() ? "" : '/' + subresource);
  }
};

// The Lease is the one that the chart names, and any that a replica has written.
void AddElectionNeeds(const Examination& exam, std::vector<Need>& needs) {
  std::set<std::string> leases = {TextAt(exam.configuration, {"metadata", "annotations", server::kAccountAnnotation})};
  const auto page = [&](const Json& items) {
    for (const Json& lease : items) {
      if (!At(lease, {"metadata", "annotations", controller::kAddressAnnotation}).is_null())
        leases.insert(TextAt(lease, {"metadata", "namespace"}) + '/' + TextAt(lease, {"metadata", "name"}));
    }
  };
  // The check of the handover reports it if this fails.
  if (leases.begin()->empty())
    exam.snapshot.client().List(controller::Leases().Path(), page, {"", kube::kMetadataList}).value_or("");
  leases.erase("");
  for (const std::string& lease : leases) {
    const std::string ns = lease.substr(0, lease.find('/'));
    const std::string name = lease.substr(lease.find('/') + 1);
    for (const Need& object :
         {Need{"", "coordination.k8s.io", "leases", "", name}, Need{"", "", "configmaps", "", name + "-holds"},
          Need{"", "", "secrets", "", name + "-peer"}}) {
      needs.push_back({"create", object.group, object.resource, "", "", ns});
      for (const char* verb : {"get", "update"})
        needs.push_back({verb, object.group, object.resource, "", object.name, ns});
    }
  }
}

// A workload is patched to end it at its run-time limit and, on a plain hub, to park it.
void AddPatchNeeds(Snapshot& snapshot, bool plain, std::vector<Need>& needs) {
  for (const quota::Kind& kind : quota::BuiltInKinds()) {
    const bool parks =
        plain && kind.resource != "persistentvolumeclaims" && !(kind.group.empty() && kind.resource == "services");
    if ((parks || kind.Has(quota::kHasDeadline) || kind.Has(quota::kHasRunPolicy)) &&
        snapshot.Find({std::string(kind.group), std::string(kind.kind)}).value_or(std::nullopt))
      needs.push_back({"patch", std::string(kind.group), std::string(kind.resource)});
  }
}

kube::Result<std::vector<Need>> Needs(const Examination& exam) {
  Snapshot& snapshot = exam.snapshot;
  const quota::Source quotas = quota::SourceOf(Role::kQuota);
  std::vector<Need> needs = {
      {"list", "", "namespaces", "", "kube-system"}, {"create", "", "events"}, {"patch", "", "events"}};
  const bool plain = !snapshot.connection().hub().empty();
  if (snapshot.Find({quotas.group, quotas.kind}).value_or(std::nullopt))
    needs.push_back({"patch", quotas.group, quotas.resource, "status"});
  needs.push_back(plain ? Need{"delete", "", "pods"} : Need{"patch", "work.karmada.io", "resourcebindings"});
  const std::set<std::string>& flags = snapshot.connection().leaders_flags();
  if (const std::string ns = controller::SecretsNamespaceIn(Join({flags.begin(), flags.end()}, " ")); !ns.empty()) {
    for (const char* verb : {"get", "list"}) needs.push_back({verb, "", "secrets", "", "", ns});
  }
  AddElectionNeeds(exam, needs);
  if (exam.RunsWith("--discover-members") && !plain) {
    for (const char* verb : {"get", "list"}) needs.push_back({verb, "cluster.karmada.io", "clusters"});
  }
  const quota::Source budgets = quota::SourceOf(Role::kBudget);
  if (snapshot.Find({budgets.group, budgets.kind}).value_or(std::nullopt)) {
    needs.push_back({"patch", budgets.group, budgets.resource, "status"});
    needs.push_back({"create", "authorization.k8s.io", "subjectaccessreviews"});
  }
  if (snapshot.Find({budgets.group, "HourLog"}).value_or(std::nullopt)) {
    needs.push_back({"patch", budgets.group, "grants", "status"});
    for (const char* verb : {"list", "create", "update", "delete"}) needs.push_back({verb, budgets.group, "hourlogs"});
  }
  AddPatchNeeds(snapshot, plain, needs);
  std::set<GroupKind> kinds;
  for (const quota::Source& source : quota::ControlPlaneSources()) kinds.emplace(source.group, source.kind);
  for (const quota::Kind& kind : quota::BuiltInKinds()) kinds.emplace(kind.group, kind.kind);
  const quota::Scripts& scripts = snapshot.ledger().scripts();
  for (const auto& [kind, script] : scripts.all()) {
    if (script.Prices()) kinds.insert(kind);
  }
  for (const GroupKind& kind : kinds) {
    const auto source = snapshot.Find(kind);
    if (!source) return kube::Failure(source.error());
    if (!*source) continue;
    for (const char* verb : {"list", "watch"}) needs.push_back({verb, kind.first, (*source)->resource});
    // A write whose fate is in doubt is read back.
    const Role role = (*source)->role();
    if (role != Role::kScript && role != Role::kSlice && role != Role::kCluster)
      needs.push_back({"get", kind.first, (*source)->resource});
  }
  return needs;
}

}  // namespace

Json AccountOf(const Examination& exam, const Json& registration) {
  std::vector<std::string> groups = exam.options.groups;
  groups.emplace_back("system:authenticated");
  if (!exam.options.user.empty()) return {{"user", exam.options.user}, {"groups", groups}};
  const std::string given = exam.options.service_account.empty()
                                ? TextAt(exam.configuration, {"metadata", "annotations", server::kAccountAnnotation})
                                : exam.options.service_account;
  std::string ns = given.substr(0, given.find('/'));
  std::string name = given.substr(given.find('/') + 1);
  if (given.empty()) {
    // The chart names the ServiceAccount as it names the Service.
    const Json& webhooks = ItemsAt(registration, {"webhooks"});
    if (webhooks.empty()) return nullptr;
    ns = TextAt(webhooks.front(), {"clientConfig", "service", "namespace"});
    name = TextAt(webhooks.front(), {"clientConfig", "service", "name"});
    const kube::Resource accounts{"", "v1", "serviceaccounts"};
    if (name.empty() || !exam.snapshot.client().Get(accounts.Path(ns, name))) return nullptr;
  }
  groups.insert(groups.end(), {"system:serviceaccounts", "system:serviceaccounts:" + ns});
  return {{"user", "system:serviceaccount:" + ns + ':' + name}, {"groups", groups}};
}

bool ExamineCrds(Examination& exam) {
  if (const std::string& hub = exam.snapshot.connection().hub();
      !hub.empty() && exam.snapshot.Find({"fedquota.io", "Budget"}).value_or(std::nullopt)) {
    exam.findings.push_back(
        {Health::kOk, "crds", "Budgets are served. This cluster has no Karmada, and is member " + hub});
    return true;
  }
  const size_t before = exam.findings.size();
  bool usable = true;
  for (const Role role : {Role::kQuota, Role::kBinding, Role::kScript, Role::kWork}) {
    const quota::Source source = quota::SourceOf(role);
    const auto served = exam.snapshot.Find({source.group, source.kind});
    if (served && *served) continue;
    const bool required = role == Role::kQuota || role == Role::kBinding;
    usable &= !required;
    exam.findings.push_back({required ? Health::kFailed : Health::kWarning, "crds",
                             served ? source.Id() + " is not served" : served.error().message,
                             "choose Karmada's API server with --kubeconfig or --context, or install Karmada's CRDs or "
                             "those of `fedquota crds`"});
  }
  if (exam.findings.size() == before) exam.findings.push_back({Health::kOk, "crds", "Karmada's CRDs are served"});
  return usable;
}

void ExamineRbac(Examination& exam, const Json& registration) {
  Json spec = AccountOf(exam, registration);
  if (spec.is_null()) {
    return exam.findings.push_back({Health::kSkipped, "rbac", "it is not known who fedquota runs as",
                                    "add --service-account NAMESPACE/NAME, or --user NAME"});
  }
  const kube::Result<std::vector<Need>> needs = Needs(exam);
  if (!needs) return exam.Skip("rbac", needs.error());
  const kube::Resource reviews{"authorization.k8s.io", "v1", "subjectaccessreviews"};
  std::map<std::string, std::vector<std::string>> verbs;  // that are refused, by target
  Progress progress;
  for (const Need& need : *needs) {
    progress.Show("checking the permissions on " + need.Target());
    spec["resourceAttributes"] = {{"verb", need.verb},         {"group", need.group},
                                  {"resource", need.resource}, {"subresource", need.subresource},
                                  {"name", need.name},         {"namespace", need.ns}};
    const kube::Result<Json> review = exam.snapshot.client().Create(
        reviews.Path(), {{"apiVersion", "authorization.k8s.io/v1"}, {"kind", "SubjectAccessReview"}, {"spec", spec}});
    if (!review) return exam.Skip("rbac", review.error());
    if (At(*review, {"status", "allowed"}) != true)
      verbs[need.Target() + (need.ns.empty() ? "" : " in namespace " + need.ns)].push_back(need.verb);
  }
  const std::string user = spec["user"];
  if (verbs.empty()) {
    return exam.findings.push_back({Health::kOk, "rbac", user + " may watch what is counted and write status"});
  }
  std::map<std::string, std::vector<std::string>> targets;  // by their refused verbs
  for (const auto& [target, refused] : verbs) targets[Join(refused, "/")].push_back(target);
  std::vector<std::string> missing;
  for (const auto& [refused, alike] : targets) missing.push_back(refused + " " + Join(alike, ", "));
  exam.findings.push_back(
      {Health::kFailed, "rbac", user + " may not " + Join(missing, "; "),
       "add these to fedquota's ClusterRole or Role, and check that their bindings name this user"});
}

}  // namespace fedquota::cli
