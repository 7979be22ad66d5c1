#pragma once

#include <memory>

#include "cli/manifests.h"

namespace fedquota::cli {

// Stands in for discovery where there is no cluster: the usual resources, and those that CRDs among the manifests
// define.
std::shared_ptr<const quota::ServedResources> UsualResources(const Manifests& manifests);

}  // namespace fedquota::cli
