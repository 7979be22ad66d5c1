#pragma once

#include "quota/model/object.h"

namespace fedquota::quota {

// An elastic workload grows and shrinks on its member, with no write to the control plane: it has an autoscaler, or a
// schedule. It is read at its maximum.

// Prices an elastic template or Work at its minimum, or at its maximum again. Any other object stays as it is.
void PriceAtMinimum(Object& object, bool minimum);

// The same where a limit's `mode` decides, but only on the `guarded` members. Null stands for all. A binding is told
// which of its clusters are left at the maximum.
void PriceByMode(Object& object, PodMode mode, const Guarded* guarded);

// For a Work: one copy at its minimum, if the workload is elastic.
std::optional<Charge> LeastCostOfOne(const Workload& workload);

}  // namespace fedquota::quota
