#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace fedquota {

// Monotonic time, always passed in. No rule depends on the wall clock, so a jump of it changes nothing.
using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
using Clock = std::function<Instant()>;

// RFC 3339. Unlike system_clock's own unit, milliseconds reach the year 9999, which is often written for "never".
std::optional<std::chrono::sys_time<std::chrono::milliseconds>> ParseTimestamp(const std::string& text);

}  // namespace fedquota
