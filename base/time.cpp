#include "base/time.h"

#include <absl/time/time.h>

#include "base/text.h"

namespace fedquota {

std::optional<std::chrono::sys_time<std::chrono::milliseconds>> ParseTimestamp(const std::string& text) {
  absl::Time time;
  // Abseil also reads the words "infinite-past" and "infinite-future".
  if (!absl::ParseTime("%E4Y-%m-%d%ET%H:%M:%E*S%Ez", text, &time, nullptr) || time == absl::InfinitePast() ||
      time == absl::InfiniteFuture()) {
    return std::nullopt;
  }
  return std::chrono::sys_time<std::chrono::milliseconds>(std::chrono::milliseconds(absl::ToUnixMillis(time)));
}

std::string FormatSeconds(int64_t seconds) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixSeconds(seconds), absl::UTCTimeZone());
}

std::string FormatDate(int64_t seconds) {
  return absl::FormatTime("%Y-%m-%d", absl::FromUnixSeconds(seconds), absl::UTCTimeZone());
}

std::string FormatDuration(int64_t seconds) { return absl::FormatDuration(absl::Seconds(seconds)); }

Result<Duration> ParseDuration(std::string_view text) {
  absl::Duration duration;
  if (!absl::ParseDuration({text.data(), text.size()}, &duration) || duration < absl::ZeroDuration()) {
    return Failure(Quoted(text) + " is not a duration such as 90s or 5m");
  }
  if (duration > absl::Hours(366 * 24)) return Failure(Quoted(text) + " is longer than a year");
  return std::chrono::ceil<std::chrono::milliseconds>(absl::ToChronoNanoseconds(duration));
}

}  // namespace fedquota
