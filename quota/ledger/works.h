#pragma once

#include <vector>

#include "quota/ledger/pairings.h"

namespace fedquota::quota {

// The stored Works of an entry, which must outlive the result.
std::vector<Shipment> StoredShipments(const Entry& entry);
// With those that are admitted but not yet seen. `write`, if any, stands in for the admitted versions of its Work.
std::vector<Shipment> AllShipments(const Entry& entry, const Object* write = nullptr);

// Brings the lags and `shrinking` up to date after one stored object has changed.
void FollowChange(const Entry& before, Entry& after);

// Whether the binding has a cluster that has no Work yet, or has evicted a copy that has no successor.
bool AwaitsWorks(const Entry& entry);

// Whether a Work asks for no more than some version of the template and the binding place on its cluster.
bool IsPlanned(const Entry& entry, const Work& work);

}  // namespace fedquota::quota
