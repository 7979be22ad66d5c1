#pragma once

#include <map>
#include <string>
#include <vector>

#include "service/core.h"

namespace fedquota::service {

// The queue behind the lock, for whoever carries out its orders.
class Dispatch {
 public:
  struct Line {
    size_t waiting = 0;
    int64_t since = 0;  // when the one that has waited longest began to, in seconds since 1970
  };

  explicit Dispatch(Core& core) : core_(core) {}

  // Advances the queue a step at a time, until it has orders or nothing to do.
  std::vector<quota::Order> Next(const Clock& clock);
  void Done(const quota::Order& order, bool stored, Instant now);
  // Whether something waits or has been refused, so that Next should be asked often.
  bool Busy() const;
  // By namespace, on the leader.
  std::map<std::string, Line> Lines() const;
  // The Budgets whose lines have changed since this was last asked.
  std::set<std::string> TakeChangedLines();

  // A workload in a Budget's line.
  struct Place {
    quota::EntryKey key;
    int place = 0;  // 0 if it has none
    std::optional<int64_t> latest_start{};
  };
  // All that `fedquota queue` lists of a Budget's line, in order.
  std::vector<Place> PlacesIn(const std::string& budget) const;
  // Null if the workload has left the line since.
  Json ListingOf(const Place& place, Instant now) const;

 private:
  Core& core_;
};

}  // namespace fedquota::service
