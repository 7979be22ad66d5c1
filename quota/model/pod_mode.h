#pragma once

#include <optional>
#include <set>
#include <string>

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

// The members whose pods are both followed and reviewed. Only there can `enforce` stand in for a price.
struct Guarded {
  std::set<std::string> members;
  bool all = false;  // there is no other member, as far as is known

  bool operator==(const Guarded&) const = default;
};

PodMode ReadPodMode(const Field& annotation);
// As the annotation spells it.
const char* NameOf(PodMode mode);
std::optional<PodMode> PodModeNamed(std::string_view name);

}  // namespace fedquota::quota
