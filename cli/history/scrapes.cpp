#include "cli/history/scrapes.h"

#include <algorithm>

namespace fedquota::cli {
using std::chrono::milliseconds;

std::optional<milliseconds> Scrapes::Interval() const {
  std::vector<milliseconds> intervals;
  for (const auto& [replica, times] : by_replica_) {
    for (auto time = std::next(times.begin()); time != times.end(); ++time)
      intervals.push_back(*time - *std::prev(time));
  }
  if (intervals.empty()) return std::nullopt;
  std::sort(intervals.begin(), intervals.end());
  return intervals[(intervals.size() - 1) / 2];
}

std::vector<Span> Scrapes::Gaps(const Span& span, milliseconds interval) const {
  // The ends of the span stand in for scrapes where there is none beyond them.
  std::set<Moment> times;
  for (const auto& [replica, own] : by_replica_) times.insert(own.begin(), own.end());
  if (times.empty() || *times.begin() > span.from) times.insert(span.from - interval / 2);
  if (*times.rbegin() < span.to - interval) times.insert(span.to + interval / 2);
  std::vector<Span> gaps;
  for (auto time = std::next(times.begin()); time != times.end(); ++time) {
    const Span gap{std::max(*std::prev(time) + interval / 2, span.from), std::min(*time - interval / 2, span.to)};
    if (*time - *std::prev(time) > LifeOfScrape(interval) && gap.from < gap.to) gaps.push_back(gap);
  }
  return gaps;
}

}  // namespace fedquota::cli
