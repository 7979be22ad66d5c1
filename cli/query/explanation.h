#pragma once

#include "base/json.h"

namespace fedquota::cli {

// Prints the report of `explain` for people.
void PrintExplanation(const Json& report);

}  // namespace fedquota::cli
