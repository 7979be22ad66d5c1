#pragma once

#include <vector>

#include "base/time.h"
#include "quota/model/script.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

// Runs GetComponents, or else GetReplicas, on `object`. The clock only bounds the time it may take.
Result<std::vector<PodSet>> RunScript(const Script& script, const Json& object, const Clock& clock);

}  // namespace fedquota::quota
