#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace fedquota::kube {

// RFC 3339 in UTC, to the second or to the microsecond.
std::string FormatTimestamp(std::chrono::system_clock::time_point time, bool micro = false);
// Fractions of a second are dropped.
std::optional<std::chrono::system_clock::time_point> ParseTimestamp(const std::string& text);

}  // namespace fedquota::kube
