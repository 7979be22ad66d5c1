#pragma once

#include "quota/consumer/entry.h"
#include "quota/consumer/pod_sums.h"
#include "quota/karmada/pricing.h"

namespace fedquota::quota {

// What the members' pods add to an entry. What it has paid for comes from its template, its binding and its Works. On
// each cluster it counts the greater of that and what runs. Pods that a Work still asks for on a cluster which it is
// leaving are the overlap of a move, and do not count on top.
//
// A Work's status stands in for pods that are not followed, and shows old pods before the watch of pods could.

// Whether it has pods, or a stored Work that shows more than it ships.
bool HasPodsToCount(const Entry& entry);
// Whether pods bear on its charge, or may once its holds have landed.
bool CountsPods(const Entry& entry);

// The confirmed charge, from the `paid` one. The pods' scopes and nodes replace those that were foreseen.
Charge WithPods(const Entry& entry, const Charge& paid);
// The part of that which is not paid for, without the nodes.
Charge UnpaidOf(const Entry& entry);
// A charge as it was before its pods were bound to nodes.
Charge Unbound(const Charge& charge);

// How many pods it has that are stored or admitted, and neither wait nor terminate.
Quantity LivePodsOf(const Entry& entry);

// Whether what the entry pays for on a cluster is for the pods of this root.
bool PaysFor(const Entry& entry, const ObjectName& root);

// Turns paid outcomes, of which the first is the confirmed one, into those with the stored and the admitted pods.
void AddPods(const Entry& entry, Outcomes& outcomes);
// The same for what a write to the control plane asks.
void AddPods(const Entry& entry, const Object& write, Demand& demand);

// What a new pod asks, or the growth of one that is resized. It grows only in what its entry has not paid for. The
// terminating pods of its root are not in its way.
Demand PodDemand(const Entry& entry, const Object& pod);

}  // namespace fedquota::quota
