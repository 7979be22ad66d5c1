#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "quota/admission/evaluate.h"
#include "quota/karmada/forecast/outlook.h"
#include "quota/karmada/pairings.h"
#include "quota/karmada/pricing.h"

namespace fedquota::quota {

inline constexpr int64_t kMicrosInSecond = 1'000'000;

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
  kWaiting,   // the workload has no room for its first placement, or for more replicas
  kReleased,  // the workload has room, and the scheduler has yet to place it
  kLeaving,   // the workload has been taken off its clusters, and its pods have yet to go
  kPlaced,
  kHeldBack,  // the workload or its binding is suspended by somebody else, or it has no pods
};

// The clusters that a binding is kept off, and why.
struct Exclusions {
  ClusterNames clusters{};
  std::string reason{};
};

// A way to place a waiting workload.
struct Attempt {
  std::vector<Target> targets{};  // a cluster with no name is one that is not known yet
  Exclusions exclusions{};
  bool returns = false;  // the queue writes the targets itself, since the workload's claims are there
};

// What an entry is to the queue. All of it follows from the entry and the limits.
struct Ticket {
  Rank rank;
  Stage stage = Stage::kWaiting;
  Object binding;           // or the direct workload that stands for one
  std::string api_version;  // of its template
  std::string line;
  int64_t since = 0;  // when it began to wait, in seconds since 1970
  Preemptibility preemptibility = Preemptibility::kByBudget;
  bool taken_back = false;
  bool suspended = false;  // by its template, and not by the queue
  Charge has;              // its confirmed charge, without what taking it back would not free

  std::optional<TimedRun> run{};
  // In seconds. Only a limit that something will keep the workload to counts.
  std::optional<int64_t> run_limit{};
  // These are of a workload that runs. It may wait for more replicas meanwhile.
  bool runs = false;
  bool preemptible = false;
  bool awaits_start = false;
  int64_t shipped = 0;  // when its newest Work was made

  // These are of a workload that waits.
  Attempt expected;
  Charge need;                // what it will cost in all if it is placed as expected
  Amounts surcharge;          // the part of that which is not its template's
  std::string shape;          // two of one namespace with the same shape both fit or both do not
  std::vector<Target> tried;  // the placement that was last refused, if any
  bool nowhere = false;       // the Clusters show that none fits
  bool quoted = true;         // the surcharge includes what the present overrides add

  const Binding& spec() const { return *binding.binding(); }
  const Direct* direct() const { return binding.direct(); }
  Parking parking() const { return spec().parking.value_or(Parking()); }
  // When the workload would have ended, if it got its room now.
  std::optional<int64_t> EndAt(int64_t now) const {
    return run_limit ? std::optional((runs && run->started > 0 ? run->started : now) + *run_limit) : std::nullopt;
  }
  const std::string& ns() const { return rank.key.ns; }
  bool waits() const { return stage == Stage::kWaiting || stage == Stage::kReleased; }
};

// What the leader knows of a binding that the binding does not show yet.
struct Hearsay {
  std::optional<std::vector<Target>> refused{};  // a placement
  bool doubts_forecast = false;                  // no placement that is refused or foreseen can ever fit
};

// Nothing unless the entry has a binding.
std::optional<Ticket> TicketOf(const Ledger& ledger, const EntryKey& key, const Entry& entry,
                               const Hearsay& hearsay = {});
// The binding as the scheduler would write it for these targets.
Binding BindingFor(const Pairing& pairing, const std::vector<Target>& targets);
// What that costs, with a surcharge.
Charge NeedFor(const Pairing& pairing, const Binding& placed, const Amounts& surcharge);
// The digests that a surcharge of the entry is made for now.
Surcharge BasisOfSurcharge(const Ledger& ledger, const EntryKey& key, const Pairing& pairing);

const std::vector<PodSet>& SetsOf(const Pairing& pairing);
bool HasPods(const std::vector<PodSet>& sets);
// By its template if the entry has that.
bool HasPods(const Entry& entry, const Binding& binding);
// The highest of its pods. A pod that names no class has the priority of its policy, if that has one.
int64_t PriorityOf(const Catalog& catalog, const std::vector<PodSet>& sets, const Binding* binding);
// Whether room is held for more than the entry has placed, or such a placement is admitted already.
bool HasRoom(const Entry& entry);
// Whether nothing of the entry runs, or has been admitted to.
bool RunsNothing(const Entry& entry);
// Whether it is a write to a template that ships nothing until the scheduler has placed more.
bool CanWait(const Evaluation& evaluation);
// Whether it is also denied only by limits that have a queue, and could fit them.
bool WouldWait(const Evaluation& evaluation);
// The shortfalls that deny.
std::vector<Shortfall> Denying(const Evaluation& evaluation);

}  // namespace fedquota::quota
