#pragma once

#include "quota/ledger/entry.h"
#include "quota/ledger/pricing.h"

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

// Adds a pod to the entry's sums. Subtract returns false if it was not there.
void AddPod(Entry& entry, const Object& pod);
[[nodiscard]] bool SubtractPod(Entry& entry, const Object& pod);

// The root of a pod that nothing owns.
inline ObjectName OwnRoot(const Object& pod) { return {pod.source.group, pod.source.kind, pod.name}; }

// A pod keeps the root that it was traced to, after its owners have gone or while they cannot be read.
void KeepRoot(Object& pod, const std::optional<Object>& stored);

// The confirmed charge, from the `paid` one. The pods' scopes and nodes replace those that were foreseen.
Charge WithPods(const Entry& entry, const Charge& paid);
// The part of that which is not paid for, without the nodes.
Charge UnpaidOf(const Entry& entry);
// A pod's cost on a node, which is given as BoundTo gives it.
Charge OnNode(const Charge& cost, const std::string& node);
// A charge as it was before its pods were bound to nodes.
Charge Unbound(const Charge& charge);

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
