#pragma once

#include <thread>

#include "tests/support/cluster.h"

namespace fedquota::test {

// Stands in for Karmada's scheduler where that is not built. It puts each binding of a namespace on m1 unless it is
// suspended, and tries a refused one again only when that changes.
std::jthread StartPlacer(const Cluster& cluster, const std::string& ns);

}  // namespace fedquota::test
