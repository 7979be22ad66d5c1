#pragma once

#include <vector>

#include "cli/simulate/jobs.h"
#include "cli/simulate/outcome.h"

namespace fedquota::cli {

// Runs jobs through the real ledger, queue and timesheet, on a simulated clock. It plays Karmada and the members, which
// take no time and always have nodes. Each Budget that has jobs gets one namespace, of its own name.
//
// `limits` are Budgets, Flavors and Grants, and there must be a job.
Outcomes Rehearse(std::vector<quota::Object> limits, const std::vector<PastJob>& jobs, Duration patience);

}  // namespace fedquota::cli
