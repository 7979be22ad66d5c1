#include "service/dispatch.h"

#include <algorithm>

namespace fedquota::service {

std::vector<quota::Order> Dispatch::Next(const Clock& clock, Duration epoch) {
  std::vector<quota::Order> orders;
  core_.InSteps([&] {
    const Instant now = clock();
    if (!core_.Unavailable("", "", now).empty()) {
      core_.queue.Rest();
      return true;
    }
    const bool more = core_.queue.Advance(core_.JudgeAt(now), now, epoch);
    orders = core_.queue.TakeOrders();
    return !more || !orders.empty();
  });
  return orders;
}

void Dispatch::Done(const quota::Order& order, bool stored, Instant now) {
  core_.Locked([&] { core_.queue.Done(order, stored, now); });
}

bool Dispatch::Busy() const {
  return core_.Locked([&] { return core_.queue.busy() || !core_.ledger.roster().changed.empty(); });
}

std::map<std::string, Dispatch::Line> Dispatch::Lines() const {
  std::map<std::string, Line> lines;
  std::string last;
  core_.InSteps([&] {
    const quota::Lines& all = core_.queue.lines();
    const auto ns = all.waiting().upper_bound(last);
    if (ns == all.waiting().end()) return true;
    last = *ns;
    for (const auto& [name, member] : all.Find(last)->members) {
      if (!member.in_line) continue;
      Line& line = lines[last];
      line.since = line.waiting++ == 0 ? member.ticket.since : std::min(line.since, member.ticket.since);
    }
    return false;
  });
  return lines;
}

}  // namespace fedquota::service
