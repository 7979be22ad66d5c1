#pragma once

#include <set>

#include "base/json.h"
#include "quota/limits/usage.h"

namespace fedquota::cli {

// For each limit in the namespaces: what is used before, and what is needed after.
Json TotalsJson(const std::set<std::string>& namespaces, const std::vector<quota::QuotaUsage>& before,
                const std::vector<quota::QuotaUsage>& after);

// Prints the report of `check` for people.
void PrintCheck(const Json& report);

}  // namespace fedquota::cli
