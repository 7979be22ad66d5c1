#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "quota/queue/lines.h"

namespace fedquota::quota {

// Whether room may be taken back for a workload: its Budget asks for that, it fits that Budget's own nominal, and
// nothing but what others have borrowed is in its way. Since it then borrows nothing, nobody can take it in turn.
bool MayReclaim(const Ledger& ledger, const Ticket& waiting, const std::vector<Shortfall>& shortfalls);

// The fewest preemptible workloads whose room, with that of those that are leaving, lets it fit. They are from Budgets
// that borrow what it lacks, the lowest priority first and then the newest. Nothing if even all of those would not
// suffice.
std::optional<std::vector<const Ticket*>> ChooseVictims(const Ledger& ledger, const Lines& lines, const Ticket& waiting,
                                                        const std::function<bool(const QueuedWorkload&)>& leaves);

}  // namespace fedquota::quota
