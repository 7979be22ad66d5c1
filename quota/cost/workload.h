#pragma once

#include "base/time.h"
#include "quota/cost/kinds/kinds.h"
#include "quota/model/script.h"

namespace fedquota::quota {

// Whether a kind has a rule or a script that prices it.
bool IsPriced(const std::string& group, const std::string& kind, const Scripts& scripts);

// A template or a Work's manifest. Nothing if its kind is not priced.
std::optional<Workload> ReadWorkload(const Source& source, const Subject& subject, const Scripts& scripts,
                                     const Clock& clock, Findings& findings);

// The kind that a reference names, if it is one that is watched.
std::optional<Source> SourceOf(const Reference& reference);
// A workload that has a reference, priced with this version of what it refers to.
Workload Repriced(Workload workload, const Object& referred, const Scripts& scripts);

// Nothing unless all its pods are alike.
Charge CostOfPod(const Workload& workload);
// Whether its count of replicas is the binding's to set.
inline bool HasReplicas(const Workload& workload) { return workload.divisible && workload.sets.size() == 1; }

// Returns the cost of one replica if the workload HasReplicas, and else of one whole copy. The charge names no cluster.
Charge CostOfOne(const Workload& workload);
// The buckets that this leaves out, each with the number of pods that do.
Charge UnstatedOfOne(const Workload& workload);
// All pods of some sets.
Charge CostOf(const std::vector<PodSet>& sets);

}  // namespace fedquota::quota
