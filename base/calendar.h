#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"

namespace fedquota {

inline constexpr int64_t kSecondsInHour = 3600;
inline constexpr int64_t kSecondsInDay = 24 * kSecondsInHour;

// The store records the number.
enum class CalendarUnit { kDay, kWeek, kMonth, kQuarter, kYear };

// In seconds since 1970. The end is not included.
struct TimeSpan {
  int64_t from = 0;
  int64_t to = 0;

  bool Has(int64_t seconds) const { return from <= seconds && seconds < to; }
  bool operator==(const TimeSpan&) const = default;
};

// Whether the system's database has a time zone of this name, such as "Europe/Berlin".
bool IsTimeZone(const std::string& name);
// The day, the week from Monday, and so on, that a moment is in. A zone that is not known counts as UTC.
TimeSpan PeriodAround(int64_t seconds, CalendarUnit unit, const std::string& zone);

// The time of day, as monotonic time plus an offset. The offset follows the wall clock's drift at once, but a jump only
// when that has lasted for 5 minutes. So a clock that jumps and comes back ends no period and no Grant.
class Calendar {
 public:
  explicit Calendar(Duration epoch) : epoch_(epoch) {}

  // `wall` is the wall clock's time since 1970 at that moment.
  void Follow(Instant now, Duration wall);
  // What makes an Instant a time since 1970.
  Duration epoch() const { return epoch_; }
  int64_t SecondsAt(Instant now) const { return (now.time_since_epoch() + epoch_) / std::chrono::seconds(1); }

 private:
  Duration epoch_;
  std::optional<Instant> jumped_at_;
};

}  // namespace fedquota
