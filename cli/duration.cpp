#include "cli/duration.h"

#include <absl/time/time.h>

#include "base/text.h"

namespace fedquota::cli {

Result<Duration> ParseDuration(std::string_view text) {
  absl::Duration duration;
  if (!absl::ParseDuration({text.data(), text.size()}, &duration) || duration < absl::ZeroDuration()) {
    return Failure(Quoted(text) + " is not a duration such as 90s or 5m");
  }
  if (duration > absl::Hours(366 * 24)) return Failure(Quoted(text) + " is longer than a year");
  return std::chrono::ceil<std::chrono::milliseconds>(absl::ToChronoNanoseconds(duration));
}

}  // namespace fedquota::cli
