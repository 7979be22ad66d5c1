#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "quota/queue/ticket.h"

namespace fedquota::quota {

// The queue in words, for `fedquota queue`, for the Budgets' views and for Events.

// As "cpu=2, memory=1Gi". Only requests are named, unless there is nothing else.
std::string Listed(const Amounts& amounts);
// What a workload in line has to wait for.
std::string WaitsFor(const std::vector<Shortfall>& shortfalls);
// Whether a workload waits, or is on its way into the queue or out of it.
bool IsListed(const Ledger& ledger, const Ticket& ticket);
// Whether it has a place in its line.
bool HasPlace(const Ticket& ticket);
// `place` is 0 if it has none.
Json ListingOf(const Ledger& ledger, const Ticket& ticket, int place, const Judge& judge);

}  // namespace fedquota::quota
