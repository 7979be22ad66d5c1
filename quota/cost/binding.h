#pragma once

#include <vector>

#include "quota/cost/pod.h"

namespace fedquota::quota {

Binding ReadBinding(const Field& object);

// Karmada's `components`, as a binding or a script lists them.
std::vector<PodSet> ReadComponents(const Field& components);

}  // namespace fedquota::quota
