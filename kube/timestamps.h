#pragma once

#include <chrono>
#include <string>

namespace fedquota::kube {

// RFC 3339 in UTC, to the second or to the microsecond.
std::string FormatTimestamp(std::chrono::system_clock::time_point time, bool micro = false);

}  // namespace fedquota::kube
