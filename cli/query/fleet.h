#pragma once

#include "base/json.h"
#include "base/result.h"
#include "cli/query/query.h"
#include "cli/query/snapshot.h"

namespace fedquota::cli {

// What `usage -A` opens with: `summary`, `fullest`, which has each quota and Budget by its fullest resource, and the
// `largest` consumers. The filters narrow the last two.
Result<Json> FleetJson(Snapshot& snapshot, const UsageOptions& options);

void PrintFleet(const Json& fleet);

// The template or other object that an entry goes by.
quota::ObjectName NameOf(const quota::Entry& entry);

}  // namespace fedquota::cli
