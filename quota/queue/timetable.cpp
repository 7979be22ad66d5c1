#include "quota/queue/timetable.h"

#include <algorithm>

namespace fedquota::quota {

Booking Booking::Of(const Ticket& ticket) {
  return {ticket.rank.key, Classed(ticket.need, ticket.preemptibility), Classed(ticket.has, ticket.preemptibility),
          ticket.run_limit};
}

Timetable::Timetable(const Ledger& ledger, const std::string& ns) : limits_(ledger.limits()), time_(limits_.seconds()) {
  for (const std::string& other : limits_.running()) {
    if (other != ns && !limits_.ShareTree(ns, other)) continue;
    const std::optional<int64_t> cap = limits_.MaxRunTimeOf(other);
    for (const auto& [name, run] : limits_.StateOf(other).runs.all()) {
      const std::optional<int64_t> end = run.End(cap, *time_);
      // Work that is long past its limit is evidently not kept to it.
      if (end && *end + kSecondsToEnd >= *time_) ends_.emplace(*end, std::pair(other, &run.charge));
    }
  }
}

void Timetable::Replace(const std::string& ns, const Charge& gone, const Charge& come) {
  for (const Meter& meter : limits_.MetersOf(ns)) {
    const Amounts before = meter.Measure(gone);
    const Amounts after = meter.Measure(come);
    for (const Membership& membership : meter.memberships()) trial_.Replace(*membership.node, before, after);
  }
}

bool Timetable::Fits(const Booking& booking) const {
  for (const Meter& meter : limits_.MetersOf(booking.key.ns)) {
    const Amounts more = meter.Measure(booking.need).Beyond(meter.Measure(booking.has));
    for (const Membership& membership : meter.memberships()) {
      const Node& node = *membership.node;
      for (size_t key = 0; node.tree->Denies() && key < node.tree->keys.size(); ++key) {
        if (trial_.Lacks(node, key, more[node.Measured(key)])) return false;
      }
    }
  }
  return true;
}

std::optional<int64_t> Timetable::Start(const Booking& booking) {
  while (time_ && !Fits(booking)) {
    if (ends_.empty()) return time_ = std::nullopt;
    const auto ended = ends_.extract(ends_.begin());
    time_ = std::max(*time_, ended.key());
    Replace(ended.mapped().first, *ended.mapped().second, {});
  }
  if (!time_) return time_;
  const Charge& more =
      started_.emplace_back(AtMost(booking.need, ByResource(booking.need).Beyond(ByResource(booking.has))));
  Replace(booking.key.ns, {}, more);
  if (booking.run_limit)
    ends_.emplace(*time_ + *booking.run_limit, std::pair(booking.key.ns, &started_.emplace_back(OfPods(more))));
  return time_;
}

}  // namespace fedquota::quota
