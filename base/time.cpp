#include "base/time.h"

#include <absl/time/time.h>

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

}  // namespace fedquota
