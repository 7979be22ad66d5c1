#include "quota/ledger/uncounted.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/cost/kinds/kinds.h"
#include "quota/cost/workload.h"
#include "quota/ledger/pairings.h"

namespace fedquota::quota {
namespace {

// What a write leaves unknown.
struct Unknowns {
  Charge unstated;     // lines that its pods leave out
  Charge left_behind;  // lines that will outlast it
  std::string whole;   // why it is not known under any key, if so
  std::string_view silent = "a container";
  bool new_pods = false;
};

Charge UnstatedOf(const Workload* workload) {
  if (workload == nullptr || workload->finished) return {};
  return OnCluster(UnstatedOfOne(*workload), "", HasReplicas(*workload) ? workload->sets.front().replicas : 1);
}

Charge UnstatedOf(const Binding& binding) {
  Workload figures;
  figures.sets = binding.sets;
  return UnstatedOfOne(figures);
}

Unknowns OfTemplate(const Workload* before, const Workload& after) {
  const bool newly = !after.finished && (before == nullptr || before->unknown != after.unknown);
  return {UnstatedOf(&after).Beyond(UnstatedOf(before)),
          {},
          newly ? after.unknown : "",
          "a container",
          before == nullptr && std::ranges::any_of(after.sets, [](const PodSet& set) { return set.scope.pod; })};
}

// What its template leaves unknown was reported at apply.
Unknowns OfWork(const Entry& entry, const Work* before, const Work& after) {
  Charge known = before != nullptr ? before->unstated : Charge();
  bool priced = before == nullptr || !before->unpriced;
  for (const Object* object : entry.Candidates()) {
    const auto* workload = object->As<Workload>();
    if (workload == nullptr) continue;
    known.Raise(UnstatedOfOne(*workload));
    priced &= workload->unknown.empty() && workload->unbounded.empty();
  }
  Charge unstated;
  const Amounts reported = ByResource(known);
  for (const auto& [line, pods] : after.unstated) {
    if (reported[line.resource].IsZero()) unstated.Add({line.resource, after.cluster, line.scope}, pods);
  }
  return {unstated, {}, priced && after.unpriced ? "its manifest cannot be priced in full" : ""};
}

Unknowns OfBinding(const Entry& entry, const Binding* before, const Binding& after) {
  Unknowns unknowns;
  // Where there is a template to go by, the binding's figures do not matter.
  const std::vector<const Workload*> templates = TemplatesFor(entry, after);
  if (FindKind(after.bound.group, after.bound.kind) == nullptr && templates == std::vector<const Workload*>{nullptr}) {
    unknowns.silent = "its kind has no rule or script, and its binding";
    unknowns.unstated = UnstatedOf(after).Beyond(before != nullptr ? UnstatedOf(*before) : Charge());
  }
  if (!after.preserves || (before != nullptr && before->preserves)) return unknowns;
  for (const Workload* workload : templates) {
    for (const PodSet& set : workload != nullptr ? workload->sets : after.sets) {
      if (set.replicas == 0) continue;
      for (const auto& [resource, amount] : set.cost) unknowns.left_behind.Add(set.LineOf(resource), amount);
    }
  }
  return unknowns;
}

Unknowns OfPod(const MemberPod& pod) {
  Unknowns unknowns;
  for (const auto& [line, amount] : pod.cost) {
    if (line.resource != kPods) continue;
    for (const std::string& resource : pod.unstated)
      unknowns.unstated.Add({resource, line.cluster, line.scope}, amount);
  }
  return unknowns;
}

Unknowns OfWrite(const Entry& entry, const Object* before, const Object& after) {
  const Object none;
  const Object& old = before != nullptr ? *before : none;
  if (const auto* workload = after.As<Workload>()) return OfTemplate(old.As<Workload>(), *workload);
  if (const auto* work = after.As<Work>()) return OfWork(entry, old.As<Work>(), *work);
  if (const auto* binding = after.As<Binding>()) return OfBinding(entry, old.As<Binding>(), *binding);
  if (const auto* pod = after.As<MemberPod>()) return OfPod(*pod);
  const auto* uncountable = after.As<Uncountable>();
  return {{}, {}, uncountable != nullptr ? uncountable->cause : ""};
}

std::string MissingFlavorOf(const Account& account) {
  for (const Limit& limit : account.limits) {
    if (IsFlavorKey(limit.resource) && account.flavors->Find(limit.resource) == nullptr)
      return fmt::format("Flavor {} does not exist", FlavorName(limit.resource));
  }
  return "";
}

std::string CauseIn(const Account& account, const Unknowns& unknowns) {
  if (!unknowns.whole.empty()) return unknowns.whole;
  if (!account.Share(unknowns.left_behind).empty()) return kLeavesCopiesBehind;
  const Amounts unstated = account.Share(unknowns.unstated);
  std::vector<std::string> keys;
  for (const Limit& limit : account.limits) {
    if (!unstated[limit.resource].IsZero()) keys.push_back(limit.key);
    if (IsOfStorageClass(limit.resource) && !ByResource(unknowns.unstated)[kStorageClass].IsZero()) {
      return "a claim has no storageClassName, so each member gives it its default class";
    }
  }
  return keys.empty() ? "" : fmt::format("{} does not specify {}", unknowns.silent, fmt::join(keys, ","));
}

}  // namespace

std::vector<Uncounted> FindUncounted(const Ledger& ledger, const std::string& ns, const Entry& entry,
                                     const Object* before, const Object& after) {
  std::vector<Uncounted> found;
  const NamespaceAccounts& accounts = ledger.AccountsOf(ns);
  if (accounts.quotas().empty() && !ledger.budgets().Selects(ns)) return found;
  Unknowns unknowns = OfWrite(entry, before, after);
  // Pods that are left behind are counted in either mode, and those of any kind are held to the limit in the last.
  const PodMode mode = ledger.pod_modes().Of(ns);
  if (mode != PodMode::kOff) unknowns.left_behind = {};
  if (mode == PodMode::kEnforce || (mode != PodMode::kOff && unknowns.whole == kLeavesCopiesBehind))
    unknowns.whole.clear();
  if (unknowns.whole.empty() && unknowns.unstated.empty() && unknowns.left_behind.empty() && !unknowns.new_pods)
    return found;
  const auto add = [&](const Account& account) {
    if (after.As<MemberPod>() != nullptr && account.when_full.admits_pods) return;
    Uncounted one{account.quota, account.refuses_uncounted ? account.enforcement : Enforcement::kWarn,
                  CauseIn(account, unknowns)};
    // A slip in one name should not stop all work of a tree, so this only warns.
    if (one.cause.empty() && unknowns.new_pods) one = {account.quota, Enforcement::kWarn, MissingFlavorOf(account)};
    if (!one.cause.empty() && std::ranges::count(found, one) == 0) found.push_back(std::move(one));
  };
  for (const auto& [name, quota] : accounts.quotas()) {
    for (const Account& account : quota.accounts) {
      if (account.cluster.empty()) add(account);
    }
  }
  for (const BudgetForest::Node* node : ledger.budgets().NodesOf(ns)) {
    if (!node->terms.limits.empty()) add(node->terms);
  }
  return found;
}

}  // namespace fedquota::quota
