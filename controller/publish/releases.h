#pragma once

#include <string>

#include "controller/api.h"
#include "controller/watch/pod_tracer.h"

// The writes that let waiting work go, and those to the pods of a direct workload.
namespace fedquota::controller {

// Sends a merge patch of the queue's.
kube::Result<Json> PatchForQueue(const kube::Client& client, const quota::Object& object, const std::string& patch);

// Whether a write has failed only because its object has changed or gone.
inline bool Outdated(const kube::Result<Json>& result) {
  return !result && (result.error().code == kube::kConflict || result.error().code == kube::kNotFound);
}

// The first takes our gate off a direct workload's pods. The second deletes those that have none, but spares the pods
// that a workload has taken over from an earlier one while it waits for its first run.
kube::Result<Json> UngatePods(const kube::Client& member, const quota::Object& workload, int64_t most);
kube::Result<Json> EvictPods(const kube::Client& member, const quota::Object& workload, PodTracer& tracer);

// These release every binding, or every direct workload, that any fedquota has parked on a cluster. They return how
// many there were.
kube::Result<int> ReleaseBindings(const kube::Client& client);
kube::Result<int> ReleaseDirect(const kube::Client& client);

}  // namespace fedquota::controller
