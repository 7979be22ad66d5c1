#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "quota/admission/evaluate.h"
#include "quota/karmada/pairings.h"
#include "quota/karmada/pricing.h"

namespace fedquota::quota {

// Evaluates a write against the ledger as it stands.
using Judge = std::function<Evaluation(Write)>;

// A place in line: by priority, and then by age. One that room is being taken back for goes before all, or that would
// go to others.
struct Rank {
  int64_t priority = 0;
  int64_t created = 0;  // of its template, in seconds
  int64_t arrived = 0;  // within that second
  EntryKey key;
  bool reclaims = false;

  bool operator<(const Rank& other) const;
  bool operator==(const Rank&) const = default;
};

enum class Stage {
  kWaiting,   // the workload has no cluster and no room
  kReleased,  // the workload has room, and the scheduler has yet to place it
  kLeaving,   // the workload has no cluster any more, and its Works have yet to go
  kPlaced,
  kHeldBack,  // somebody else has suspended the workload, or it has no pods
};

// What an entry of the queue's index is to the queue. All of it follows from the entry.
struct Ticket {
  Rank rank;
  Stage stage = Stage::kWaiting;
  Object binding;
  int64_t since = 0;          // when it began to wait, in seconds since 1970
  Charge need;                // what it is expected to cost, or does cost once it is placed
  std::string shape;          // two of one namespace with the same shape both fit or both do not
  std::vector<Target> tried;  // the placement that was last refused, if any
  bool preemptible = false;
  std::string api_version;  // of its template

  const Binding& spec() const { return *binding.As<Binding>(); }
  const std::string& ns() const { return rank.key.ns; }
  bool taken_back() const { return spec().parking && spec().parking->taken_back > 0; }
};

// Nothing unless the entry concerns the queue. `tried` replaces the refused placement that the binding shows.
std::optional<Ticket> TicketOf(const Ledger& ledger, const EntryKey& key, const Entry& entry,
                               const std::optional<std::vector<Target>>& tried = std::nullopt);
// What the ledger would say to the scheduler's placement of a waiting workload, and to the devices that it will claim.
Evaluation TryPlacing(const Ledger& ledger, const Ticket& ticket, const Judge& judge);

bool HasPods(const std::vector<PodSet>& sets);
// By its template if the entry has that.
bool HasPods(const Entry& entry, const Binding& binding);
int64_t PriorityOf(const Catalog& catalog, const std::vector<PodSet>& sets);
// Whether room is held for the entry's first placement, or that is admitted already.
bool HasRoom(const Entry& entry);
// Whether nothing of the entry runs, or has been admitted to.
bool RunsNothing(const Entry& entry);
// Whether it is a template that is denied only by accounts that have a queue, and that could fit them.
bool WouldWait(const Evaluation& evaluation);
// The shortfalls that deny, and whether any of them could never be made up.
std::vector<Shortfall> Denying(const Evaluation& evaluation);
bool Hopeless(const std::vector<Shortfall>& shortfalls);

}  // namespace fedquota::quota
