#pragma once

#include <string>

#include "quota/queue/ticket.h"

namespace fedquota::quota {

// Who goes next. These are pure functions of the ledger.

// Whether a new workload of the namespace waits for room instead of being refused.
bool Queues(const Ledger& ledger, const std::string& ns);
// The same for one workload. One that is stopped waits anywhere, one that was taken back wherever that can happen, and
// a direct one that is parked wherever its pods are enforced.
bool Queues(const Ledger& ledger, const Ticket& ticket);
// Whether a Budget makes all work of the namespace preemptible, and room or hours can be taken back there.
bool AllPreemptible(const Ledger& ledger, const std::string& ns);
// The shortest start timeout and run-time limit and the longest least run time of a namespace's limits, with the
// defaults filled in.
Timing TimingOf(const Ledger& ledger, const std::string& ns);

// The Budget whose line a namespace's workloads are in. If it is null, the namespace has a line to itself.
const Node* LineOf(const Ledger& ledger, const std::string& ns);
// The name of that line.
std::string LineNameOf(const Ledger& ledger, const std::string& ns);
// Names all that compete for the same room: a tree of Budgets, or a namespace.
std::string CohortOf(const Ledger& ledger, const std::string& ns);
// A charge of a workload as Budgets count it.
Amounts MeasureOf(const Ledger& ledger, const Ticket& ticket, const Charge& charge);
// What a workload needs beyond what it has.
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

}  // namespace fedquota::quota
