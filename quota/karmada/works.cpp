#include "quota/karmada/works.h"

#include <algorithm>

#include "quota/cost/workload.h"
#include "quota/karmada/pods.h"
#include "quota/karmada/pricing.h"

namespace fedquota::quota {
namespace {

bool SameManifest(const Work& a, const Work& b) { return a.replicas == b.replicas && a.each == b.each; }

// What the Works that were to stay had been told to run, as far as the entry counted it.
Charge ShippedBefore(const Entry& entry, Shipments shipments, const Plan& plan) {
  Charge shipped;
  for (const Shipment& shipment : shipments) {
    if (FateOf(shipment, plan) != Fate::kDeparts) shipped.Add(shipment.work->Runs());
  }
  shipped.Lower(HasPodsToCount(entry) ? PaidCharge(entry) : entry.charge);
  return shipped;
}

// A Work can overtake the binding that it was made from. Its count is then no override's, to be multiplied by the price
// of some later template.
void RebaseOnHolds(const Entry& entry, Shipment& shipment) {
  const Work& work = *shipment.work;
  if (!work.divisible || work.replicas <= shipment.basis.replicas) return;
  const auto places = [&](const Hold& hold) {
    const auto* binding = hold.object.As<Binding>();
    return binding != nullptr && std::ranges::count(binding->placed, Target{work.cluster, work.replicas}) > 0;
  };
  if (std::ranges::any_of(entry.holds, places)) shipment.basis.replicas = work.replicas;
}

void FollowWorks(const Entry& before, Entry& after) {
  after.transition.lags.clear();
  std::vector<Shipment> earlier = StoredShipments(before);
  const Pairing pairing = StoredPairing(after);
  if (earlier.empty() || pairing.binding == nullptr) return;
  for (Shipment& shipment : earlier) RebaseOnHolds(before, shipment);

  std::map<std::pair<std::string_view, std::string_view>, const Work*> current;
  for (const Object& object : after.stored) {
    if (const auto* work = object.As<Work>()) current[{work->cluster, object.name}] = work;
  }
  const Plan plan = pairing.With({}).StoredPlan();
  bool ended = false;
  for (const Shipment& shipment : earlier) {
    const auto found = current.find({shipment.work->cluster, shipment.name});
    if (found == current.end() || !SameManifest(*found->second, *shipment.work)) continue;
    const Work& work = *found->second;
    ended |= work.remaining != shipment.work->remaining;
    if (!shipment.basis.bound || shipment.basis == plan.On(work.cluster)) continue;
    const Shipment now{&work, shipment.name, shipment.basis};
    const Fate fate = FateOf(now, plan);
    if (fate == Fate::kDeparts || (fate == Fate::kStays && !SameManifest(Rewritten(now, plan), work))) {
      after.transition.lags[work.cluster] = shipment.basis;
    }
  }
  if (ended) {
    after.transition.before_lags = {};
  } else if (after.transition.lags != before.transition.lags &&
             after.transition.lags.size() >= before.transition.lags.size()) {
    const Charge shipped = ShippedBefore(before, earlier, StoredPairing(before).With({}).StoredPlan());
    after.transition.before_lags = AtLeast(before.transition.before_lags, shipped);
  }
}

bool Shrinking(const Entry& before, const Entry& after) {
  const Pairing was = StoredPairing(before);
  const Pairing now = StoredPairing(after);
  if (was.workload == nullptr || now.workload == nullptr) return false;
  const auto settled = [](const Pairing& pairing) { return pairing.With({}).Settled() == pairing.With({}).Stored(); };
  return !settled(now) && (before.transition.shrinking || settled(was)) &&
         CostOfOne(*was.workload).Covers(CostOfOne(*now.workload));
}

}  // namespace

std::vector<Shipment> StoredShipments(const Entry& entry) {
  std::vector<Shipment> shipments;
  std::optional<Plan> plan;
  for (const Object& object : entry.stored) {
    const auto* work = object.As<Work>();
    if (work == nullptr) continue;
    if (!plan) plan = StoredPairing(entry).With({}).StoredPlan();
    const auto lag = entry.transition.lags.find(work->cluster);
    shipments.push_back(
        {work, object.name, lag != entry.transition.lags.end() ? lag->second : plan->On(work->cluster)});
  }
  return shipments;
}

std::vector<Shipment> AllShipments(const Entry& entry, const Object* write) {
  std::vector<Shipment> shipments = StoredShipments(entry);
  std::optional<Plan> plan;
  const auto add = [&](const Object& object) {
    const auto* work = object.As<Work>();
    if (work == nullptr) return;
    if (!plan) plan = StoredPairing(entry).With({}).StoredPlan();
    shipments.push_back({work, object.name, plan->On(work->cluster)});
  };
  for (const Hold& hold : entry.holds) {
    // A Work that has landed is still held only if it is to run again, which its stored status does not show.
    if (write == nullptr || !SameName(hold.object, *write)) add(hold.object);
  }
  if (write != nullptr) add(*write);
  for (Shipment& shipment : shipments) RebaseOnHolds(entry, shipment);
  return shipments;
}

void FollowTransition(const Entry& before, Entry& after) {
  after.transition.shrinking = Shrinking(before, after);
  FollowWorks(before, after);
  if (after.transition.lags.empty()) after.transition.before_lags = {};
}

bool AwaitsWorks(const Entry& entry) {
  const Pairing pairing = StoredPairing(entry);
  if (pairing.binding == nullptr) return false;
  Plan plan = pairing.With({}).StoredPlan();
  const auto stands_in = [&](const Target& evicted) { return !plan.evicted.contains(evicted.cluster); };
  if (std::ranges::any_of(pairing.binding->evicted, stands_in)) return true;
  for (const Object& object : entry.stored) {
    const auto* work = object.As<Work>();
    if (work != nullptr && !work->leaving) plan.replicas.erase(work->cluster);
  }
  return !plan.replicas.empty();
}

void MarkStuck(const std::set<std::string>& clusters, std::vector<Shipment>& shipments) {
  for (Shipment& shipment : shipments) shipment.stuck = clusters.contains(shipment.work->cluster);
}

bool Overlaps(const Placement& placement, const std::string& cluster, Shipments shipments) {
  return placement.Overplaced() || KeepsMoreBeside(cluster, placement.StoredPlan(), shipments);
}

Charge StartedBeyondManifest(const Work& before, const Work& after) {
  Charge started = after.WantedPods() > before.WantedPods() ? after.WithOldPods() : Charge();
  const int64_t retained = before.OldPods().empty() && !before.HeldUp() ? before.rollout.pods : 0;
  if (retained > before.WantedPods() && !ByResource(before.Pod()).Covers(ByResource(after.Pod())))
    started = AtLeast(std::move(started), OnCluster(after.Pod(), after.cluster, retained));
  return after.Runs().Covers(started) ? Charge() : started;
}

bool IsPlanned(const Entry& entry, const Work& work, const std::set<std::string>& stuck) {
  const Charge shipped = work.Shipped();
  if (work.Runs() != shipped) return false;
  std::vector<Shipment> shipments = StoredShipments(entry);
  MarkStuck(stuck, shipments);
  return std::ranges::any_of(AllPairings(entry), [&](const Pairing& pairing) {
    const Placement placement = pairing.With(shipments);
    const Plan plan = placement.StoredPlan();
    const auto replicas = plan.replicas.find(work.cluster);
    if (replicas == plan.replicas.end() || (work.divisible && work.replicas > replicas->second)) return false;
    if (Overlaps(placement, work.cluster, shipments)) return false;
    // What is on no cluster yet, as a Job's odd completions are, has not been checked against this one's limits.
    const auto covers = [&](const Charge& charge) { return PartOn(charge, work.cluster).Covers(shipped); };
    // While an override moves the pods to other nodes or another class, the template's own are not counted.
    const auto rescoped = [&](const Shipment& one) {
      return one.work->cluster == work.cluster && !one.work->each.Covers(work.each);
    };
    return plan.each && plan.each->Covers(work.each) && covers(placement.Placed()) &&
           (std::ranges::none_of(shipments, rescoped) || covers(placement.Stored()));
  });
}

}  // namespace fedquota::quota
