#include "quota/queue/rivals.h"

#include <algorithm>
#include <utility>

namespace fedquota::quota {

std::vector<std::string> SharedTreesOf(const Budgets& budgets, const std::string& ns) {
  std::vector<std::string> roots;
  for (const BudgetForest::Node* node : budgets.NodesOf(ns)) {
    if (node->tree->Limits()) roots.push_back(node->tree->root->budget.name);
  }
  return roots;
}

void Rivals::Follow(const Budgets& budgets, Lines& lines) {
  std::set<std::string> switched = lines.TakeSwitched();
  if (std::exchange(reshapings_, budgets.reshapings()) != budgets.reshapings()) {
    by_root_.clear();
    switched = lines.waiting();
  }
  for (const std::string& ns : switched) {
    for (const std::string& root : SharedTreesOf(budgets, ns)) {
      if (lines.waiting().contains(ns)) {
        by_root_[root].insert(ns);
      } else {
        by_root_[root].erase(ns);
      }
    }
  }
}

bool Rivals::AnyOf(const Budgets& budgets, const std::string& ns) const {
  return std::ranges::any_of(SharedTreesOf(budgets, ns), [&](const std::string& root) {
    const auto waiting = by_root_.find(root);
    return waiting != by_root_.end() && waiting->second.size() > waiting->second.count(ns);
  });
}

}  // namespace fedquota::quota
