#include "cli/history/span.h"

#include <algorithm>
#include <regex>

#include "base/text.h"
#include "kube/timestamps.h"

namespace fedquota::cli {
using std::chrono::days;
using std::chrono::floor;

Result<Moment> ParseMoment(const std::string& text) {
  static const std::regex kForm(R"((\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d))?)");
  const std::string trimmed(Trimmed(text).substr(0, 64));
  std::smatch parts;
  if (std::regex_match(trimmed, parts, kForm)) {
    const std::string midnight = parts.str(1) + "T00:00:00Z";
    const auto day = kube::ParseTimestamp(midnight);
    const auto time = parts[2].matched ? kube::ParseTimestamp(parts.str(1) + 'T' + parts.str(2) + parts.str(4)) : day;
    // The 31st of a shorter month would pass for the 1st of the next.
    if (day && time && kube::FormatTimestamp(*day) == midnight)
      return floor<std::chrono::milliseconds>(*time) +
             std::chrono::milliseconds(std::stoi((parts.str(3) + "000").substr(0, 3)));
  }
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
