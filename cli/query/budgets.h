#pragma once

#include <string>

#include "cli/query/snapshot.h"

namespace fedquota::cli {

// The Budgets in the report of `usage`: the trees of a namespace, or all for "", with parents first.
// A table leaves out the Flavors that a Budget neither has nor uses.
Json BudgetsJson(const quota::Limits& limits, const std::string& ns, bool for_table);
void PrintBudgets(const Json& budgets);

}  // namespace fedquota::cli
