#pragma once

#include <set>
#include <vector>

#include "quota/cost/placement.h"
#include "quota/karmada/pairings.h"

namespace fedquota::quota {

// The stored Works of an entry, which must outlive the result.
std::vector<Shipment> StoredShipments(const Entry& entry);
// With those that are admitted but not yet seen. `write`, if any, stands in for the admitted versions of its Work.
std::vector<Shipment> AllShipments(const Entry& entry, const Object* write = nullptr);

// Brings the lags and `shrinking` up to date after one stored object has changed.
void FollowTransition(const Entry& before, Entry& after);

// Whether the binding has a cluster that has no Work yet, or has evicted a copy that has no successor.
bool AwaitsWorks(const Entry& entry);

// Marks the shipments of these clusters.
void MarkStuck(const std::set<std::string>& clusters, std::vector<Shipment>& shipments);

// Whether the Works of a placement could together ship more than it pays for, if the one on `cluster` grew to its
// share. That is so while the scheduler has yet to remove replicas, and while another Work keeps replicas that have
// moved or pods that were dearer.
bool Overlaps(const Placement& placement, const std::string& cluster, Shipments shipments);

// Whether a Work asks for no more than some version of the template and the binding place on its cluster, with no such
// overlap.
bool IsPlanned(const Entry& entry, const Work& work, const std::set<std::string>& stuck);

// What a member runs after this update of a Work, if its manifest does not show all that the update starts: a scale-up
// adds old pods during a rollout, and a count that the member retains multiplies a dearer pod. Otherwise nothing.
Charge StartedBeyondManifest(const Work& before, const Work& after);

}  // namespace fedquota::quota
