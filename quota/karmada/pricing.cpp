#include "quota/karmada/pricing.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "quota/consumer/consumer.h"
#include "quota/karmada/pods.h"
#include "quota/karmada/take_back.h"
#include "quota/karmada/works.h"

namespace fedquota::quota {
namespace {

using Clusters = std::set<std::string>;

constexpr const char* kStartsMoreAdvice =
    "the member would add pods of the earlier version, or keeps a count of its own; let the rollout finish at the old "
    "count first";
constexpr const char* kOverlapAdvice =
    "it still has pods that are to be removed, moved or replaced; this Work follows once they are gone";

void AddPromises(const Entry& entry, Outcomes& outcomes) {
  for (const Hold& hold : entry.holds) {
    if (!hold.promise.empty()) outcomes.push_back(hold.promise);
  }
}

// Adds an outcome, by the given measure, for every pairing of a binding and a template.
void AddWorkloadOutcomes(const Entry& entry, Charge (Placement::*measure)() const, Outcomes& outcomes) {
  const std::vector<Shipment> shipments = AllShipments(entry);
  for (const Pairing& pairing : AllPairings(entry)) {
    if (pairing.binding != nullptr || !shipments.empty()) outcomes.push_back((pairing.With(shipments).*measure)());
  }
}

// Replicas do not move between the copies of a Duplicated workload. So while its Works lag, each counts as it is.
bool CopiesLag(const Entry& entry) {
  if (entry.transition.lags.empty()) return false;
  const auto* binding = entry.StoredContent<Binding>();
  return binding != nullptr && !binding->divided;
}

Charge CopiesAsShipped(const Entry& entry, Shipments shipments) {
  return AsShipped(StoredPairing(entry).With({}).StoredPlan(), shipments);
}

// Adds what one pairing asks for, and the resources that grow in it.
void Judge(const Placement& before, const Placement& after, bool of_template, Demand& demand, ResourceNames& growing) {
  const Charge stored_before = before.Stored();
  const Charge stored = after.Stored();
  Charge settled_before = before.Settled();
  const Charge settled = after.Settled();
  ResourceNames grows;
  AddGrowing(stored_before, stored, grows);
  AddGrowing(AcrossClusters(settled_before), AcrossClusters(settled), grows);
  demand.shrinks |= !stored.Covers(stored_before);
  if (of_template) {
    const Charge projected_before = AcrossClusters(before.Projected());
    const Charge projected = AcrossClusters(after.Projected());
    AddGrowing(projected_before, projected, grows);
    demand.shrinks |= !projected.Covers(projected_before);
  }
  demand.wanted.push_back(Only(of_template ? after.Projected() : settled, grows));

  // Karmada resizes in two writes, so an edit to fewer, larger replicas is judged by where it is going.
  const bool resizing =
      after.WantedReplicas() < before.WantedReplicas() && after.PlacedReplicas() <= before.PlacedReplicas();
  if (!resizing) {
    ResourceNames rises;
    AddGrowing(AcrossClusters(stored_before), AcrossClusters(stored), rises);
    demand.wanted.push_back(Only(stored, rises));
  }
  demand.granted.push_back(std::move(settled_before));
  growing.merge(grows);
}

// A template that replaces a deleted one of its name meets that one's binding. Karmada waits for it to go and makes
// another, so it keeps no promise. Nor does it grant anything: if the old template had finished, its room is taken.
bool MeetsNamesakesBinding(const Entry& entry, const Object& object) {
  const auto* binding = entry.StoredContent<Binding>();
  const auto* workload = object.As<Workload>();
  return binding != nullptr && workload != nullptr && binding->bound == workload->self && !binding->bound_uid.empty() &&
         binding->bound_uid != object.uid;
}

// The Works that a template will meet. A namesake's are none of its own.
std::vector<Shipment> ShipmentsFor(const Entry& entry, const Object& object) {
  return MeetsNamesakesBinding(entry, object) ? std::vector<Shipment>() : AllShipments(entry);
}

void JudgeTemplate(const Entry& entry, const Workload* before, const Object& write, Demand& demand) {
  const Workload& after = *write.As<Workload>();
  const std::vector<Shipment> shipments = ShipmentsFor(entry, write);
  // An edit that makes an ended workload run again outdates what its Works say.
  const bool reruns = before != nullptr && before->finished && !after.finished;
  ResourceNames growing;
  Charge projected;
  for (const Binding* binding : BindingsFor(entry, after)) {
    const Placement placement(&after, binding, reruns ? Shipments() : shipments);
    Judge(Placement(before, binding, shipments), placement, true, demand, growing);
    projected.Raise(AcrossClusters(placement.Projected()));
  }
  // What grows is checked, so all of it is promised. Of the rest, only what the entry has already: an edit from
  // 2 x 4 to 8 x 1 keeps its 8 while just two replicas are placed.
  Charge granted;
  for (const Charge& charge : demand.granted) granted.Raise(AcrossClusters(charge));
  demand.promise = projected;
  demand.promise.Lower(granted);
  demand.promise.Raise(Only(projected, growing));
}

// Karmada deletes the old cluster's Work before it makes the new one. What overrides added there is kept meanwhile, or
// another workload could take it and leave this one with no copy at all.
void PromiseOverrides(const Placement& before, const Placement& after, Shipments shipments, Demand& demand) {
  const Plan was = before.StoredPlan();
  const Plan now = after.StoredPlan();
  const auto departs = [&](const Shipment& shipment) {
    return FateOf(shipment, was) == Fate::kStays && FateOf(shipment, now) == Fate::kDeparts;
  };
  const Charge counted = AcrossClusters(before.Settled());
  if (std::ranges::none_of(shipments, departs) || AcrossClusters(before.Placed()).Covers(counted)) return;
  demand.promise.Raise(counted);
  demand.until = Until::kShipped;
}

void JudgeBinding(const Entry& entry, const Binding* before, const Binding& after, const Clusters& stuck,
                  Demand& demand) {
  std::vector<Shipment> shipments = AllShipments(entry);
  MarkStuck(stuck, shipments);
  ResourceNames growing;
  for (const Workload* workload : TemplatesFor(entry, after)) {
    const bool rebound = before != nullptr && before->bound != after.bound;
    const Placement old(rebound ? StoredTemplate(entry, before->bound) : workload, before, shipments);
    const Placement placement(workload, &after, shipments);
    Judge(old, placement, false, demand, growing);
    // The replicas that a scale-down has yet to remove still have their room, so fewer on more clusters may take it.
    if (entry.transition.shrinking && workload == StoredPairing(entry).workload)
      demand.granted.push_back(old.Charged());
    if (!shipments.empty() && before != nullptr) PromiseOverrides(old, placement, shipments, demand);
    // A binding does not always show how many clusters it had, so an eviction keeps its room as a promise too.
    // So do replicas that the descheduler has taken away.
    const bool descheduled = after.Underplaced() && !after.Stopped() &&
                             placement.PlacedReplicas() < std::min(old.PlacedReplicas(), placement.WantedReplicas());
    if (before != nullptr && (descheduled || after.evicted.size() > before->evicted.size())) {
      demand.promise.Raise(AcrossClusters(old.Settled()));
    }
  }
}

Demand ReplacementDemand(const Entry& entry, const Workload* before, const Object& after) {
  Demand demand;
  AddPromises(entry, demand.granted);
  const Outcomes promised = demand.granted;
  JudgeTemplate(entry, before, after, demand);
  if (before != nullptr) return demand;
  demand.granted = promised;
  demand.wanted.push_back(ProjectedCharge(entry, *after.As<Workload>()));
  demand.promise.Raise(AcrossClusters(demand.wanted.back()));
  return demand;
}

Demand DemandOfWorkload(const Entry& entry, const Object* before, const Object& after, const Clusters& stuck) {
  const Workload* old_template = before != nullptr ? before->As<Workload>() : nullptr;
  if (MeetsNamesakesBinding(entry, after)) return ReplacementDemand(entry, old_template, after);
  Demand demand;
  AddWorkloadOutcomes(entry, &Placement::Settled, demand.granted);
  AddPromises(entry, demand.granted);
  if (after.As<Workload>() != nullptr) {
    JudgeTemplate(entry, old_template, after, demand);
  } else {
    JudgeBinding(entry, before != nullptr ? before->As<Binding>() : nullptr, *after.As<Binding>(), stuck, demand);
  }
  return demand;
}

// What an entry has been admitted for, as a Work on `cluster` may use it. Where Works overlap, what is placed has no
// claim on the room that the others still ship.
Outcomes GrantedToWork(const Entry& entry, const std::string& cluster, const Clusters& stuck) {
  std::vector<Shipment> shipments = AllShipments(entry);
  MarkStuck(stuck, shipments);
  const std::vector<Shipment> stored = StoredShipments(entry);
  Outcomes granted;
  bool overlaps = false;
  for (const Pairing& pairing : AllPairings(entry)) {
    const Placement placement = pairing.With(shipments);
    if (Overlaps(placement, cluster, shipments)) {
      overlaps = true;
      granted.push_back(placement.Owed());
      granted.push_back(AsShipped(placement.StoredPlan(), shipments));
    } else if (pairing.binding != nullptr || !shipments.empty()) {
      granted.push_back(placement.Charged());
    }
  }
  granted.push_back(
      overlaps ? AtLeast(entry.transition.before_lags, Departing(StoredPairing(entry).With({}).StoredPlan(), stored))
               : PaidCharge(entry));
  // A template's promise repeats what its entry counts, which may be a stuck Work beside what is placed.
  for (const Hold& hold : entry.holds) {
    if (!overlaps || hold.object.As<Workload>() == nullptr) granted.push_back(hold.promise);
  }
  return granted;
}

// Only what a Work adds to its entry is judged. One that adds nothing does not wait for a write of the handover,
// which is so for nearly every Work.
Demand DemandOfWork(const Entry& entry, const Object* before, const Object& after, const Clusters& stuck) {
  const Work& work = *after.As<Work>();
  const Work* old = before != nullptr ? before->As<Work>() : nullptr;
  const Charge had = old != nullptr && KeyOf(*before) == KeyOf(after) ? old->Runs() : Charge();
  const Charge started = old != nullptr ? StartedBeyondManifest(*old, work) : Charge();
  Demand demand;
  demand.shrinks = !work.Runs().Covers(had);
  if (!started.empty()) demand.advice = kStartsMoreAdvice;
  demand.covered = started.empty() && old != nullptr && had.Covers(work.Runs());
  if (demand.covered) return demand;
  if (started.empty() && IsPlanned(entry, work, stuck)) {
    // The template may shrink again before this Work lands, and the Work's pods would then stay as old ones.
    demand.covered = old == nullptr;
    return demand;
  }

  std::vector<Shipment> with = AllShipments(entry, &after);
  MarkStuck(stuck, with);
  // Growth is measured against the version that the write replaces. The stored version may be earlier and larger.
  std::vector<Shipment> without = with;
  std::erase_if(without,
                [&](const Shipment& one) { return one.name == after.name && one.work->cluster == work.cluster; });
  if (old != nullptr) without.push_back({old, after.name, with.back().basis});
  for (const Pairing& pairing : AllPairings(entry)) {
    const Placement placement = pairing.With(with);
    const bool overlaps = Overlaps(placement, work.cluster, with);
    demand.overlaps |= overlaps;
    if (overlaps && started.empty()) demand.advice = kOverlapAdvice;
    Charge charge = overlaps ? AsShipped(placement.StoredPlan(), with) : placement.Charged();
    ResourceNames growing;
    AddGrowing(overlaps ? had : pairing.With(without).Charged(), overlaps ? work.Runs() : charge, growing);
    if (!started.empty()) {
      AddGrowing(work.Runs(), started, growing);
      const Charge here = PartOn(charge, work.cluster);
      charge = charge.Beyond(here);
      charge.Add(AtLeast(started, here));
    }
    demand.wanted.push_back(Only(charge, growing));
    // A Work that runs again is stored with the status of its last run, until the member reports the next.
    if (old != nullptr && old->remaining == 0) demand.promise.Raise(AcrossClusters(demand.wanted.back()));
  }
  demand.granted = GrantedToWork(entry, work.cluster, stuck);
  return demand;
}

}  // namespace

Charge PaidCharge(const Entry& entry) {
  const std::vector<Shipment> shipments = StoredShipments(entry);
  const Placement placement = StoredPairing(entry).With(shipments);
  if (!shipments.empty()) {
    return AtLeast(AtLeast(placement.Charged(), entry.transition.before_lags),
                   Departing(placement.StoredPlan(), shipments));
  }
  return placement.bound() ? placement.Stored() : Charge();
}

Charge ConfirmedCharge(const Entry& entry) {
  Charge charge = HasPodsToCount(entry) ? WithPods(entry, PaidCharge(entry)) : PaidCharge(entry);
  if (CopiesLag(entry)) return AtLeast(std::move(charge), CopiesAsShipped(entry, StoredShipments(entry)));
  return charge;
}

Outcomes PaidOutcomes(const Entry& entry) {
  Outcomes outcomes = {PaidCharge(entry)};
  const auto of_pod = [](const Hold& hold) { return hold.object.As<MemberPod>() != nullptr; };
  if (!std::ranges::all_of(entry.holds, of_pod)) AddWorkloadOutcomes(entry, &Placement::Charged, outcomes);
  return outcomes;
}

Outcomes Exposure(const Entry& entry) {
  Outcomes outcomes;
  if (CountsPods(entry)) {
    outcomes = PaidOutcomes(entry);
    AddPods(entry, outcomes);
    outcomes.insert(outcomes.begin(), entry.charge);
  } else {
    outcomes = {entry.charge};
    AddWorkloadOutcomes(entry, &Placement::Charged, outcomes);
  }
  if (CopiesLag(entry)) outcomes.push_back(CopiesAsShipped(entry, AllShipments(entry)));
  AddPromises(entry, outcomes);
  return outcomes;
}

Charge ProjectedCharge(const Entry& entry, const Workload& workload) {
  return Placement(&workload, entry.StoredContent<Binding>()).Projected();
}

namespace {

// Lowers a promise to what the stored version of its object still leads to.
void LowerPromise(const Entry& entry, const Object& current, Hold& hold) {
  if (const auto* workload = current.As<Workload>(); workload != nullptr && !workload->direct) {
    const std::vector<Shipment> shipments = ShipmentsFor(entry, current);
    Charge projected;
    for (const Binding* binding : BindingsFor(entry, *workload)) {
      projected.Raise(AcrossClusters(Placement(workload, binding, shipments).Projected()));
    }
    hold.promise.Lower(projected);
  } else if (const Binding* binding = current.binding()) {
    const Pairing pairing = StoredPairing(entry);
    // A surcharge shows only in the Works or the pods.
    const bool surcharged = binding->parking && !binding->parking->surcharge.amounts.empty() && !entry.has_run;
    const bool awaited = hold.until == Until::kPlaced ? binding->Unplaced() || WantsMore(pairing) || surcharged
                                                      : !binding->evicted.empty() || binding->Underplaced();
    if (hold.until == Until::kShipped ? !AwaitsWorks(entry) : !awaited) hold.promise = {};
    if (hold.until == Until::kCharged && binding->evicted.empty() && pairing.workload != nullptr)
      hold.promise.Lower(AcrossClusters(pairing.With(StoredShipments(entry)).Projected()));
  } else if (current.As<Work>()->remaining != 0) {
    hold.promise = {};
  }
}

}  // namespace

void SettlePromises(Entry& entry) {
  if (entry.holds.empty()) return;
  for (Hold& hold : entry.holds) {
    const Object* current = hold.landed() ? entry.StoredVersionOf(hold.object) : nullptr;
    if (current != nullptr && !hold.promise.empty()) LowerPromise(entry, *current, hold);
  }
  // A later promise that covers an earlier one outlasts it too.
  Hold* previous = nullptr;
  for (Hold& hold : entry.holds) {
    if (!hold.landed()) continue;
    if (previous != nullptr && previous->object.uid == hold.object.uid && previous->since <= hold.since &&
        (previous->until == Until::kShipped) == (hold.until == Until::kShipped) &&
        hold.promise.Covers(previous->promise)) {
      previous->promise = {};
    }
    previous = &hold;
  }
  Charge confirmed = AcrossClusters(entry.running.empty() ? entry.charge : Unbound(entry.charge));
  // Pods that are not paid for may go at any moment, so they keep no promise.
  if (HasPodsToCount(entry)) confirmed.Lower(AcrossClusters(PaidCharge(entry)));
  std::erase_if(entry.holds, [&](const Hold& hold) {
    // What is confirmed for a namesake, a departing Work or descheduled replicas is about to go, and another cluster's
    // run is not this one.
    const auto* binding = hold.object.As<Binding>();
    const bool outlasts = hold.until == Until::kShipped ||
                          (binding != nullptr && hold.until != Until::kPlaced && binding->Underplaced()) ||
                          hold.object.As<Work>() != nullptr || MeetsNamesakesBinding(entry, hold.object);
    return hold.landed() && (outlasts ? hold.promise.empty() : confirmed.Covers(hold.promise));
  });
}

Demand WorkloadDemand(const Entry& entry, const Object* before, const Object& after, const Clusters& stuck) {
  const auto judge = after.As<Work>() != nullptr ? DemandOfWork : DemandOfWorkload;
  Demand demand = WithSureGrants(entry, after, [&](const Entry& sure) { return judge(sure, before, after, stuck); });
  if (CountsPods(entry)) AddPods(entry, after, demand);
  if (demand.overlaps) demand.stuck = stuck;
  return demand;
}

}  // namespace fedquota::quota
