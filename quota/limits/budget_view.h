#pragma once

#include "base/json.h"
#include "quota/limits/budget_usage.h"

namespace fedquota::quota {

// In a stand-in, beside its spec: the amounts of BudgetSpec::firm_nominal.
inline constexpr const char* kFirmNominalField = "notPreemptibleLimit";

// A Budget's figures, as `usage -o json` has them.
Json FiguresOf(const BudgetUsage& usage);

// All that its namespaces may know of a Budget: the fields of a BudgetView, but for its queue. These name no other
// Budget and no namespace.
//
// The view's stand-ins are the Flavors that the Budget limits, and a Budget without a tree that admits as much as the
// real one does. That stand-in's nominal is the most that the real Budget could ever take, and its usage is the part of
// that nominal which is not free.
Json ViewOf(const Limits& limits, const BudgetNode& node);

}  // namespace fedquota::quota
