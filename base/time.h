#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace fedquota {

// Monotonic time, always passed in. Only a time that an API object states is compared with the wall clock.
using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
using Clock = std::function<Instant()>;

// RFC 3339. Unlike system_clock's own unit, milliseconds reach the year 9999, which is often written for "never".
std::optional<std::chrono::sys_time<std::chrono::milliseconds>> ParseTimestamp(const std::string& text);

// RFC 3339 in UTC, from seconds since 1970.
std::string FormatSeconds(int64_t seconds);

// A date, as "2027-01-31".
std::string FormatDate(int64_t seconds);
// As Go writes one: "90s", "1h30m", "250ms".
Result<Duration> ParseDuration(std::string_view text);
std::string FormatDuration(int64_t seconds);

}  // namespace fedquota
