#pragma once

#include <string>

#include "tests/support/objects.h"

namespace fedquota::test {

// A quota or a Budget with fedquota.io/member-pods.
inline Json WithPods(Json limit, const std::string& mode = "enforce") {
  return Annotated(std::move(limit), "fedquota.io/member-pods", mode);
}

// Its pods ask for nothing.
inline Json Bare(const std::string& name, int replicas) {
  return Deployment(name, replicas, Yaml("containers: [{name: app, image: app}]"));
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
