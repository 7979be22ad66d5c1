#pragma once

#include <vector>

#include "quota/model/field.h"
#include "quota/model/workload.h"

// Holds what was read of a workload or a binding to the limits that span the whole object. Each records its problems
// at `where`, and changes nothing within the limits.

namespace fedquota::quota {

// Sets past those that are kept are added up by scope, so they cost the same. Resource names and claim templates past
// those that are kept are left out, and so is the priority class of a set.
void NarrowSets(const Field& where, std::vector<PodSet>& sets);

// Clusters past the limit lose their names, and still count as copies. Past those that are kept they become one
// target, so that the sum of replicas stays.
void NarrowClusters(const Field& where, Binding& binding);

}  // namespace fedquota::quota
