#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/calendar.h"
#include "quota/limits/limits.h"

namespace fedquota::cli {

// What has become of the jobs of one Budget, and what it and those below it have used.
struct BudgetOutcome {
  // Each figure is the amount times the seconds for which it has held.
  struct Held {
    double used = 0;
    double owned = 0;
    double borrowed = 0;

    void Add(const Held& more) { *this = {used + more.used, owned + more.owned, borrowed + more.borrowed}; }
  };
  // A part of the whole time, for charts.
  struct Slot {
    std::map<std::string, Held> held{};          // by resource, in the units of a report
    double waiting = 0;                          // jobs times seconds
    std::map<std::string, double> hours_left{};  // at its end
  };

  std::vector<int64_t> waits{};  // of its jobs that have ended, in seconds
  int64_t jobs = 0;
  int64_t refused = 0;
  int64_t taken_back = 0;
  int64_t cut_short = 0;                       // by their run-time limit
  int64_t waiting_within_nominal = 0;          // the seconds in which a job waited that its own nominal had room for
  std::map<std::string, double> lost_hours{};  // by resource: those of runs that were taken back
  std::vector<Slot> slots{};
};

// The outcome of a rehearsal, by Budget. Its slots all have one length, which doubles as the time grows.
class Outcomes {
 public:
  // What waits in one Budget: how many jobs have each request.
  using Waiting = std::vector<std::pair<quota::Amounts, int64_t>>;

  explicit Outcomes(int64_t start) : time_{start, start} {}

  // The limits and what waits have been as they are from the last call until now.
  void Pass(int64_t until, const quota::Limits& limits, const std::map<std::string, Waiting>& waiting);

  const TimeSpan& time() const { return time_; }
  TimeSpan TimeOfSlot(size_t slot) const;

  std::map<std::string, BudgetOutcome> budgets;

 private:
  void DoubleSlots();
  void AddToSlot(int64_t seconds, const quota::Limits& limits, const std::map<std::string, Waiting>& waiting);

  TimeSpan time_;
  int64_t slot_seconds_ = 1;
};

}  // namespace fedquota::cli
