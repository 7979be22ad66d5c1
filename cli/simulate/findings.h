#pragma once

#include "base/json.h"
#include "cli/simulate/outcome.h"

namespace fedquota::cli {

// The outcomes of a rehearsal, in all and by Budget. `dated` is whether its times are since 1970.
Json FindingsJson(const Outcomes& outcomes, bool dated);
// These two take that, with its warnings.
void PrintFindings(const Json& report);
std::string FindingsPage(const Json& report, const Outcomes& outcomes, bool dated);

}  // namespace fedquota::cli
