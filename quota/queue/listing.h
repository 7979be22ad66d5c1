#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "quota/queue/ticket.h"

namespace fedquota::quota {

// The queue in words, for `fedquota queue`, for the Budgets' views and for Events.

// How many a view lists of its team's line, and of the namespace's own part of that. The rest of that part has only its
// places.
inline constexpr size_t kMaxListed = 100;

// As "cpu=2, memory=1Gi". Only requests are named, unless there is nothing else.
std::string Listed(const Amounts& amounts);
// What a workload in line has to wait for.
std::string WaitsFor(const std::vector<Shortfall>& shortfalls);
// Whether a workload waits, or is on its way into the queue or out of it.
bool IsListed(const Ledger& ledger, const Ticket& ticket);
// Whether it has a place in its line.
bool HasPlace(const Ticket& ticket);
// `place` is 0 if it has none. `latest_start` is what a Timetable says of its room.
Json ListingOf(const Ledger& ledger, const Ticket& ticket, int place, const Judge& judge,
               std::optional<int64_t> latest_start);

}  // namespace fedquota::quota
