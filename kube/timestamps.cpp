#include "kube/timestamps.h"

#include <algorithm>
#include <array>
#include <ctime>

namespace fedquota::kube {

using std::chrono::system_clock;

std::string FormatTimestamp(system_clock::time_point time, bool micro) {
  const std::time_t seconds = system_clock::to_time_t(time);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> buffer{};
  std::string text(buffer.data(), std::strftime(buffer.data(), buffer.size(), "%Y-%m-%dT%H:%M:%S", &parts));
  if (micro) {
    const int64_t fraction =
        std::chrono::duration_cast<std::chrono::microseconds>(time.time_since_epoch()).count() % 1'000'000;
    text += '.' + std::to_string(1'000'000 + fraction).substr(1);
  }
  return text + 'Z';
}

std::optional<system_clock::time_point> ParseTimestamp(const std::string& text) {
  // system_clock ends in 2262, and "never" is often written as the year 9999.
  constexpr std::time_t kLatest = 9'000'000'000;
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  while (*rest == '.' || (*rest >= '0' && *rest <= '9')) ++rest;
  if (strptime(rest, "%z", &parts) == nullptr) return std::nullopt;
  const std::time_t offset = parts.tm_gmtoff;
  return system_clock::from_time_t(std::clamp<std::time_t>(timegm(&parts) - offset, 0, kLatest));
}

}  // namespace fedquota::kube
