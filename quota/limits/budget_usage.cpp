#include "quota/limits/budget_usage.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/limits/hours.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

BudgetCondition ParentCondition(const BudgetNode& node) {
  const Tree& tree = *node.tree;
  const std::string outcome =
      tree.closed ? "nothing says what it limited, so no pod is admitted" : "this tree has only its own nominal";
  if (tree.broken == Tree::Break::kNone) return {};
  const std::string& root = tree.root->terms.id.name;
  if (tree.broken == Tree::Break::kCycle)
    return {"Cycle", fmt::format("Budget {} is its own ancestor; {}", root, outcome)};
  return {"ParentMissing", fmt::format("the parent {} of Budget {} does not exist; {}",
                                       Quoted(AsBudget(*tree.root).spec().parent), root, outcome)};
}

BudgetCondition FlavorCondition(const BudgetNode& node) {
  std::set<std::string_view> missing;
  for (const auto* keys : {&std::as_const(node.tree->keys), &node.namespace_limits}) {
    for (const Tree::Key& key : *keys) {
      if (key.measured != key.limit.resource) missing.insert(FlavorName(key.limit.resource));
    }
  }
  if (missing.empty()) return {};
  return {"FlavorMissing",
          fmt::format("Flavor {} does not exist, so its key counts on all nodes", fmt::join(missing, ", "))};
}

BudgetCondition OverlapCondition(const BudgetNode& node) {
  if (node.overlaps.empty()) return {};
  const auto& [ns, older] = *node.overlaps.begin();
  return {
      "Overlap",
      fmt::format("namespace {} belongs to the older Budget {} of this tree{}", ns, older->terms.id.name,
                  node.overlaps.size() > 1 ? fmt::format(", and {} more do to others", node.overlaps.size() - 1) : "")};
}

BudgetStatus StatusOf(const BudgetNode& node, const BudgetUsage& usage) {
  BudgetStatus status;
  for (const BudgetUsage::Row& row : usage.rows) {
    status.used[row.key.key] = std::min(row.used, Quantity::Max());
    status.borrowed[row.key.key] = std::min(row.borrowed, Quantity::Max());
    status.free[row.key.key] = row.free;
  }
  for (size_t key = usage.rows.size(); key < node.tree->keys.size(); ++key)
    status.firm[usage.rows[key - usage.rows.size()].key.key] = std::min(node.UsageOf(key).used, Quantity::Max());
  const auto remember = [&](const Tree::Key& key) {
    if (!IsFlavorKey(key.limit.resource) || key.measured == kExtendedResources) return;
    const Flavor* flavor = node.terms.flavors->Find(key.measured);
    status.flavors[std::string(FlavorName(key.limit.resource))] = flavor != nullptr ? flavor->resource : key.measured;
  };
  std::ranges::for_each(node.tree->keys, remember);
  std::ranges::for_each(node.namespace_limits, remember);
  for (const Tree::Key& key : node.tree->keys) {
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
  return !parent.empty() && row.owned.IsZero() && row.used.IsZero() && row.held.IsZero() &&
         IsFlavorKey(row.key.resource);
}

BudgetUsage UsageOf(const Limits& limits, const BudgetNode& node) {
  // The forest keeps the version that it was made with, whose status may be an earlier one.
  BudgetUsage usage{limits.budgets().at(node.budget.name).all.front(),
                    node.parent != nullptr ? node.parent->terms.id.name : "",
                    node.depth,
                    node.enforcement == Enforcement::kAudit,
                    node.namespaces_below,
                    {},
                    {}};
  for (size_t i = 0; i < node.tree->named_keys().size(); ++i) {
    KeyLimit& key = usage.rows.emplace_back(node.UsageOf(i)).key;
    const std::vector<KeyLimit>& own = node.spec().nominal;
    if (const auto named = std::ranges::find(own, key.resource, &KeyLimit::resource); named != own.end())
      key.key = named->key;
  }
  usage.status = StatusOf(node, usage);
  usage.status.past = {ShownHoursOf(limits, node), limits.PastOf(node.budget.name).borrowing};
  return usage;
}

std::vector<BudgetUsage> TreesOf(const Limits& limits, const std::string& ns) {
  const std::vector<const Node*> own = limits.BudgetsOf(ns);
  const std::map<std::string, BudgetNode>& nodes = limits.stored_budgets().nodes();
  std::vector<const Node*> stack;
  for (auto item = nodes.rbegin(); item != nodes.rend(); ++item) {
    const Node& node = item->second;
    if (node.parent == nullptr && (ns.empty() || std::ranges::count(own, node.tree, &Node::tree) > 0))
      stack.push_back(&node);
  }
  std::vector<BudgetUsage> usage;
  while (!stack.empty()) {
    const Node& node = *stack.back();
    stack.pop_back();
    usage.push_back(UsageOf(limits, AsBudget(node)));
    stack.insert(stack.end(), node.children.rbegin(), node.children.rend());
  }
  return usage;
}

}  // namespace fedquota::quota
