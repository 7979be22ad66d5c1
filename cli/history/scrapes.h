#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cli/history/span.h"

namespace fedquota::cli {

// When Prometheus has scraped each ready replica.
class Scrapes {
 public:
  void Add(const std::string& replica, Moment time) { by_replica_[replica].insert(time); }

  // The usual time between two scrapes of one replica. Nothing if none was scraped twice.
  std::optional<std::chrono::milliseconds> Interval() const;
  // The parts of a span in which a scrape was due and no replica had one.
  std::vector<Span> Gaps(const Span& span, std::chrono::milliseconds interval) const;

 private:
  std::map<std::string, std::set<Moment>> by_replica_;
};

// How long a scrape counts for. Scrapes are not quite regular.
inline std::chrono::milliseconds LifeOfScrape(std::chrono::milliseconds interval) { return interval * 3 / 2; }

}  // namespace fedquota::cli
