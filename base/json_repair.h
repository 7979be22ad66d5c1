#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace fedquota {

// Rewrites what Go reads and simdjson does not, since the API server stores a device driver's parameters byte for byte
// and one object must not stop a watch. Call it only after simdjson has refused `text`, and parse the result again.
//
// Invalid UTF-8 and half a surrogate pair become U+FFFD. An integer beyond 64 bits becomes a double, and a number
// beyond a double becomes a string. A value deeper than kMaxJsonDepth becomes null, or is the only error.
Result<std::string> RepairJson(std::string_view text, TooDeep too_deep);

}  // namespace fedquota
