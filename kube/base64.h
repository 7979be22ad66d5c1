#pragma once

#include <string>
#include <string_view>

#include "kube/error.h"

namespace fedquota::kube {

std::string ToBase64(std::string_view bytes);
// White space is ignored.
Result<std::string> FromBase64(std::string_view text);

}  // namespace fedquota::kube
