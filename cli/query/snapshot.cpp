#include "cli/query/snapshot.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/terminal.h"
#include "quota/cost/direct.h"
#include "quota/cost/kinds/kinds.h"
#include "quota/cost/work.h"
#include "quota/limits/budget_view.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

using controller::Done;
using controller::Now;
using quota::Role;
using quota::SourceOf;

}  // namespace

kube::Result<> Snapshot::Connect(const QueryOptions& options) {
  return connection_.Open(options, gaps_).map([&] {
    for (const auto& [cluster, connected] : clients()) discovery_.emplace(cluster, connected);
    given_.member_pods = connection_.DefaultPodMode(options);
    given_.has_karmada = connection_.hub().empty();
  });
}

void Snapshot::FindGuardedMembers() {
  if (ledger_.ledger().StrongestPodMode() < quota::PodMode::kReview || !connection_.KnowsMembers()) return;
  ledger_.SetGuarded(connection_.FindGuardedMembers());
  ledger_.FollowPodModes();
}

kube::Result<> Snapshot::ReadScripts() {
  if (const auto served = controller::DiscoverResources(client()); served && *served) given_.served = *served;
  const kube::Result<bool> scripts = List(SourceOf(Role::kScript), "");
  scripts_hidden_ = scripts && !*scripts;
  if (!scripts || scripts_hidden_) return Done(scripts);
  return Done(List(*quota::FindSource("config.karmada.io", "ResourceInterpreterWebhookConfiguration"), ""));
}

kube::Result<std::optional<quota::Source>> Snapshot::Find(const GroupKind& kind, const std::string& cluster) {
  const auto resource = discovery_.at(cluster).Find(kind.first, kind.second);
  if (!resource) return kube::Failure(resource.error());
  if (!*resource) return std::nullopt;
  return quota::Source{cluster, kind.first, (*resource)->version, (*resource)->name, kind.second};
}

bool Snapshot::Prices(const GroupKind& kind) const {
  return quota::IsPriced(kind.first, kind.second, ledger_.scripts());
}

quota::Reading Snapshot::Read(const quota::Source& source, const Json& json) const {
  return quota::ReadObject(source, json, ledger_.scripts(), Now, Around());
}

void Snapshot::PreferToFind(decltype(quota::ReadContext::find) find,
                            std::shared_ptr<const quota::ServedResources> served) {
  given_.find = std::move(find);
  given_.served = std::move(served);
}

quota::ReadContext Snapshot::Around() const {
  const auto find = [this](quota::Source source, const std::string& ns,
                           const std::string& name) -> std::optional<quota::Object> {
    if (std::optional<quota::Object> given = given_.find ? given_.find(source, ns, name) : std::nullopt) return given;
    if (clients().empty()) return std::nullopt;
    if (source.version.empty()) source.version = "v1";
    const std::string path = controller::ResourceOf(source).Path(ns, name);
    const auto [referred, is_new] = referred_.try_emplace(source.cluster + path);
    if (const kube::Result<Json> json = is_new ? clients().at(source.cluster).Get(path) : kube::Failure("")) {
      referred->second = quota::ReadObject(source, *json, ledger_.scripts(), Now, {.has_karmada = false}).object;
    }
    return referred->second;
  };
  return {find, given_.served, std::chrono::system_clock::now, given_.member_pods, given_.has_karmada};
}

void Snapshot::Index(quota::Object object) {
  ledger_.ledger().FindEntryOfPod(object, std::nullopt);
  Foresee(object);
  const auto* binding = object.As<quota::Binding>();
  if (binding != nullptr || object.source.role() == Role::kClaim || object.As<quota::Work>() != nullptr ||
      object.As<quota::MemberPod>() != nullptr || object.direct() != nullptr) {
    const quota::EntryKey key = quota::KeyOf(object);
    consumers_[key.ns].insert(key);
  }
  if (binding == nullptr) return;
  bound_kinds_[{binding->bound.group, binding->bound.kind}] |= binding->replicas > 0 || binding->has_components;
}

void Snapshot::Put(const quota::Object& object) {
  Index(object);
  ledger_.Put(object);
}

kube::Result<bool> Snapshot::List(const quota::Source& source, const std::string& ns) {
  // A hub without Karmada has its workloads and its devices as a member.
  if (source.cluster.empty() && !given_.has_karmada && quota::BelongsToMember(source.role())) return true;
  const std::string where = controller::ClusterName(source.cluster);
  // RBAC answers before the router does, so only discovery can tell what is not served from what is forbidden.
  const auto served = discovery_.at(source.cluster).Find(source.group, source.kind);
  if (!served) return kube::Failure("cannot reach " + where + ": " + served.error().message);
  if (!*served) return true;

  // Works lie in their clusters' namespaces, whichever they are charged to.
  const bool works = source.role() == Role::kWork;
  const bool pods = source.role() == Role::kMemberPod;
  const controller::PodTracer::Inputs inputs{ledger_.limits().flavors()->NodeLabels(), &clients().at(source.cluster),
                                             true};
  Progress progress;
  size_t count = 0;
  const auto page = [&](kube::Texts items) -> kube::Result<> {
    const quota::Scripts scripts = ledger_.scripts();
    const quota::ReadContext around = Around();
    const auto read = [&](const quota::Field& item) {
      const bool others = works && !ns.empty() && quota::ChargedNamespace(item) != ns;
      quota::Object object = others ? quota::Object() : quota::ReadObject(source, item, scripts, Now, around).object;
      if (pods && ledger_.ledger().pod_modes().Of(object.ns) == quota::PodMode::kOff) return quota::Object();
      complete_ &= tracer_.Trace(object, inputs) <= controller::PodTracer::Traced::kOrphaned;
      return object;
    };
    return controller::ReadPage(items, read).map([&](const std::vector<quota::WatchEvent>& events) {
      for (const quota::WatchEvent& event : events) {
        if (event.object.content) Put(event.object);
      }
      count += events.size();
      progress.Show(fmt::format("reading {}: {}", source.Id(), count));
    });
  };
  progress.Show("reading " + source.Id());
  const kube::Result<std::string> listed =
      clients()
          .at(source.cluster)
          .ListTexts(controller::ResourceOf(source).Path(works ? "" : ns), page, {controller::SelectorsOf(source)});
  if (listed || listed.error().code == kube::kNotFound) return true;
  if (listed.error().code == kube::kForbidden) return false;
  return kube::Failure("cannot list " + source.Id() + " on " + where + ": " + listed.error().message);
}

kube::Result<bool> Snapshot::ListWhole(const GroupKind& kind, const std::string& ns,
                                       const std::function<void(const Json&)>& visit, const std::string& cluster) {
  const kube::Result<std::optional<quota::Source>> source = Find(kind, cluster);
  if (!source) return kube::Failure(source.error());
  if (!*source) return true;
  const auto page = [&](const Json& items) {
    for (Json item : items) {
      item.update({{"apiVersion", (*source)->ApiVersion()}, {"kind", kind.second}});
      visit(item);
    }
  };
  const kube::Result<std::string> listed = clients().at(cluster).List(controller::ResourceOf(**source).Path(ns), page);
  if (listed || listed.error().code == kube::kForbidden) return listed.has_value();
  return kube::Failure("cannot list " + (*source)->Id() + ": " + listed.error().message);
}

void Snapshot::Note(const quota::Source& source, const std::string& ns, const std::string& effect) {
  gaps_.push_back("you may not list " + source.Id() + (ns.empty() ? "" : " in namespace " + ns) + ", so " + effect);
}

kube::Result<> Snapshot::ListOrNote(const quota::Source& source, const std::string& ns, const std::string& effect) {
  const kube::Result<bool> listed = List(source, ns);
  if (listed && !*listed) {
    Note(source, ns, effect);
    complete_ = false;
  }
  return Done(listed);
}

void Snapshot::Foresee(const quota::Object& quota) {
  const auto* spec = quota.As<quota::QuotaSpec>();
  std::vector<quota::KeyLimit> limits;
  const auto add = [&](const std::vector<quota::KeyLimit>& more) {
    limits.insert(limits.end(), more.begin(), more.end());
  };
  if (spec != nullptr) {
    add(spec->overall);
    for (const auto& [cluster, slice] : spec->assignments) add(slice);
  } else if (const auto* budget = quota.As<quota::Budget>()) {
    has_budgets_ = true;
    add(budget->spec.nominal);
    add(budget->spec.namespace_limit);
    if (budget->spec.hours) add(budget->spec.hours->limit);
  }
  for (const quota::KeyLimit& limit : limits) {
    claims_limited_ |=
        limit.resource == quota::kClaimCount || limit.resource.find(".deviceclass.") != std::string::npos;
    extended_limited_ |= limit.resource.find('/') != std::string::npos && !limit.resource.starts_with("count/");
  }
}

kube::Result<> Snapshot::ReadQueue(bool all_namespaces) {
  const kube::Result<bool> listed = List(SourceOf(Role::kPriorityClass), "");
  has_priorities_ = listed.value_or(false);
  if (!listed || all_namespaces || !has_budgets_) return Done(listed);
  return Done(ListWhole({"fedquota.io", "BudgetView"}, ns(), [&](const Json& view) {
    if (At(view, {"queue"}).is_object()) team_queue_ = view["queue"];
  }));
}

// The Clusters say where work can go and which are lost. Few may read them, and no limit depends on them.
void Snapshot::ReadFleet() {
  if (std::exchange(fleet_read_, true)) return;
  List(SourceOf(Role::kCluster), "").value_or(false);
  ledger_.WriteOff();
}

kube::Result<> Snapshot::ReadHardware(bool notes_gaps) {
  if (std::exchange(hardware_read_, true)) return {};
  for (const auto& [cluster, client] : clients()) {
    for (const Role role : {Role::kSlice, Role::kDeviceClass}) {
      const kube::Result<bool> listed = List(SourceOf(role, cluster), "");
      if (!listed) return Done(listed);
      if (!*listed && notes_gaps) Note(SourceOf(role, cluster), "", "devices' capacities are not all known");
    }
  }
  return {};
}

kube::Result<> Snapshot::ReadNamespace(const std::string& ns, std::set<GroupKind> kinds) {
  const quota::Source quotas = SourceOf(Role::kQuota);
  const auto served = Find({quotas.group, quotas.kind});
  if (served && !*served && !Find({"fedquota.io", "Budget"}).value_or(std::nullopt)) {
    return kube::Failure("this API server has no " + quotas.Id() +
                         " and no budgets.fedquota.io; choose Karmada's or the hub's with --kubeconfig or --context");
  }
  const kube::Result<bool> listed = List(quotas, ns);
  if (!listed) return Done(listed);
  if (!*listed) {
    return kube::Failure(
        "you may not list " + quotas.Id() + (ns.empty() ? " in all namespaces" : " in namespace " + ns),
        kube::kForbidden);
  }
  kube::Result<> read = ReadBudgets(ns).and_then(
      [&] { return ListOrNote(SourceOf(Role::kBinding), ns, "what is already placed is not counted"); });

  // A template without a binding costs nothing, so the other kinds need not be read.
  for (const auto& [kind, has_pods] : bound_kinds_) {
    kinds.insert(kind);
    if (!has_pods || !scripts_hidden_ || Prices(kind) || !std::exchange(complete_, false)) continue;
    gaps_.push_back("a script may price " + kind.second + ", so what more of that kind would cost is not known");
  }
  for (const GroupKind& kind : kinds) {
    if (!read || !Prices(kind)) continue;
    const auto source = Find(kind);
    if (!source) return kube::Failure(source.error());
    if (*source) read = ListOrNote(**source, ns, "their bindings' figures stand in for them");
  }

  const quota::Source claims = SourceOf(Role::kClaim);
  if (read &&
      (claims_limited_ || (extended_limited_ && HasExtendedClass()) || kinds.contains({claims.group, claims.kind})))
    read = ReadClaims(ns);
  if (!read) return read;

  ReadFleet();
  const kube::Result<bool> works = List(SourceOf(Role::kWork), ns);
  has_works_ = works.value_or(true);
  ledger_.FollowPodModes();
  FindGuardedMembers();
  // Tenants may read neither Works nor members. The status of their quotas and the views of their Budgets count both.
  if (has_works_ || connection_.KnowsMembers()) read = Done(works).and_then([&] { return ReadPods(ns); });
  return read;
}

kube::Result<> Snapshot::ReadPods(const std::string& ns) {
  const quota::PodModes& modes = ledger_.ledger().pod_modes();
  if (ns.empty() ? modes.all().empty() : modes.Of(ns) == quota::PodMode::kOff) return {};
  has_pods_ = clients().size() > 1;
  complete_ &= connection_.KnowsMembers() && !connection_.lacks_member();
  if (!connection_.KnowsMembers())
    gaps_.emplace_back("no member is given, so the members' pods are not counted; add --discover-members or --member");
  kube::Result<> read;
  const bool enforced = (ns.empty() ? modes.Strongest() : modes.Of(ns)) >= quota::PodMode::kReview;
  for (const auto& [cluster, client] : clients()) {
    if (read && enforced && !cluster.empty() && connection_.HasDirect(cluster)) read = ReadDirect(cluster, ns);
    for (const quota::Source& source : quota::RunningSources(cluster)) {
      if (!read || cluster.empty()) break;
      read = ListOrNote(source, ns,
                        source.IsMemberVolumes() ? "those claims are not counted" : "those pods are not counted");
    }
  }
  return read;
}

// A tenant's stock role has no right to an operator's kinds, and the status of the limits counts those.
kube::Result<> Snapshot::ReadDirect(const std::string& cluster, const std::string& ns) {
  std::set<GroupKind> kinds;
  for (const quota::Kind& kind : quota::BuiltInKinds()) kinds.emplace(kind.group, kind.kind);
  for (const auto& [kind, script] : ledger_.scripts().all()) kinds.insert(kind);
  for (const GroupKind& kind : kinds) {
    const auto source = Find(kind, cluster);
    if (!source) return kube::Failure("cannot reach member " + cluster + ": " + source.error().message);
    if (!*source || !(*source)->IsDirect() || !Prices(kind)) continue;
    const bool custom = kind.first.find('.') != std::string::npos;
    kube::Result<> read =
        custom && !ns.empty() ? Done(List(**source, ns)) : ListOrNote(**source, ns, "only their pods are counted");
    if (!read) return read;
  }
  return {};
}

// A member's role need not let its namespaces be read, and `serve` then does without them too.
void Snapshot::ReadMembersNamespaces(const std::string& ns) {
  for (const auto& [cluster, member] : clients()) {
    if (cluster.empty() || cluster == connection_.hub()) continue;
    const quota::Source source = SourceOf(Role::kNamespace, cluster);
    if (ns.empty()) {
      List(source, "").value_or(false);
    } else if (const kube::Result<Json> json = member.Get(controller::ResourceOf(source).Path("", ns))) {
      Put(Read(source, *json).object);
    }
  }
}

// Most tenants may not read Budgets, and many installs have none, so that gap does not make an answer unsure.
kube::Result<> Snapshot::ReadBudgets(const std::string& ns) {
  namespaces_read_.insert(ns);
  for (const quota::Source& source : quota::OwnSources()) {
    if (budgets_read_) break;
    const kube::Result<bool> listed = List(source, "");
    if (!listed) return Done(listed);
    if (source.role() == Role::kBudget) budgets_hidden_ = !*listed;
    if (source.role() == Role::kGrant && !*listed && !budgets_hidden_)
      Note(source, "", "Budgets are shown without what Grants add");
  }
  const bool first = !std::exchange(budgets_read_, true);
  if (budgets_hidden_) {
    const kube::Result<bool> shown = ReadBudgetViews(ns);
    if (shown && !*shown && first) Note(SourceOf(Role::kBudget), "", "Budgets and Flavors are left out");
    return Done(shown);
  }
  if (!has_budgets_) return {};
  ReadMembersNamespaces(ns);
  const quota::Source namespaces = SourceOf(Role::kNamespace);
  if (ns.empty()) return ListOrNote(namespaces, "", "no namespace is shown under a Budget");
  const kube::Result<Json> json = client().Get(controller::ResourceOf(namespaces).Path("", ns));
  if (json) Put(Read(namespaces, *json).object);
  if (!json && json.error().code == kube::kForbidden) {
    gaps_.push_back("you may not get namespace " + ns + ", so its Budgets are not known");
    complete_ = false;
  } else if (!json && json.error().code != kube::kNotFound) {
    return kube::Failure(json.error());
  }
  AssumeNamespace(ns);
  return {};
}

kube::Result<bool> Snapshot::ReadBudgetViews(const std::string& ns) {
  const GroupKind kind = {"fedquota.io", "BudgetView"};
  const auto served = Find(kind);
  if (!served) return kube::Failure(served.error());
  if (!*served) return false;
  return ListWhole(kind, ns, [&](const Json& view) {
    const std::string name = TextAt(view, {"metadata", "name"});
    const std::string viewer = TextAt(view, {"metadata", "namespace"});
    budget_views_[name] = At(view, {"budget"});
    viewers_[name].insert(viewer);
    for (Json object : ItemsAt(view, {"standIns"})) {
      const bool budget = At(object, {"kind"}) == "Budget";
      if (budget)
        object["spec"]["namespaceSelector"]["matchExpressions"] = {
            {{"key", "kubernetes.io/metadata.name"}, {"operator", "In"}, {"values", viewers_[name]}}};
      quota::Object read = Read(SourceOf(budget ? Role::kBudget : Role::kFlavor), object).object;
      if (budget && object.contains(quota::kFirmNominalField)) {
        quota::Budget stand_in = *read.As<quota::Budget>();
        stand_in.spec.firm_nominal =
            ReadLimits(quota::Document(object[quota::kFirmNominalField]).Root(), given_.served.get());
        read.content = std::make_shared<const quota::Content>(std::move(stand_in));
      }
      Put(read);
    }
    AssumeNamespace(viewer);
  });
}

void Snapshot::AssumeNamespace(const std::string& ns) {
  if (!ns.empty() && ledger_.limits().StateOf(ns).labels.empty())
    Put(Read(SourceOf(Role::kNamespace), {{"metadata", {{"name", ns}}}}).object);
}

void Snapshot::EstimateOtherNamespaces() {
  ledger_.FollowPodModes();
  if (!has_works_) ledger_.TrustQuotaStatus();
  if (namespaces_read_.contains("")) return;
  ledger_.TrustBudgetStatus();
  for (const std::string& ns : namespaces_read_) {
    for (const quota::BudgetUsage& usage : TreesOf(ledger_.limits(), ns)) {
      if (!usage.budget.As<quota::Budget>()->status.conditions.empty()) continue;
      gaps_.push_back("Budget " + usage.budget.name + " has no status yet, so its other namespaces are not counted");
      complete_ = false;
      return;
    }
  }
}

// Only then can a claim count as an extended resource.
bool Snapshot::HasExtendedClass() const {
  return std::ranges::any_of(clients(), [](const auto& item) {
    const Json classes = item.second.Get(controller::ResourceOf(SourceOf(Role::kDeviceClass)).Path()).value_or(Json());
    return std::ranges::any_of(ItemsAt(classes, {"items"}), [](const Json& one) {
      return !TextAt(one, {"spec", "extendedResourceName"}).empty();
    });
  });
}

kube::Result<> Snapshot::ReadClaims(const std::string& ns) {
  complete_ &= !connection_.lacks_member();
  kube::Result<> read = ReadHardware(false);
  if (read) read = ListOrNote(SourceOf(Role::kClaimTemplate), ns, "claims that pods will make are not foreseen");
  for (const auto& [cluster, client] : clients()) {
    if (read) read = ListOrNote(SourceOf(Role::kClaim, cluster), ns, "those claims are not counted");
  }
  return read;
}

kube::Result<> Snapshot::ReadDevices(const std::string& fallback) {
  kube::Result<> read = ReadHardware();
  for (const auto& [cluster, client] : clients()) {
    if (!read) break;
    const quota::Source claims = SourceOf(Role::kClaim, cluster);
    const size_t known = gaps_.size();
    read = ListOrNote(claims, "", "use and holders are only those of namespace " + fallback);
    if (read && gaps_.size() > known) read = ListOrNote(claims, fallback, "no use is shown");
  }
  return read;
}

quota::QuotaStatus Snapshot::StoredStatus(const std::string& ns, const std::string& quota) {
  const quota::Entry entry = ledger_.EntryOf(quota::KeyOf(SourceOf(Role::kQuota), ns, quota));
  const auto* spec = entry.StoredContent<quota::QuotaSpec>();
  return spec != nullptr ? spec->status : quota::QuotaStatus();
}

void Snapshot::WarnOfGaps() const {
  for (const std::string& gap : gaps_) Warn(gap);
}

}  // namespace fedquota::cli
