#pragma once

#include <vector>

#include "quota/consumer/entry.h"

namespace fedquota::quota {

// What a template, its binding, its Works and its members' pods cost together.

Charge ConfirmedCharge(const Entry& entry);
// The same without the members' pods.
Charge PaidCharge(const Entry& entry);
// That, and what it can come to by the admitted writes to the control plane, apart from promises.
Outcomes PaidOutcomes(const Entry& entry);

// Every charge that the entry can come to if its holds land, in any combination. The first is the confirmed one.
Outcomes Exposure(const Entry& entry);

// Shrinks each landed promise to what is still to come, and drops those that are kept or void.
void SettlePromises(Entry& entry);

// `before` is the version that the write replaces, or null for a create. `stuck` has the clusters whose Works Karmada
// may be unable to rewrite.
Demand WorkloadDemand(const Entry& entry, const Object* before, const Object& after,
                      const std::set<std::string>& stuck);

// The template's projected charge under the entry's stored binding.
Charge ProjectedCharge(const Entry& entry, const Workload& workload);

}  // namespace fedquota::quota
