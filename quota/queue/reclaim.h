#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "quota/queue/lines.h"
#include "quota/queue/steering.h"

namespace fedquota::quota {

// Whether room may be taken back for a workload: it lacks nothing but room of its own tree, and each key that it lacks
// is owed to its Budget or to one above. That Budget then borrows none of the key, so nobody can take the room in turn.
bool IsOwed(const Ledger& ledger, const Ticket& waiting, const Prospect& prospect);

// What has to go for a workload to fit.
struct Reclaiming {
  std::vector<EntryKey> promises;  // entries of borrowers whose room is only promised
  std::vector<EntryKey> victims;
};

struct VictimRules {
  std::function<bool(const QueuedWorkload&)> leaves;  // its room is on its way back already
  std::function<bool(const QueuedWorkload&)> spared;
};

// The fewest preemptible workloads whose room lets it fit beside confirmed usage. They are from Budgets that borrow
// what it lacks, the lowest priority first and then the last to be placed. Nothing if even all of those would not
// suffice.
std::optional<Reclaiming> ChooseVictims(const Ledger& ledger, const Lines& lines, const Ticket& waiting,
                                        const Prospect& prospect, const VictimRules& rules);

// Whether a hold is room that was given to a template or to a waiting workload, and that Karmada has yet to use.
bool IsUnusedRoom(const Hold& hold);

}  // namespace fedquota::quota
