#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/calendar.h"
#include "quota/model/quota_spec.h"

namespace fedquota::quota {

// What becomes of a Budget's work when its hours are spent. The store records the number.
enum class WhenSpent {
  kStop,      // new work and growth wait or are refused
  kWarn,      // they only draw a warning
  kTakeBack,  // as kStop, and preemptible work is taken back
};

// How many hours of each key a Budget and those below it may use in each period.
struct HoursSpec {
  CalendarUnit period = CalendarUnit::kMonth;
  std::string zone{};  // empty for UTC
  std::vector<KeyLimit> limit{};
  WhenSpent when_spent = WhenSpent::kStop;

  TimeSpan PeriodAt(int64_t seconds) const { return PeriodAround(seconds, period, zone); }
  bool operator==(const HoursSpec&) const = default;
};

// From this part of the limit on, writes draw a warning.
inline constexpr double kHoursWorthWarning = 0.8;

// Where a Budget's hours stand. Each list goes by the keys of the limit, as those are spelt.
struct HoursStatus {
  TimeSpan period{};
  ResourceList limit{};  // with Grants
  ResourceList spent{};
  ResourceList in_use{};    // the hours that are being spent each hour
  int64_t runs_out_at = 0;  // at that rate, if that is before the period ends

  Quantity Spent(const std::string& key) const { return spent.contains(key) ? spent.at(key) : Quantity(); }
  Quantity InUse(const std::string& key) const { return in_use.contains(key) ? in_use.at(key) : Quantity(); }
  Quantity Left(const std::string& key) const { return limit.at(key).Beyond(Spent(key)); }
  // When what is left of one key will be spent, as seen at `now`. That is 0 if it is spent, or lasts for the period.
  int64_t RunsOutAt(const std::string& key, int64_t now) const;
  // Sets `runs_out_at` from the other figures.
  void Forecast(int64_t now);
  bool operator==(const HoursStatus&) const = default;
};

// The part of a Budget's status that follows from time, and so from no object.
struct PastUse {
  std::optional<HoursStatus> hours{};
  ResourceList borrowing{};  // by resource: a mean of what it has borrowed, in which the recent past weighs more

  bool operator==(const PastUse&) const = default;
};

// In the order of CalendarUnit and of WhenSpent.
inline constexpr std::array kPeriodNames = {"Day", "Week", "Month", "Quarter", "Year"};
inline constexpr std::array kWhenSpentNames = {"Stop", "Warn", "TakeBack"};

// `served` may be null.
std::vector<KeyLimit> ReadHoursByKey(const Field& list, const ServedResources* served, Findings& findings);
std::optional<HoursSpec> ReadHours(const Field& hours, const ServedResources* served, Findings& findings);

PastUse ReadPastUse(const Field& status);
// Hours as a plain decimal number, which is a quantity too.
std::string FormatHours(Quantity hours);
Json HoursJson(const HoursStatus& status);

}  // namespace fedquota::quota
