#pragma once

#include "quota/model/field.h"

namespace fedquota::quota {

inline constexpr const char* kMemberPodsAnnotation = "fedquota.io/member-pods";

// What is done with the members' pods, from least to most. A quota or a Budget asks for kCount or kEnforce, and a
// namespace has what its limits come to together.
enum class PodMode {
  kOff,
  kCount,
  kReview,   // some of a namespace's limits refuse pods, and others do not
  kEnforce,  // all do, so an elastic workload need only pay for its minimum
};

PodMode ReadPodMode(const Field& annotation);
// As the annotation spells it.
const char* NameOf(PodMode mode);

}  // namespace fedquota::quota
