#pragma once

#include <deque>
#include <optional>
#include <set>

#include "quota/hours/use_meter.h"

namespace fedquota::quota {

// Adds up the hours. Every replica notes what the Budgets use, and keeps the last minutes of that. The leader also has
// the timesheet, and books those notes into it from where its predecessor stopped. A time of which it has no notes is a
// gap, and is booked from the objects' own times.
//
// Lengths of time are monotonic, so no wall clock adds to them. Like the ledger it has no lock and reads no clock.
// `epoch` is what makes an Instant a time since 1970.
class Timekeeper {
 public:
  struct Gap {
    Instant from;
    Instant to;
  };

  // Notes that are further apart than `patience` have a gap between them.
  Timekeeper(Ledger& ledger, Duration patience) : ledger_(ledger), meter_(ledger), patience_(patience) {}
  Timekeeper(const Timekeeper&) = delete;
  Timekeeper& operator=(const Timekeeper&) = delete;
  ~Timekeeper() { Close(); }

  // Call this until it returns false before each Note.
  bool Measure() { return meter_.Step(); }
  // The use of the last note has lasted until now. `current` is whether the ledger shows what is in use now.
  void Note(Instant now, bool current);

  // Takes the stored timesheet, which is complete up to `through`.
  void Open(Timesheet timesheet, Instant through);
  // This replica no longer decides.
  void Close();
  // Books the notes as far as they go, and returns the gap at which it has had to stop, if any.
  std::optional<Gap> Book(Duration epoch);
  // A gap is filled by Fill for each run in it, and then EndGap. The run's time is in seconds by `run_epoch`.
  void Fill(const Gap& gap, const PastRun& run, Duration run_epoch, Duration epoch);
  void EndGap(const Gap& gap, Duration epoch);

  // Has a Budget's status show its hours and its past borrowing, if those have moved far enough or for long enough.
  void Show(const BudgetNode& node, Instant now, Duration interval);

  // Null unless it is open.
  const Timesheet* timesheet() const { return timesheet_ ? &*timesheet_ : nullptr; }
  // The days that have changed since this was last asked, in the order in which they are to be stored.
  std::vector<int64_t> TakeChangedDays() { return std::exchange(changed_days_, {}); }

 private:
  struct Notes {
    Instant from;
    Instant to;
    std::shared_ptr<const FleetUse> use;
  };

  void BookAll(const FleetUse& fleet, Instant to, Duration epoch);

  Ledger& ledger_;
  UseMeter meter_;
  const Duration patience_;
  std::deque<Notes> notes_;
  bool noting_ = false;  // the last of them goes on
  std::optional<Timesheet> timesheet_;
  Instant booked_;
  std::vector<int64_t> changed_days_;
  std::map<std::string, Instant> shown_at_;  // by Budget
};

}  // namespace fedquota::quota
