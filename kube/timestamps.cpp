#include "kube/timestamps.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

namespace fedquota::kube {

using std::chrono::system_clock;

std::string FormatTimestamp(system_clock::time_point time, bool micro) {
  const auto fraction =
      std::chrono::duration_cast<std::chrono::microseconds>(time.time_since_epoch()).count() % 1'000'000;
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}{}Z", fmt::gmtime(system_clock::to_time_t(time)),
                     micro ? fmt::format(".{:06}", fraction) : "");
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
