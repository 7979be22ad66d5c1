#pragma once

#include <string_view>

#include "quota/result.h"
#include "quota/time.h"

namespace fedquota::cli {

// As Go writes one: "90s", "1h30m", "250ms".
quota::Result<quota::Duration> ParseDuration(std::string_view text);

}  // namespace fedquota::cli
