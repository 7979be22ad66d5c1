#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quota/limits/limits.h"

namespace fedquota::quota {

// What is to be said of a write to an object that sets limits, beside those that are stored or admitted.
struct Edit {
  std::optional<Problem> problem;
  std::vector<std::string> warnings;
  bool needs_usage = false;  // the write can be judged only while usage is known
  bool matters = true;       // the write can change what limits a namespace, so it needs a hold
  bool may_free = true;      // room may appear when the watch shows the write
};

// `old` is null for a create. Without members, no pods can be counted.
Edit ReviewEdit(const Limits& limits, const Object& object, const Object* old, bool has_members);

// A problem if the Budget is its own ancestor.
std::optional<Problem> CheckAncestors(const Limits& limits, const Object& budget);

// The Budgets that a write moves a namespace into or out of, and on which its author therefore needs the verb `assign`.
// A Budget that selects a namespace with no labels asks for nothing.
std::vector<std::string> BudgetsToAssign(const Limits& limits, const Object& ns, const Object* old);

}  // namespace fedquota::quota
