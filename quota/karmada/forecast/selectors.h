#pragma once

#include "base/json.h"

namespace fedquota::quota {

// How Karmada's policies choose objects and clusters.

// In rising order of precedence.
enum class Match { kNone, kAll, kLabels, kName };

// The closest match of any of a policy's resourceSelectors.
Match MatchOf(const Json& selectors, const Json& object);

// Whether a ClusterAffinity has a cluster. One that is known only by name passes every test of its labels and fields.
bool HasCluster(const Json& affinity, const Json& cluster);
// Whether that has to guess.
bool Guesses(const Json& affinity, const Json& cluster);

}  // namespace fedquota::quota
