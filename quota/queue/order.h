#pragma once

#include <string>
#include <vector>

#include "quota/queue/ticket.h"

namespace fedquota::quota {

// Who goes next. These are pure functions of the ledger.

// Whether a new workload of the namespace waits for room instead of being refused.
bool Queues(const Ledger& ledger, const std::string& ns);
// Whether room may be taken back in a tree that the namespace is in.
bool Preempts(const Ledger& ledger, const std::string& ns);
// Queues, for one workload. A workload that was taken back waits wherever that can happen.
bool Queues(const Ledger& ledger, const Ticket& ticket);
// The Budget whose line a namespace's workloads are in. If it is null, the namespace has a line to itself.
const Node* LineOf(const Ledger& ledger, const std::string& ns);
// Names all that compete for the same room: a tree of Budgets, or a namespace.
std::string CohortOf(const Ledger& ledger, const std::string& ns);

// What a workload needs, as Budgets count it.
Amounts NeedOf(const Ledger& ledger, const Ticket& ticket);

// A waiting workload, as the order sees it.
struct Contender {
  Rank rank;
  const Node* line = nullptr;
  bool fits_nominal = false;  // the workload's Budget would borrow nothing that the workload uses
};

Contender ContenderOf(const Ledger& ledger, const Ticket& ticket);
// In one line, by rank. Between lines, first work that room is taken back for, then work that fits its own nominal, and
// then the branch of the tree that has borrowed the least for its weight.
bool GoesBefore(const Contender& a, const Contender& b);

// Room that later workloads must leave for one that has waited long, or for which room is being taken back.
struct SavedRoom {
  EntryKey key;
  std::vector<Shortfall> shortfalls;
  bool reclaimed = false;  // then no victim may have it back
};

bool Blocks(const Ledger& ledger, const SavedRoom& saved, const Ticket& ticket);

}  // namespace fedquota::quota
