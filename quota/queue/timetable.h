#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "quota/queue/ticket.h"

namespace fedquota::quota {

// How long a workload's own controller has to end it, before fedquota stops it through its binding.
inline constexpr int64_t kSecondsToEnd = 90;

// The room that a waiting workload asks for, and for how long.
struct Booking {
  EntryKey key;
  Charge need;  // as the limits get it
  Charge has;
  std::optional<int64_t> run_limit{};

  static Booking Of(const Ticket& ticket);
};

// Plays the future of some limits forward. Work gives its room back when its run-time limit is reached, and work with
// no limit never does.
class Timetable {
 public:
  // For the limits that bound this namespace, and all work under those.
  Timetable(const Ledger& ledger, const std::string& ns);

  // When a workload has its room at the latest, in seconds since 1970, if it goes next after those that were given
  // before. Nothing if work with no limit is in its way, or in theirs.
  std::optional<int64_t> Start(const Booking& booking);
  // The same for a workload in line. One that has its room is counted already, and has no start to wait for.
  std::optional<int64_t> Start(const Ticket& ticket) {
    return ticket.stage == Stage::kWaiting && ticket.spec().Parked() && time_ ? Start(Booking::Of(ticket))
                                                                              : std::nullopt;
  }

 private:
  bool Fits(const Booking& booking) const;
  void Replace(const std::string& ns, const Charge& gone, const Charge& come);

  const Limits& limits_;
  Trial trial_{Posting::kHeld};
  std::optional<int64_t> time_;
  std::multimap<int64_t, std::pair<std::string, const Charge*>> ends_;  // each with its namespace
  std::deque<Charge> started_;
};

}  // namespace fedquota::quota
