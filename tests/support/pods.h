#pragma once

#include <string>

#include "base/json.h"
#include "tests/support/objects.h"

namespace fedquota::test {

// A quota or a Budget with fedquota.io/member-pods.
inline Json WithPods(Json limit, const std::string& mode = "enforce") {
  return Annotated(std::move(limit), "fedquota.io/member-pods", mode);
}

// Returns a Deployment whose pods ask for nothing.
inline Json Bare(const std::string& name, int replicas) {
  return Deployment(name, replicas, Yaml("containers: [{name: app, image: app}]"));
}

// Of so many GiB.
inline Json Volume(const std::string& name, int size = 1) {
  return With(Named("v1", "PersistentVolumeClaim", name),
              "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: " + std::to_string(size) + "Gi}}}");
}

// Each of its pods has 1 CPU, and a claim of 1 GiB from the template `volume`.
inline Json StatefulSet(const std::string& name, int replicas, const std::string& volume = "data") {
  Json set = With(Deployment(name, replicas), "{kind: StatefulSet, spec: {podManagementPolicy: Parallel}}");
  set["spec"]["volumeClaimTemplates"] = Json::array({Volume(volume)});
  return set;
}

// A workload whose pods mount a volume claim.
inline Json Mounting(const Json& workload, const std::string& claim) {
  return With(workload,
              "spec: {template: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]}}}");
}

inline bool IsGated(const Json& pod) { return !ItemsAt(pod, {"spec", "schedulingGates"}).empty(); }
inline Json Ungated(const Json& pod) {
  return With(pod, "{metadata: {labels: {fedquota.io/gated: null}}, spec: {schedulingGates: null}}");
}

// `owner` is as it is stored, with its uid.
inline Json OwnedBy(Json object, const Json& owner) {
  object["metadata"]["ownerReferences"] = {{{"apiVersion", owner["apiVersion"]},
                                            {"kind", owner["kind"]},
                                            {"name", owner["metadata"]["name"]},
                                            {"uid", owner["metadata"]["uid"]},
                                            {"controller", true}}};
  return object;
}

}  // namespace fedquota::test
