#include "quota/ledger/budget_usage.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

using Cell = BudgetForest::Cell;
using Node = BudgetForest::Node;
using Tree = BudgetForest::Tree;

// What is used of a parent's total beyond its own nominal comes out of its children's idle room.
Quantity Lent(const Node& first, size_t index) {
  std::vector<const Node*> path;
  for (const Node* node = &first; node->parent != nullptr; node = node->parent) path.push_back(node);
  Quantity lent;
  for (auto node = path.rbegin(); node != path.rend(); ++node) {
    const Cell& parent = (*node)->parent->cells[index];
    const Quantity idle = parent.idle_below;
    const Quantity taken = idle.Beyond(parent.total.Beyond(parent.confirmed.usage + lent));
    lent = (*node)->cells[index].Idle();
    if (taken == idle || lent.IsZero()) continue;
    if (lent == idle) {
      lent = taken;
      continue;
    }
    const double part = taken.ToDouble() * lent.ToDouble() / idle.ToDouble();
    // Thousandths of a byte would mean nothing.
    lent = part < 1e6 ? Quantity::Milli(std::llround(part * 1000)) : Quantity::Of(std::llround(std::min(part, 9e18)));
  }
  return lent;
}

BudgetCondition ParentCondition(const Node& node) {
  const Tree& tree = *node.tree;
  const std::string outcome =
      tree.closed ? "nothing says what it limited, so no pod is admitted" : "this tree has only its own nominal";
  if (tree.broken == Tree::Break::kNone) return {};
  const std::string& root = tree.root->budget.name;
  if (tree.broken == Tree::Break::kCycle)
    return {"Cycle", fmt::format("Budget {} is its own ancestor; {}", root, outcome)};
  return {"ParentMissing", fmt::format("the parent {} of Budget {} does not exist; {}",
                                       Quoted(tree.root->spec().parent), root, outcome)};
}

BudgetCondition FlavorCondition(const Node& node) {
  std::set<std::string_view> missing;
  for (const auto* keys : {&std::as_const(node.tree->keys), &node.namespace_limits}) {
    for (const BudgetForest::Key& key : *keys) {
      if (key.measured != key.limit.resource) missing.insert(FlavorName(key.limit.resource));
    }
  }
  if (missing.empty()) return {};
  return {"FlavorMissing",
          fmt::format("Flavor {} does not exist, so its key counts on all nodes", fmt::join(missing, ", "))};
}

BudgetCondition OverlapCondition(const Node& node) {
  if (node.overlaps.empty()) return {};
  const auto& [ns, older] = *node.overlaps.begin();
  return {
      "Overlap",
      fmt::format("namespace {} belongs to the older Budget {} of this tree{}", ns, older->budget.name,
                  node.overlaps.size() > 1 ? fmt::format(", and {} more do to others", node.overlaps.size() - 1) : "")};
}

BudgetStatus StatusOf(const Node& node, const BudgetUsage& usage) {
  BudgetStatus status;
  for (const BudgetUsage::Row& row : usage.rows) {
    status.used[row.key.key] = std::min(row.used, Quantity::Max());
    status.borrowed[row.key.key] = std::min(row.borrowed, Quantity::Max());
    status.free[row.key.key] = row.free;
  }
  const auto remember = [&](const BudgetForest::Key& key) {
    if (!IsFlavorKey(key.limit.resource) || key.measured == kExtendedResources) return;
    const Flavor* flavor = node.terms.flavors->Find(key.measured);
    status.flavors[std::string(FlavorName(key.limit.resource))] = flavor != nullptr ? flavor->resource : key.measured;
  };
  std::ranges::for_each(node.tree->keys, remember);
  std::ranges::for_each(node.namespace_limits, remember);
  for (const BudgetForest::Key& key : node.tree->keys) {
    if (!node.tree->closed) status.limited[key.limit.key] = key.limit.resource;
  }
  status.namespaces = static_cast<int64_t>(usage.namespaces);
  status.generation = usage.budget.As<Budget>()->generation;
  status.conditions = {{"ParentFound", ParentCondition(node)},
                       {"FlavorsFound", FlavorCondition(node)},
                       {"NamespacesOwned", OverlapCondition(node)}};
  BudgetCondition& ready = status.conditions["Ready"];
  for (const char* type : {"FlavorsFound", "ParentFound"}) {
    if (!status.conditions.at(type).reason.empty()) ready = status.conditions.at(type);
  }
  return status;
}

}  // namespace

bool BudgetUsage::IsOthersFlavor(const Row& row) const {
  return !parent.empty() && row.total.IsZero() && row.used.IsZero() && row.held.IsZero() &&
         IsFlavorKey(row.key.resource);
}

StatusMark MarkOf(const Budgets& budgets, const Node& node) {
  return {{budgets.reshapings(), node.usage_changes, budgets.budgets().at(node.budget.name).all.front().revision},
          node.tree->root->usage_changes};
}

BudgetUsage UsageOf(const Budgets& budgets, const Node& node) {
  // The forest keeps the version that it was made with, whose status may be an earlier one.
  BudgetUsage usage{budgets.budgets().at(node.budget.name).all.front(),
                    node.parent != nullptr ? node.parent->budget.name : "",
                    node.depth,
                    node.enforcement == Enforcement::kAudit,
                    node.namespaces_below,
                    {},
                    {}};
  for (size_t i = 0; i < node.cells.size(); ++i) {
    const Cell& cell = node.cells[i];
    Limit key = node.tree->keys[i].limit;
    const std::vector<Limit>& own = node.spec().nominal;
    if (const auto named = std::ranges::find(own, key.resource, &Limit::resource); named != own.end())
      key.key = named->key;
    key.amount = cell.nominal;
    usage.rows.push_back(
        {std::move(key), cell.total, cell.confirmed.subtree, cell.counted.subtree.Beyond(cell.confirmed.subtree),
         node.parent != nullptr ? cell.confirmed.usage.Beyond(cell.total) : Quantity(), Lent(node, i),
         node.Free(i, &Cell::confirmed), cell.confirmed.usage.Beyond(cell.ceiling.value_or(cell.confirmed.usage))});
  }
  usage.status = StatusOf(node, usage);
  return usage;
}

std::vector<BudgetUsage> TreesOf(const Budgets& budgets, const std::string& ns) {
  const BudgetForest& forest = budgets.stored();
  std::vector<const Node*> stack;
  for (auto item = forest.nodes().rbegin(); item != forest.nodes().rend(); ++item) {
    const Node& node = item->second;
    const auto here = [&](const BudgetForest::Seat& seat) { return seat.node->tree == node.tree; };
    if (node.parent == nullptr && (ns.empty() || std::ranges::any_of(forest.SeatsOf(ns), here))) stack.push_back(&node);
  }
  std::vector<BudgetUsage> usage;
  while (!stack.empty()) {
    const Node& node = *stack.back();
    stack.pop_back();
    usage.push_back(UsageOf(budgets, node));
    stack.insert(stack.end(), node.children.rbegin(), node.children.rend());
  }
  return usage;
}

std::vector<std::pair<Shortfall::Bound, Account>> BoundsOn(const Budgets& budgets, const std::string& ns) {
  using Bound = Shortfall::Bound;
  std::vector<std::pair<Bound, Account>> bounds;
  const auto add = [&](const Node& node, Bound bound, const BudgetForest::Key& key, Quantity amount, Quantity confirmed,
                       Quantity counted) {
    if (bounds.empty() || bounds.back().first != bound || bounds.back().second.quota != node.terms.quota) {
      bounds.emplace_back(bound, Account{node.terms.quota, "", {}, {}, node.enforcement}).second.flavors =
          budgets.flavors();
    }
    Account& account = bounds.back().second;
    account.limits.push_back({key.limit.key, key.limit.resource, amount});
    account.confirmed.Set(key.limit.resource, confirmed);
    account.held.Set(key.limit.resource, counted.Beyond(confirmed));
  };
  for (const BudgetForest::Seat& seat : budgets.stored().SeatsOf(ns)) {
    const Account& meter = budgets.TenantOf(ns)->meter;
    for (const BudgetForest::Key& key : seat.node->namespace_limits) {
      const Quantity used = meter.confirmed[key.measured];
      add(*seat.node, Bound::kNamespace, key, key.limit.amount, used, used + meter.held[key.measured]);
    }
    for (const Node* node = seat.node; node != nullptr; node = node->parent) {
      for (size_t i = 0; i < node->cells.size(); ++i) {
        const Cell& cell = node->cells[i];
        if (cell.ceiling)
          add(*node, node->parent != nullptr ? Bound::kBorrowing : Bound::kBudget, node->tree->keys[i], *cell.ceiling,
              cell.confirmed.usage, cell.counted.usage);
      }
    }
  }
  return bounds;
}

}  // namespace fedquota::quota
