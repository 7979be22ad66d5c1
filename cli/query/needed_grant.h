#pragma once

#include "base/json.h"
#include "quota/admission/evaluate.h"

namespace fedquota::cli {

// The Grants, one for each Budget, with which a refused write would fit. Empty if it lacks what no Grant gives.
Json GrantsFor(const quota::Limits& limits, const quota::Evaluation& evaluation, const std::string& subject);

}  // namespace fedquota::cli
