#include "cli/history/span.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "kube/timestamps.h"

namespace fedquota::cli {
using std::chrono::days;
using std::chrono::floor;

Result<Moment> ParseMoment(const std::string& text) {
  constexpr size_t kDateSize = std::string_view("2026-11-01").size();
  std::string time(Trimmed(text));
  if (time.size() == kDateSize) time += "T00:00:00Z";
  if (time.find(' ') == kDateSize) time[kDateSize] = 'T';
  // FormatMoment takes the range of system_clock.
  constexpr Moment kLatest = floor<days>(std::chrono::system_clock::time_point::max());
  if (const auto moment = ParseTimestamp(time); moment && *moment >= Moment() && *moment <= kLatest) return *moment;
  return Failure(Quoted(text) + " is neither a date such as 2026-11-01 nor a time such as 2026-11-01T09:30:00Z");
}

std::string FormatMoment(Moment moment) { return kube::FormatTimestamp(moment); }

std::vector<Span> DaysOf(const Span& span) {
  std::vector<Span> parts;
  for (Moment from = span.from; from < span.to; from = parts.back().to)
    parts.push_back({from, std::min<Moment>(floor<days>(from) + days(1), span.to)});
  return parts;
}

Span MonthOf(const Span& span) {
  const std::chrono::year_month_day date(floor<days>(span.from));
  const std::chrono::year_month month = date.year() / date.month();
  return {std::chrono::sys_days(month / 1), std::chrono::sys_days((month + std::chrono::months(1)) / 1)};
}

}  // namespace fedquota::cli
