#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace fedquota::quota {

// Steering keeps a binding off clusters by adding them to each `exclude` of its placement, behind a mark that no
// cluster can have as its name. So the policy's own placement can always be told from what was added.

// Removes what steering has added to a placement, and returns those clusters.
std::vector<std::string> TakeExclusions(Json& placement);
// A placement that has no such clusters, with these.
Json WithExclusions(Json placement, const std::vector<std::string>& clusters);

}  // namespace fedquota::quota
