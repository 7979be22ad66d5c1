#pragma once

#include <string>
#include <vector>

#include "quota/ledger/usage.h"

namespace fedquota::quota {

// One stored Budget as it stands.
struct BudgetUsage {
  struct Row {
    Limit key;          // its amount is the Budget's nominal
    Quantity total;     // with what its children lend
    Quantity used;      // by its subtree, confirmed
    Quantity held;      // beside that
    Quantity borrowed;  // beyond its total
    Quantity lent;      // its part, in proportion to idle room, of what others use beyond their own
    Quantity free;
    Quantity over;  // beyond its total and what it may borrow
  };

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

// Tells cheaply whether a Budget's status may have changed: equal marks mean an equal status, and equal `own` parts
// mean one that differs at most in `free`.
struct StatusMark {
  struct Own {
    uint64_t reshapings = 0;
    uint64_t usage_changes = 0;
    Revision revision;
    int64_t waiting = 0;

    bool operator==(const Own&) const = default;
  };

  Own own;
  uint64_t tree_usage_changes = 0;

  bool operator==(const StatusMark&) const = default;
};

// It leaves `waiting` to the caller, who knows the queue.
StatusMark MarkOf(const Budgets& budgets, const BudgetForest::Node& node);
// Of the Budget in that place of the stored forest.
BudgetUsage UsageOf(const Budgets& budgets, const BudgetForest::Node& node);
// The trees of a namespace, or all for "", each with parents before their children.
std::vector<BudgetUsage> TreesOf(const Budgets& budgets, const std::string& ns);
// Each bound on a namespace, as an account that has the bound as its limit.
std::vector<std::pair<Shortfall::Bound, Account>> BoundsOn(const Budgets& budgets, const std::string& ns);

}  // namespace fedquota::quota
