#pragma once

#include "base/json.h"
#include "cli/query/snapshot.h"

namespace fedquota::cli {

// For each cluster on which an entry has paid for pods or runs any: the two side by side, and what is not paid for.
Json PaidAndRunningJson(const quota::Entry& entry);

// For each namespace that counts pods: the same over all its entries, and the largest `top` of the objects whose pods
// belong to no propagated workload. It is empty unless the pods have been read.
Json MemberPodsJson(Snapshot& snapshot, size_t top);

void PrintPaidAndRunning(const Json& clusters);
// Prints an item of MemberPodsJson.
void PrintMemberPods(const Json& item);

}  // namespace fedquota::cli
