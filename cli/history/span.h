#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/result.h"

namespace fedquota::cli {

using Moment = std::chrono::sys_time<std::chrono::milliseconds>;

// A Span includes its end and not its beginning, as a scrape stands for the time before it.
struct Span {
  Moment from;
  Moment to;

  std::chrono::milliseconds length() const { return to - from; }
  bool operator==(const Span&) const = default;
};

// RFC 3339, or a date, which stands for its first moment in UTC.
Result<Moment> ParseMoment(const std::string& text);
std::string FormatMoment(Moment moment);

inline int64_t SecondsOf(Moment moment) { return moment.time_since_epoch() / std::chrono::seconds(1); }
inline double HoursOf(std::chrono::milliseconds time) { return static_cast<double>(time.count()) / 3.6e6; }

// The span cut at each midnight in UTC.
std::vector<Span> DaysOf(const Span& span);
// The calendar month in which the span begins.
Span MonthOf(const Span& span);

}  // namespace fedquota::cli
