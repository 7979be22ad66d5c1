#pragma once

#include <array>
#include <functional>
#include <memory>

#include "base/calendar.h"
#include "quota/consumer/entry.h"

namespace fedquota::quota {

// What some pods have used, and when. `to` is 0 while they still do.
struct PastRun {
  std::string ns;
  Charge use;
  TimeSpan time;
};

// How long an entry's pods may run, and since when they do. That is 0 if they have yet to be placed.
struct TimedRun {
  RunTime time;
  int64_t started = 0;
};

// How one kind of entry is priced. The ledger keeps entries, holds and totals, and asks an entry's consumer for all
// that depends on what the entry's objects mean.
class Consumer {
 public:
  virtual ~Consumer() = default;

  // What the entry's stored objects cost.
  virtual Charge Confirmed(const Entry& entry) const = 0;
  // Every charge that the entry can come to if its holds land, in any combination. The first is the confirmed one.
  virtual Outcomes Exposed(const Entry& entry) const = 0;
  // What a write asks. `before` is the version that it replaces, or null for a create.
  virtual Demand Demanded(const Entry& entry, const Object* before, const Object& after) const = 0;
  // The part of the confirmed charge that is members' pods which the entry has not paid for.
  virtual Charge Unpaid(const Entry& /*entry*/) const { return {}; }
  // The least preemptible that the entry is with its holds, and with `write` unless that is null.
  virtual Preemptibility PreemptibilityOf(const Entry& /*entry*/, const Object* /*write*/) const {
    return Preemptibility::kNever;
  }
  // Sets what an entry records beside its charge, after a change at that time in seconds since 1970.
  virtual void Classify(const Entry& /*before*/, Entry& after, int64_t /*seconds*/) const {
    after.preemptibility = Preemptibility::kNever;
  }
  // The longest run time of the entry with its holds, and with `write` unless that is null. Nothing if it can have
  // none.
  virtual std::optional<TimedRun> RunOf(const Entry& /*entry*/, const Object* /*write*/) const { return std::nullopt; }
  // What the entry's objects show of its pods' last run, by its charge. The namespace is left empty.
  virtual std::optional<PastRun> LastRunOf(const Entry& /*entry*/) const { return std::nullopt; }
  virtual bool ConcernsQueue(const Entry& /*entry*/) const { return false; }

  // Adds to a new version of an object what only the stored one knows.
  virtual void Complete(Object& /*object*/, const Entry& /*entry*/) const {}
  // Brings the transition up to date after one stored object has changed.
  virtual void FollowChange(const Entry& /*before*/, Entry& /*after*/) const {}
  // Shrinks each landed promise to what is still to come, and drops those that are kept or void.
  virtual void SettlePromises(Entry& entry) const { std::erase_if(entry.holds, std::mem_fn(&Hold::landed)); }
  // A stored object that is about to go or shrink, with no review to announce that. Null if there is none.
  virtual const Object* Leaving(const Entry& /*before*/, const Entry& /*after*/) const { return nullptr; }

  // A consumer may remember what it hears here, but stores none of it. Observe shows each entry that is no workload's.
  virtual void Observe(const Object& /*object*/, const Entry& /*entry*/) {}
  virtual void NoteAdmitted(const Object& /*write*/) {}
  // A step that the entry was counting on will not be taken. Returns whether that has changed the entry.
  virtual bool NoteRefused(const Object& /*write*/, bool /*for_room*/, Entry& /*entry*/, Instant /*now*/) {
    return false;
  }
  // The entry's lags have lasted for a write window.
  virtual void NoteOverdue(const EntryKey& /*key*/, Entry& /*entry*/, Instant /*now*/) {}
  virtual void Expire(Instant /*now*/) {}
};

// What an entry can come to, as the limits get it.
Outcomes ClassedExposure(const Consumer& consumer, const Entry& entry);

struct Consumers {
  std::unique_ptr<Consumer> of_workloads;
  std::unique_ptr<Consumer> of_direct;
  std::unique_ptr<Consumer> of_others;

  Consumer& Of(const EntryKey& key) const {
    if (!key.workload) return *of_others;
    return key.direct() ? *of_direct : *of_workloads;
  }
  std::array<Consumer*, 3> All() const { return {of_workloads.get(), of_direct.get(), of_others.get()}; }
};

// A hold can outlive its object, if its review came late or a successor inherited it. Its room may have been given away
// by then. So while every hold counts, only those of a stored object, or of the one being written, grant anything.
Demand WithSureGrants(const Entry& entry, const Object& after, const std::function<Demand(const Entry&)>& judge);

}  // namespace fedquota::quota
