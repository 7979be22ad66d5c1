#pragma once

#include <optional>

#include "quota/consumer/entry.h"

namespace fedquota::quota {

// The sums of a cluster and a root, or of a pod's. They are added if there are none.
Running& SumsOf(std::vector<Running>& pods, const Running& wanted);
Running& SumsOf(std::vector<Running>& pods, const Object& pod);
// Adds a pod to the entry's sums. Subtract returns false if it was not there.
void AddPod(Entry& entry, const Object& pod);
[[nodiscard]] bool SubtractPod(Entry& entry, const Object& pod);

// The root of a pod that nothing owns.
inline ObjectName OwnRoot(const Object& pod) { return {pod.source.group, pod.source.kind, pod.name}; }

// A pod keeps the root that it was traced to, after its owners have gone or while they cannot be read.
void KeepRoot(Object& pod, const std::optional<Object>& stored);

// A pod's cost on a node, which is given as BoundTo gives it.
Charge OnNode(const Charge& cost, const std::string& node);

}  // namespace fedquota::quota
