#include "quota/ledger/budget_edits.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

constexpr size_t kMaxOverlapWarnings = 3;

// The Budgets as they will be once all admitted writes have landed, and `written` too if there is one.
class Planned {
 public:
  Planned(const Budgets& budgets, const Object* written) : budgets_(budgets), written_(written) {}

  const BudgetSpec* Find(const std::string& name) const {
    if (written_ != nullptr && name == written_->name) return &written_->As<Budget>()->spec;
    const auto found = budgets_.budgets().find(name);
    return found == budgets_.budgets().end() ? nullptr : &found->second.all.back().As<Budget>()->spec;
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
      const std::optional<LabelSelector>& selector = Find(other)->selector;
      if (other != name && selector && Selects(*selector, labels) && Lineage(other).back() == Lineage(name).back())
        rivals.push_back(other);
    }
    return rivals;
  }

 private:
  const Budgets& budgets_;
  const Object* written_;
};

std::string Overlap(const std::string& ns, const std::string& one, const std::string& other) {
  return fmt::format("Budgets {} and {} of one tree both select namespace {}; it belongs to the older", one, other, ns);
}

}  // namespace

std::optional<Problem> CheckAncestors(const Budgets& budgets, const Object& budget) {
  const std::vector<std::string> above = Planned(budgets, &budget).Lineage(budget.name);
  if (above.size() > 1 && above.back() == budget.name)
    return Problem{"spec.parent", "makes a cycle: " + Join(above, " -> ")};
  return std::nullopt;
}

std::optional<Problem> CheckParent(const Budgets& budgets, const Object& budget, const Object* old) {
  const std::string& parent = budget.As<Budget>()->spec.parent;
  if (old != nullptr && old->As<Budget>()->spec.parent == parent) return std::nullopt;
  if (std::optional<Problem> cycle = CheckAncestors(budgets, budget)) return cycle;
  const Planned planned(budgets, &budget);
  const std::vector<std::string> above = planned.Lineage(budget.name);
  // A new Budget may be the parent that others have been missing.
  size_t below = 0;
  for (const auto& [name, versions] : budgets.budgets()) {
    const std::vector<std::string> lineage = planned.Lineage(name);
    if (const auto at = std::ranges::find(lineage, budget.name); at != lineage.end())
      below = std::max(below, static_cast<size_t>(at - lineage.begin()));
  }
  const size_t depth = above.size() + below;
  // Cutting a tree in two is always allowed.
  if (depth <= kMaxBudgetDepth || (old != nullptr && parent.empty())) return std::nullopt;
  return Problem{"spec.parent", fmt::format("makes a tree {} Budgets deep; the limit is {}", depth, kMaxBudgetDepth)};
}

void WarnOfFlavors(const Flavors& flavors, const std::vector<Limit>& limits, std::vector<std::string>& warnings) {
  for (const Limit& limit : limits) {
    if (!IsFlavorKey(limit.resource) || flavors.Find(limit.resource) != nullptr) continue;
    warnings.push_back(
        fmt::format("Flavor {} does not exist; until it does, {} counts every GPU and other extended resource",
                    FlavorName(limit.resource), limit.key));
  }
}

std::vector<std::string> WarnOfBudget(const Budgets& budgets, const Object& budget) {
  const BudgetSpec& spec = budget.As<Budget>()->spec;
  const Planned planned(budgets, &budget);
  std::vector<std::string> warnings;
  for (const auto& [ns, versions] : budgets.namespaces()) {
    if (!spec.selector || warnings.size() >= kMaxOverlapWarnings) break;
    const Labels& labels = versions.all.back().As<Namespace>()->labels;
    if (!Selects(*spec.selector, labels) || !budgets.Selects(ns)) continue;
    const std::vector<std::string> rivals = planned.Rivals(budget.name, budgets.TenantOf(ns)->candidates, labels);
    if (!rivals.empty()) warnings.push_back(Overlap(ns, rivals.front(), budget.name));
  }
  if (!spec.parent.empty() && planned.Find(spec.parent) == nullptr) {
    warnings.push_back(
        fmt::format("its parent {} does not exist; until it does, this Budget cannot borrow", Quoted(spec.parent)));
  }
  WarnOfFlavors(*budgets.flavors(), spec.nominal, warnings);
  WarnOfFlavors(*budgets.flavors(), spec.namespace_limit, warnings);
  return warnings;
}

std::vector<std::string> WarnOfNamespace(const Budgets& budgets, const Object& ns) {
  const Planned planned(budgets, nullptr);
  const Labels& labels = ns.As<Namespace>()->labels;
  std::map<std::string, std::string> by_root;
  std::vector<std::string> warnings;
  for (const auto& [name, versions] : budgets.budgets()) {
    const std::optional<LabelSelector>& selector = versions.all.back().As<Budget>()->spec.selector;
    if (!selector || !Selects(*selector, labels)) continue;
    const auto [first, alone] = by_root.emplace(planned.Lineage(name).back(), name);
    if (!alone && warnings.size() < kMaxOverlapWarnings) warnings.push_back(Overlap(ns.name, first->second, name));
  }
  return warnings;
}

bool Reseats(const Budgets& budgets, const Object& ns, const Object* old) {
  if (old == nullptr) return !budgets.budgets().empty();
  const Budgets::Versions before{{*old}};
  const Budgets::Versions after{{ns}};
  return std::ranges::any_of(budgets.budgets(), [&](const auto& budget) {
    return Selects(budget.second, before) != Selects(budget.second, after);
  });
}

std::vector<std::string> BudgetsToAssign(const Budgets& budgets, const Object& ns, const Object* old) {
  const auto moves = [&](const Object& version) {
    const std::optional<LabelSelector>& selector = version.As<Budget>()->spec.selector;
    if (!selector || Selects(*selector, Labels())) return false;
    return Selects(*selector, ns.As<Namespace>()->labels) !=
           (old != nullptr && Selects(*selector, old->As<Namespace>()->labels));
  };
  std::vector<std::string> names;
  for (const auto& [name, versions] : budgets.budgets()) {
    if (std::ranges::any_of(versions.all, moves)) names.push_back(name);
  }
  return names;
}

}  // namespace fedquota::quota
