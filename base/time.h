#pragma once

#include <chrono>
#include <functional>

namespace fedquota {

// Monotonic time, always passed in. No rule depends on the wall clock, so a jump of it changes nothing.
using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
using Clock = std::function<Instant()>;

}  // namespace fedquota
