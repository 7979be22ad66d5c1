#pragma once

#include <string>
#include <utility>
#include <vector>

#include "kube/config.h"

namespace fedquota::kube {

// A name may come more than once. No name or value has a control character.
using Headers = std::vector<std::pair<std::string, std::string>>;

// The headers that ask the API server to take us for someone else.
Result<Headers> ImpersonationHeaders(const Impersonation& as);

}  // namespace fedquota::kube
