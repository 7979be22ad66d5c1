#include "quota/queue/rivals.h"

#include <algorithm>
#include <utility>

namespace fedquota::quota {

std::vector<std::string> SharedTreesOf(const Limits& limits, const std::string& ns) {
  std::vector<std::string> roots;
  for (const Node* node : limits.BudgetsOf(ns)) {
    if (node->tree->Denies()) roots.push_back(node->tree->root->terms.id.name);
  }
  return roots;
}

void Rivals::Follow(const Limits& limits, Lines& lines) {
  std::set<std::string> switched = lines.TakeSwitched();
  if (!shapes_.Take().empty()) {
    by_root_.clear();
    switched = lines.waiting();
  }
  for (const std::string& ns : switched) {
    for (const std::string& root : SharedTreesOf(limits, ns)) {
      if (lines.waiting().contains(ns)) {
        by_root_[root].insert(ns);
      } else {
        by_root_[root].erase(ns);
      }
    }
  }
}

bool Rivals::AnyOf(const Limits& limits, const std::string& ns) const {
  return std::ranges::any_of(SharedTreesOf(limits, ns), [&](const std::string& root) {
    const auto waiting = by_root_.find(root);
    return waiting != by_root_.end() && waiting->second.size() > waiting->second.count(ns);
  });
}

}  // namespace fedquota::quota
