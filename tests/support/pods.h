#pragma once

#include <string>

#include "tests/support/objects.h"

namespace fedquota::test {

// A quota or a Budget with fedquota.io/member-pods.
inline Json WithPods(Json limit, const std::string& mode = "enforce") {
  return Annotated(std::move(limit), "fedquota.io/member-pods", mode);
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
