#pragma once

#include <string_view>

namespace fedquota::cli {

// The Budget and Flavor CRDs, as YAML.
std::string_view Crds();

}  // namespace fedquota::cli
