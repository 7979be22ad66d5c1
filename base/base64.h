#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace fedquota {

std::string ToBase64(std::string_view bytes);
// White space is ignored.
Result<std::string> FromBase64(std::string_view text);

}  // namespace fedquota
