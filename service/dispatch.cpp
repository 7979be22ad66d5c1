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
  return core_.Locked([&] { return core_.queue.busy(); });
}

std::map<std::string, Dispatch::Line> Dispatch::Lines() const {
  std::map<std::string, Line> lines;
  const auto waiting = [&]() -> const auto& { return core_.queue.lines().waiting(); };
  core_.ForEach(waiting, 1, [&](const std::string& ns) {
    for (const auto& [name, queued] : core_.queue.lines().Find(ns)->workloads) {
      if (!queued.pending()) continue;
      Line& line = lines[ns];
      line.since = line.waiting++ == 0 ? queued.ticket.since : std::min(line.since, queued.ticket.since);
    }
  });
  return lines;
}

}  // namespace fedquota::service
