#pragma once

#include <string>
#include <vector>

#include "quota/limits/usage.h"

namespace fedquota::quota {

// A BudgetUsage shows a stored Budget as it stands.
struct BudgetUsage {
  using Row = KeyUsage;

  Object budget;
  std::string parent;  // empty for a root, also if that names one
  size_t depth = 1;
  bool audit = false;
  size_t namespaces = 0;  // in its subtree
  std::vector<Row> rows;
  BudgetStatus status;  // as it should be

  // Whether the row is of a Flavor that only other Budgets of the tree have and use. Most rows of a large tree are.
  bool IsOthersFlavor(const Row& row) const;
};

// Of the Budget in that place of the stored forest.
BudgetUsage UsageOf(const Limits& limits, const BudgetNode& node);
// The trees of a namespace, or all for "", each with parents before their children.
std::vector<BudgetUsage> TreesOf(const Limits& limits, const std::string& ns);
}  // namespace fedquota::quota
