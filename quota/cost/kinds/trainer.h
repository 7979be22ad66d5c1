#pragma once

#include "quota/model/field.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

Runtime ReadRuntime(const Field& runtime);

// The claims that a JobSet's spec, or a runtime's template of one, makes once.
void AddJobSetVolumes(const Field& spec, Workload& workload);

}  // namespace fedquota::quota
