#include "quota/direct/workloads.h"

#include <algorithm>
#include <vector>

#include "quota/cost/direct.h"
#include "quota/karmada/pairings.h"
#include "quota/karmada/pods.h"
#include "quota/karmada/pricing.h"
#include "quota/karmada/take_back.h"

namespace fedquota::quota {
namespace {

template <typename Price>
auto AsItCounts(const Entry& entry, Price price) {
  if (CountsDirect(entry)) return price(entry);
  Entry pods = entry;
  pods.stored.clear();
  std::erase_if(pods.holds, [](const Hold& hold) { return hold.object.direct() != nullptr; });
  return price(pods);
}

Demand DemandOfDirect(const Entry& entry, const Object* before, const Object& after) {
  const Charge old_price = PriceOfDirect(before);
  const Charge price = PriceOfDirect(&after);
  ResourceNames growing;
  AddGrowing(old_price, price, growing);
  Demand demand;
  demand.wanted = {Only(price, growing)};
  demand.granted = {old_price};
  for (const Object* version : entry.Candidates()) demand.granted.push_back(PriceOfDirect(version));
  for (const Hold& hold : entry.holds) {
    if (!hold.promise.empty()) demand.granted.push_back(hold.promise);
  }
  demand.shrinks = !price.Covers(old_price);
  return demand;
}

// A workload that waits for more replicas may still replace those that have room.
bool HoldsBackPods(const Entry& entry, const Object& version) {
  const Direct& direct = *version.direct();
  if (direct.held) return true;
  return direct.binding.Parked() && LivePodsOf(entry) >= Quantity::Of(Sum(direct.binding.placed));
}

}  // namespace

bool HasStaleAnnotations(const Direct& direct) {
  const Parking& parking = *direct.binding.parking;
  return !direct.held && (parking.annotated || parking.arrived > 0 ||
                          direct.released.value_or(direct.binding.replicas) != direct.binding.replicas);
}

bool HasGatedPods(const Entry& entry) {
  return std::ranges::any_of(entry.running, [](const Running& pods) { return pods.gated > 0; });
}

bool NeedsUpkeep(const Entry& entry) {
  const Pairing pairing = StoredPairing(entry);
  return pairing.workload != nullptr && !pairing.workload->finished &&
         (pairing.direct()->held || HasStaleAnnotations(*pairing.direct()) || HasGatedPods(entry));
}

bool MayHaveToWait(const Entry& entry) {
  const std::vector<const Object*> versions = entry.Candidates();
  return CountsDirect(entry) && !versions.empty() && versions.back()->direct()->lever == Lever::kGates &&
         HoldsBackPods(entry, *versions.back());
}

bool HasToWait(const Entry& entry) {
  const std::vector<const Object*> versions = entry.Candidates();
  return !versions.empty() &&
         std::ranges::all_of(versions, [&](const Object* version) { return HoldsBackPods(entry, *version); });
}

Charge DirectConsumer::Confirmed(const Entry& entry) const { return AsItCounts(entry, ConfirmedCharge); }
Outcomes DirectConsumer::Exposed(const Entry& entry) const { return AsItCounts(entry, Exposure); }
Charge DirectConsumer::Unpaid(const Entry& entry) const { return AsItCounts(entry, UnpaidOf); }

Demand DirectConsumer::Demanded(const Entry& entry, const Object* before, const Object& after) const {
  Demand demand = WithSureGrants(entry, after, [&](const Entry& sure) { return DemandOfDirect(sure, before, after); });
  if (CountsPods(entry)) AddPods(entry, after, demand);
  return demand;
}

bool DirectConsumer::ConcernsQueue(const Entry& entry) const {
  const Pairing pairing = StoredPairing(entry);
  return pairing.workload != nullptr && !pairing.workload->finished &&
         (NeedsUpkeep(entry) || LacksReleasedCount(*pairing.direct()) || pairing.workload->preemptible ||
          AwaitsStart(entry));
}

// A release that is refused gives its room back, and the workload is in line again.
bool DirectConsumer::NoteRefused(const Object& write, bool for_room, Entry& entry, Instant /*now*/) {
  const Binding* stored = StoredPairing(entry).binding;
  const auto reserved = [](const Hold& hold) { return hold.landed() && hold.until == Until::kPlaced; };
  return for_room && write.direct() != nullptr && !write.binding()->Parked() && stored != nullptr && stored->Parked() &&
         std::erase_if(entry.holds, reserved) > 0;
}

}  // namespace fedquota::quota
