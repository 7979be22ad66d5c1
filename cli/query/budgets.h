#pragma once

#include <string>

#include "cli/query/snapshot.h"

namespace fedquota::cli {

// The Budgets in the report of `usage`: the trees of a namespace, or all for "", with parents first.
Json BudgetsJson(const quota::Budgets& budgets, const std::string& ns);
void PrintBudgets(const Json& budgets);

}  // namespace fedquota::cli
