#pragma once

#include "cli/query/snapshot.h"

namespace fedquota::cli {

// The workloads that wait, or have been released and are not placed yet, in the order in which they would go now.
Json QueueJson(Snapshot& snapshot);
std::map<std::string, int> WaitingByNamespace(const WhatIf& ledger);

}  // namespace fedquota::cli
