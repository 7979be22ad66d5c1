#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "quota/admission/evaluate.h"

namespace fedquota::quota {

// Judges a write together with what it does to the workloads that refer to the written object. `judge` evaluates each
// of those, and `own` the write itself. The ledger is left as it was.
Evaluation EvaluateWithReferrers(Ledger& ledger, Write write, const std::function<Evaluation(Write)>& judge,
                                 const std::function<Evaluation(Write)>& own, Instant now);

}  // namespace fedquota::quota
