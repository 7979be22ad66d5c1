#pragma once

#include <array>

#include "quota/model/object.h"

namespace fedquota::quota {

// The groups of Kubernetes and Karmada end in these. No kind of theirs runs pods without having a rule.
inline constexpr std::array kPlatformSuffixes = {".k8s.io", ".karmada.io"};

// For an object of a kind with neither a rule nor a script: that it cannot be counted, if it looks like making pods.
std::optional<Uncountable> ReadUnknownKind(const Source& source, const Field& object);

// Why such an object cannot be counted, and what would help.
std::string WhyUnknown(const std::string& group, const std::string& kind);

}  // namespace fedquota::quota
