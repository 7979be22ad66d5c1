#include "quota/hours/use_meter.h"

#include <algorithm>

#include "quota/limits/usage.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {

namespace {

constexpr size_t kChangesPerStep = 8;

bool IsAlwaysKept(const std::string& key) {
  return key == "requests.cpu" || key == "requests.memory" || key == kStorage || IsFlavorKey(key);
}

}  // namespace

UseMeter::UseMeter(const Ledger& ledger)
    : ledger_(ledger),
      changes_{ledger.feed().usage.Follow(), ledger.feed().use.Follow(), ledger.feed().shapes.Follow()} {
  changes_.front().Add(kEverything);
}

UseMeter::Share UseMeter::ShareOf(const std::string& ns, const Charge& use) const {
  Share share{ledger_.limits().flavors()->MeasureUse(use), {}};
  for (const BudgetNode* own : StoredBudgetsOf(ledger_.limits(), ns)) {
    if (share.billed.empty()) share.billed = own->budget.name;
    for (const Node* node = own; node != nullptr; node = node->parent)
      share.budgets.emplace_back(node->terms.id.name, node == own);
  }
  return share;
}

BudgetUse UseMeter::UseOf(const BudgetNode& node, const Sums& sums) const {
  const Flavors& flavors = *ledger_.limits().flavors();
  BudgetUse use{node.budget.name, node.spec().hours ? node.spec().hours->zone : "",
                AsBudget(*node.tree->root).spec().half_life.value_or(0)};
  const auto named = [&](const std::string& key) {
    return IsAlwaysKept(key) || AmountIn(node.hours, key) ||
           std::ranges::any_of(node.tree->keys, [&](const Tree::Key& one) { return one.limit.resource == key; });
  };
  for (const auto& [key, amount] : sums.all) {
    const bool is_named = named(key);
    if (!is_named && !IsExtendedRequest(key) && key.find(".deviceclass.") == std::string::npos) continue;
    const double unit = flavors.UnitOf(key).size;
    (is_named ? use.named : use.others)[key] = {sums.own[key].ToDouble() / unit, amount.ToDouble() / unit, 0, 0,
                                                sums.repeated[key].ToDouble() / unit};
  }
  return use;
}

std::vector<BudgetUse> UseMeter::Apportion(const std::string& ns, const Charge& use) const {
  const Share share = ShareOf(ns, use);
  std::vector<BudgetUse> parts;
  for (const auto& [budget, own] : share.budgets)
    parts.push_back(
        UseOf(*ledger_.limits().stored_budgets().Find(budget),
              {own ? share.use : Amounts(), share.use, own && budget != share.billed ? share.use : Amounts()}));
  return parts;
}

void UseMeter::Follow(const std::string& ns) {
  if (const auto before = shares_.extract(ns)) {
    for (const auto& [budget, own] : before.mapped().budgets) {
      Sums& sums = sums_[budget];
      sums.all = sums.all.Beyond(before.mapped().use);
      if (own) sums.own = sums.own.Beyond(before.mapped().use);
      if (own && budget != before.mapped().billed) sums.repeated = sums.repeated.Beyond(before.mapped().use);
      changed_budgets_.insert(budget);
    }
  }
  if (ledger_.limits().StateOf(ns).candidates.empty()) return;
  const Share& share = shares_[ns] = ShareOf(ns, ledger_.UseOf(ns));
  for (const auto& [budget, own] : share.budgets) {
    sums_[budget].all.Add(share.use);
    if (own) sums_[budget].own.Add(share.use);
    if (own && budget != share.billed) sums_[budget].repeated.Add(share.use);
    changed_budgets_.insert(budget);
  }
}

void UseMeter::Refresh(const std::string& budget) {
  const BudgetNode* node = ledger_.limits().stored_budgets().Find(budget);
  if (node == nullptr) {
    outdated_ |= budgets_.erase(budget) > 0;
    if (sums_[budget].all.empty()) sums_.erase(budget);
    return;
  }
  BudgetUse use = UseOf(*node, sums_[budget]);
  for (size_t key = 0; key < node->tree->named_keys().size(); ++key) {
    const KeyUsage usage = node->UsageOf(key);
    if (usage.owned.IsZero() && usage.borrowed.IsZero()) continue;
    const double unit = ledger_.limits().flavors()->UnitOf(usage.key.resource).size;
    Use& figures = use.named[usage.key.resource];
    figures.borrowed = usage.borrowed.ToDouble() / unit;
    figures.owned = usage.owned.ToDouble() / unit;
  }
  std::shared_ptr<const BudgetUse>& known = budgets_[budget];
  if (known && *known == use) return;
  known = std::make_shared<const BudgetUse>(std::move(use));
  outdated_ = true;
}

// Changes are taken in only when the last have been dealt with, so that a busy ledger cannot keep this going.
bool UseMeter::Step() {
  if (changed_namespaces_.empty() && changed_budgets_.empty()) {
    for (Cursor<std::string>& cursor : changes_) changed_namespaces_.merge(cursor.Take());
    if (changed_namespaces_.erase(kEverything) > 0) {
      for (const auto& [ns, share] : shares_) changed_namespaces_.insert(ns);
      for (const auto& [name, use] : budgets_) changed_budgets_.insert(name);
      for (const auto& [name, node] : ledger_.limits().stored_budgets().nodes()) {
        changed_budgets_.insert(name);
        changed_namespaces_.insert(node.namespaces.begin(), node.namespaces.end());
      }
    }
    if (shares_.empty() && ledger_.limits().budgets().empty()) changed_namespaces_.clear();
  }
  for (size_t count = 0; count < kChangesPerStep && !(changed_namespaces_.empty() && changed_budgets_.empty());
       ++count) {
    if (!changed_namespaces_.empty()) {
      Follow(changed_namespaces_.extract(changed_namespaces_.begin()).value());
    } else {
      Refresh(changed_budgets_.extract(changed_budgets_.begin()).value());
    }
  }
  if (!changed_namespaces_.empty() || !changed_budgets_.empty()) return true;
  if (std::exchange(outdated_, false)) {
    FleetUse fleet;
    for (const auto& [name, use] : budgets_) fleet.push_back(use);
    fleet_ = std::make_shared<const FleetUse>(std::move(fleet));
  }
  return false;
}

const BudgetUse* UseMeter::Find(const std::string& budget) const {
  const auto found = budgets_.find(budget);
  return found == budgets_.end() ? nullptr : found->second.get();
}

}  // namespace fedquota::quota
