#pragma once

#include "quota/karmada/pairings.h"

namespace fedquota::quota {

// How the queue gets a placed workload's room.
enum class TakeBack {
  kImpossible,  // a claim would be lost, or a copy would stay
  kRemove,      // the binding loses its clusters, and Karmada deletes the copies and their dependencies
  kStop,        // the binding keeps its clusters with no replicas, so the copies and their dependencies stay. A direct
                // workload is held
};

// For the stored workload.
TakeBack HowToTakeBack(const Entry& entry);
// Whether no replicas on each of the binding's clusters means no pods there.
bool CanBeStopped(const Entry& entry, const Pairing& pairing);

// Of the stored workload, and the least of all its versions. `write` is one more of those, or null.
Preemptibility StoredPreemptibility(const Entry& entry);
Preemptibility LeastPreemptibility(const Entry& entry, const Object* write);
// Of a template whose binding is yet to come.
Preemptibility PreemptibilityOf(const Workload& workload);

// Whether the binding tells no cluster to run a pod: it has no cluster, or it is stopped.
bool IsIdle(const Pairing& pairing);
// Whether the template asks for more replicas than its binding has placed.
bool WantsMore(const Pairing& pairing);
// Whether something shows a pod of the workload that runs or has run.
bool ShowsStart(const Entry& entry);
// Whether the workload is placed, and each of its copies shows that no pod has run.
bool AwaitsStart(const Entry& entry);

}  // namespace fedquota::quota
