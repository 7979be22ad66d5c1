#pragma once

#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace fedquota::cli {

// As Go writes one: "90s", "1h30m", "250ms".
Result<Duration> ParseDuration(std::string_view text);

}  // namespace fedquota::cli
