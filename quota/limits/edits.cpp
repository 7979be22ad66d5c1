#include "quota/limits/edits.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/limits/grants.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

constexpr size_t kMaxOverlapWarnings = 3;
// A namespace with more waits for the watch, and so cannot fill the space for holds.
constexpr size_t kMaxHeldLabelBytes = 4096;

// The Budgets as they will be once all admitted writes have landed, and `written` too if there is one.
class Planned {
 public:
  Planned(const Limits& limits, const Object* written) : limits_(limits), written_(written) {}

  const BudgetSpec* Find(const std::string& name) const {
    if (written_ != nullptr && name == written_->name) return &written_->As<Budget>()->spec;
    const auto found = limits_.budgets().find(name);
    return found == limits_.budgets().end() ? nullptr : &found->second.latest().spec;
  }

  // A Budget and its ancestors that exist. In a cycle the last is one that came before.
  std::vector<std::string> Lineage(const std::string& name) const {
    std::vector<std::string> names = {name};
    for (const BudgetSpec* spec = Find(name); names.size() <= 4 * kMaxBudgetDepth;) {
      const std::string& parent = spec->parent;
      spec = Find(parent);
      if (spec == nullptr) break;
      names.push_back(parent);
      if (std::ranges::count(names, parent) > 1) break;
    }
    return names;
  }

  // The Budgets among `candidates`, other than `name`, that are in its tree and select these labels.
  template <typename Names>
  std::vector<std::string> Rivals(const std::string& name, const Names& candidates, const Labels& labels) const {
    std::vector<std::string> rivals;
    for (const std::string& other : candidates) {
      if (other != name && Find(other)->Selects(labels) && Lineage(other).back() == Lineage(name).back())
        rivals.push_back(other);
    }
    return rivals;
  }

 private:
  const Limits& limits_;
  const Object* written_;
};

std::string Overlap(const std::string& ns, const std::string& one, const std::string& other) {
  return fmt::format("Budgets {} and {} of one tree both select namespace {}; it belongs to the older", one, other, ns);
}

// A cycle, or a tree that is too deep.
std::optional<Problem> CheckParent(const Limits& limits, const Object& budget, const Object* old) {
  const std::string& parent = budget.As<Budget>()->spec.parent;
  if (old != nullptr && old->As<Budget>()->spec.parent == parent) return std::nullopt;
  if (std::optional<Problem> cycle = CheckAncestors(limits, budget)) return cycle;
  const Planned planned(limits, &budget);
  const std::vector<std::string> above = planned.Lineage(budget.name);
  // A new Budget may be the parent that others have been missing.
  size_t below = 0;
  for (const auto& [name, versions] : limits.budgets()) {
    const std::vector<std::string> lineage = planned.Lineage(name);
    if (const auto at = std::ranges::find(lineage, budget.name); at != lineage.end())
      below = std::max(below, static_cast<size_t>(at - lineage.begin()));
  }
  const size_t depth = above.size() + below;
  // Cutting a tree in two is always allowed.
  if (depth <= kMaxBudgetDepth || (old != nullptr && parent.empty())) return std::nullopt;
  return Problem{"spec.parent", fmt::format("makes a tree {} Budgets deep; the limit is {}", depth, kMaxBudgetDepth)};
}

void WarnOfFlavors(const Flavors& flavors, const std::vector<KeyLimit>& limits, std::vector<std::string>& warnings) {
  for (const KeyLimit& limit : limits) {
    if (!IsFlavorKey(limit.resource) || flavors.Find(limit.resource) != nullptr) continue;
    warnings.push_back(
        fmt::format("Flavor {} does not exist; until it does, {} counts every GPU and other extended resource",
                    FlavorName(limit.resource), limit.key));
  }
}

std::vector<std::string> WarnOfBudget(const Limits& limits, const Object& budget) {
  const BudgetSpec& spec = budget.As<Budget>()->spec;
  const Planned planned(limits, &budget);
  std::vector<std::string> warnings;
  for (const auto& [ns, state] : limits.namespaces()) {
    if (!spec.selector || warnings.size() >= kMaxOverlapWarnings) break;
    if (state.candidates.empty() || !spec.Selects(state.labels.latest().labels)) continue;
    const std::vector<std::string> rivals = planned.Rivals(budget.name, state.candidates, state.labels.latest().labels);
    if (!rivals.empty()) warnings.push_back(Overlap(ns, rivals.front(), budget.name));
  }
  if (!spec.parent.empty() && planned.Find(spec.parent) == nullptr) {
    warnings.push_back(
        fmt::format("its parent {} does not exist; until it does, this Budget cannot borrow", Quoted(spec.parent)));
  }
  WarnOfFlavors(*limits.flavors(), spec.nominal, warnings);
  WarnOfFlavors(*limits.flavors(), spec.namespace_limit, warnings);
  if (spec.hours) WarnOfFlavors(*limits.flavors(), spec.hours->limit, warnings);
  return warnings;
}

std::vector<std::string> WarnOfNamespace(const Limits& limits, const Object& ns) {
  const Planned planned(limits, nullptr);
  const Labels& labels = ns.As<Namespace>()->labels;
  std::map<std::string, std::string> by_root;
  std::vector<std::string> warnings;
  for (const auto& [name, versions] : limits.budgets()) {
    if (!versions.latest().spec.Selects(labels)) continue;
    const auto [first, alone] = by_root.emplace(planned.Lineage(name).back(), name);
    if (!alone && warnings.size() < kMaxOverlapWarnings) warnings.push_back(Overlap(ns.name, first->second, name));
  }
  return warnings;
}

// A member's labels count only for a namespace that the hub lacks.
bool IsOverruled(const Limits& limits, const Object& ns) {
  return !ns.source.cluster.empty() && limits.StateOf(ns.name).OnHub();
}

Edit ReviewNamespace(const Limits& limits, const Object& ns, const Object* old) {
  if (IsOverruled(limits, ns)) return {std::nullopt, {}, false, false, false};
  const Versioned<Namespace> after{{{ns}}};
  const auto moves = [&](const auto& budget) {
    return old == nullptr || Selects(budget.second, {{{*old}}}) != Selects(budget.second, after);
  };
  size_t bytes = 0;
  for (const auto& [key, value] : after.latest().labels) bytes += key.size() + value.size();
  const bool matters = bytes <= kMaxHeldLabelBytes && std::ranges::any_of(limits.budgets(), moves);
  // Creating a namespace cannot free room.
  return {std::nullopt, WarnOfNamespace(limits, ns), false, matters, matters && old != nullptr};
}

Edit ReviewQuota(const Limits& limits, const Object& quota, const Object* old) {
  const QuotaSpec& spec = *quota.As<QuotaSpec>();
  Edit edit;
  edit.may_free = old != nullptr;
  WarnOfFlavors(*limits.flavors(), spec.overall, edit.warnings);
  for (const Account& account : limits.Preview(quota)) {
    for (const KeyLimit& limit : account.limits) {
      const Quantity used = account.confirmed[limit.resource];
      if (used <= limit.amount) continue;
      edit.warnings.push_back(fmt::format("{} is limited to {}{}, below the current usage of {}; nothing is evicted",
                                          limit.key, FormatAmount(limit.key, limit.amount),
                                          account.id.cluster.empty() ? "" : " on cluster " + account.id.cluster,
                                          FormatAmount(limit.key, used)));
    }
  }
  edit.needs_usage = old != nullptr && old->As<QuotaSpec>()->assignments.empty() != spec.assignments.empty();
  if (!edit.needs_usage) return edit;
  const Account current = limits.Preview(*old).front();
  const auto here = [&](const UnknownWrites& writes) { return std::ranges::count(writes.namespaces, quota.ns) > 0; };
  if (!current.confirmed.empty() || !current.held.empty() || std::ranges::any_of(limits.unknown_writes(), here))
    edit.problem = {"spec.staticAssignments", "cannot be switched on or off while the quota is in use"};
  return edit;
}

}  // namespace

Edit ReviewEdit(const Limits& limits, const Object& object, const Object* old, bool has_members) {
  Edit edit;
  PodMode asked = PodMode::kOff;
  switch (object.source.role()) {
    case Role::kQuota:
      edit = ReviewQuota(limits, object, old);
      asked = object.As<QuotaSpec>()->member_pods;
      break;
    case Role::kBudget:
      edit.problem = CheckParent(limits, object, old);
      if (!edit.problem) edit.warnings = WarnOfBudget(limits, object);
      asked = object.As<Budget>()->spec.member_pods.value_or(PodMode::kOff);
      break;
    case Role::kGrant:
      return ReviewGrant(limits, object, old);
    case Role::kNamespace:
      return ReviewNamespace(limits, object, old);
    case Role::kDeviceClass:
      edit.may_free = old != nullptr;  // the class's table may have a new context
      break;
    default:
      break;
  }
  if (asked == PodMode::kOff || has_members) return edit;
  edit.warnings.push_back(fmt::format(
      "{} has no effect, since fedquota runs with none of --member, --member-secrets and --discover-members",
      kMemberPodsAnnotation));
  return edit;
}

std::optional<Problem> CheckAncestors(const Limits& limits, const Object& budget) {
  const std::vector<std::string> above = Planned(limits, &budget).Lineage(budget.name);
  if (above.size() > 1 && above.back() == budget.name)
    return Problem{"spec.parent", "makes a cycle: " + Join(above, " -> ")};
  return std::nullopt;
}

std::vector<std::string> BudgetsToAssign(const Limits& limits, const Object& ns, const Object* old) {
  if (IsOverruled(limits, ns)) return {};
  // A new namespace on the hub takes the place of the members' namesakes.
  Versioned<Namespace> before;
  if (old != nullptr) before.all = {*old};
  if (const NamespaceState& state = limits.StateOf(ns.name);
      old == nullptr && ns.source.cluster.empty() && !state.OnHub() && state.labels.stored)
    before = state.labels;
  const auto moves = [&](const Budget& budget) {
    const auto selects = [&](const Namespace& version) { return budget.spec.Selects(version.labels); };
    return !budget.spec.Selects({}) && selects(*ns.As<Namespace>()) != before.Any(selects);
  };
  std::vector<std::string> names;
  for (const auto& [name, versions] : limits.budgets()) {
    if (versions.Any(moves)) names.push_back(name);
  }
  return names;
}

}  // namespace fedquota::quota
