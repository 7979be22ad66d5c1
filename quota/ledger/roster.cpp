#include "quota/ledger/roster.h"

#include "quota/ledger/pairings.h"

namespace fedquota::quota {

bool Roster::Lists(const Entry& entry) {
  const Pairing pairing = StoredPairing(entry);
  return pairing.binding != nullptr &&
         (pairing.binding->parking || (pairing.workload != nullptr && pairing.workload->preemptible));
}

Charge Freed(const Entry& before, const Entry& after) {
  const auto peak = [](const Entry& entry) {
    Charge charge = AcrossClusters(entry.charge);
    if (entry.holds.empty()) return charge;
    for (const Charge& outcome : Exposure(entry)) charge.Raise(AcrossClusters(outcome));
    return charge;
  };
  const Charge left = peak(after);
  Charge freed;
  for (const auto& [line, amount] : peak(before)) {
    if (left[line] < amount) freed.Add(line, amount.Beyond(left[line]));
  }
  return freed;
}

}  // namespace fedquota::quota
