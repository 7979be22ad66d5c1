#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "service/core.h"

namespace fedquota::service {

// The hours behind the lock. quota/hours/timekeeper.h has the meaning of each step.
class Timekeeping {
 public:
  using Gap = quota::Timekeeper::Gap;

  explicit Timekeeping(Core& core) : core_(core) {}

  // Follows the wall clock, notes what is in use, and on the leader books it. Call it a few times a second, from one
  // thread. `wall` is the time since 1970, and `members` are all whose pods may be followed.
  void Tick(Instant now, Duration wall, const std::set<std::string>& members);

  // The rest are called by one other thread.
  bool HasBudgets() const;
  bool HasHours() const;
  Duration Epoch() const;
  void Open(quota::Timesheet timesheet, Instant through);
  void Close();
  // For the refusals while it is not open.
  void SetCause(std::string cause);
  std::optional<Gap> Book();
  // The members whose ended pods bear on a gap.
  std::set<std::string> Followed() const;
  // `skew` is by how much this replica's clock is ahead of the one that the objects' times are by.
  void Fill(const Gap& gap, std::vector<quota::Object> ended_pods, Duration skew);
  // The days that have changed since this was last asked, in the order in which they are to be stored.
  std::vector<int64_t> TakeChangedDays();
  // Null if it is not open, or has no such day.
  Json SpecOf(int64_t day) const;

 private:
  // Whether the ledger shows what is in use. It needs the lock.
  bool IsCurrent(Instant now, const std::set<std::string>& members);

  Core& core_;
  // These are under the lock.
  std::optional<Instant> ready_since_;
  bool current_ = false;
};

}  // namespace fedquota::service
