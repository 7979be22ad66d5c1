#pragma once

#include <functional>
#include <memory>

#include "quota/consumer/entry.h"

namespace fedquota::quota {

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
  // Sets `preemptibility` and `has_run` of an entry that has changed.
  virtual void Classify(const Entry& /*before*/, Entry& after) const { after.preemptibility = Preemptibility::kNever; }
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
  std::unique_ptr<Consumer> of_others;

  Consumer& Of(const EntryKey& key) const { return key.workload ? *of_workloads : *of_others; }
};

// A hold can outlive its object, if its review came late or a successor inherited it. Its room may have been given away
// by then. So while every hold counts, only those of a stored object, or of the one being written, grant anything.
Demand WithSureGrants(const Entry& entry, const Object& after, const std::function<Demand(const Entry&)>& judge);

}  // namespace fedquota::quota
