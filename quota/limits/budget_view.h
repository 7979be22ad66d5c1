#pragma once

#include "base/json.h"
#include "quota/limits/budget_usage.h"

namespace fedquota::quota {

// A Budget's figures, as `usage -o json` has them.
Json FiguresOf(const BudgetUsage& usage);

// All that its namespaces may know of a Budget: the fields of a BudgetView. It names no other Budget and no namespace.
//
// Its stand-ins are the Flavors that it limits, and one Budget without a tree that admits as much as the real one does.
// That one's nominal is the most that the real one could ever take, and its usage is all of that which is not free.
Json ViewOf(const Limits& limits, const BudgetNode& node);

}  // namespace fedquota::quota
