#include "base/calendar.h"

#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <algorithm>
#include <cctype>

namespace fedquota {

namespace {

constexpr std::chrono::seconds kDrift{2};
constexpr std::chrono::minutes kTimeToTrustJump{5};

}  // namespace

// Abseil would also open any path, and the machine's own zone.
bool IsTimeZone(const std::string& name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '_' || c == '-' || c == '+';
  };
  absl::TimeZone zone;
  return !name.empty() && name.size() <= 64 && std::isupper(static_cast<unsigned char>(name.front())) != 0 &&
         std::ranges::all_of(name, allowed) && absl::LoadTimeZone(name, &zone);
}

TimeSpan PeriodAround(int64_t seconds, CalendarUnit unit, const std::string& zone) {
  absl::TimeZone loaded;
  if (!zone.empty()) absl::LoadTimeZone(zone, &loaded);
  const absl::CivilDay day = absl::ToCivilDay(absl::FromUnixSeconds(seconds), loaded);
  const auto span = [&](absl::CivilSecond from, absl::CivilSecond to) {
    return TimeSpan{absl::ToUnixSeconds(absl::FromCivil(from, loaded)),
                    absl::ToUnixSeconds(absl::FromCivil(to, loaded))};
  };
  if (unit == CalendarUnit::kDay) return span(day, day + 1);
  if (unit == CalendarUnit::kWeek) {
    const absl::CivilDay next = absl::NextWeekday(day, absl::Weekday::monday);
    return span(next - 7, next);
  }
  const int months = unit == CalendarUnit::kYear ? 12 : unit == CalendarUnit::kQuarter ? 3 : 1;
  const absl::CivilMonth first = absl::CivilMonth(day) - (day.month() - 1) % months;
  return span(first, first + months);
}

void Calendar::Follow(Instant now, Duration wall) {
  const Duration epoch = wall - now.time_since_epoch();
  if (!jumped_at_) jumped_at_ = now;
  if (std::chrono::abs(epoch - epoch_) > kDrift && now - *jumped_at_ < kTimeToTrustJump) return;
  epoch_ = epoch;
  jumped_at_.reset();
}

}  // namespace fedquota
