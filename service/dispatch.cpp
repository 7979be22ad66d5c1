#include "service/dispatch.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "quota/queue/listing.h"
#include "quota/queue/timetable.h"

namespace fedquota::service {

std::vector<quota::Order> Dispatch::Next(const Clock& clock) {
  std::vector<quota::Order> orders;
  core_.InSteps([&] {
    const Instant now = clock();
    if (!core_.Unavailable("", "", now).empty()) {
      core_.queue.Rest();
      return true;
    }
    core_.SetTime(now);
    const bool more = core_.queue.Advance(core_.JudgeAt(now), now, core_.calendar.epoch());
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

std::set<std::string> Dispatch::TakeChangedLines() {
  return core_.Locked([&] { return core_.queue.TakeChangedLines(); });
}

std::vector<Dispatch::Place> Dispatch::PlacesIn(const std::string& budget) const {
  const std::string line = quota::LimitId{quota::LimitId::Kind::kBudget, budget}.ToString();
  const auto namespaces = [&]() -> const std::set<std::string>& {
    static const std::set<std::string> kNone;
    const quota::BudgetNode* node = core_.ledger.limits().stored_budgets().Find(budget);
    return node != nullptr ? node->namespaces : kNone;
  };
  std::map<quota::Rank, bool> ranks;
  core_.ForEach(namespaces, Core::kStep, [&](const std::string& ns) {
    const quota::Lines::Namespace* own = core_.queue.lines().Find(ns);
    if (own == nullptr) return;
    for (const auto& [name, queued] : own->workloads) {
      if (queued.ticket.line != line || !IsListed(core_.ledger, queued.ticket)) continue;
      quota::Rank rank = queued.ticket.rank;
      rank.reclaims = false;
      ranks.emplace(std::move(rank), HasPlace(queued.ticket));
    }
  });
  std::vector<Place> places;
  places.reserve(ranks.size());
  for (int place = 0; const auto& [rank, has_place] : ranks) places.push_back({rank.key, has_place ? ++place : 0});
  if (places.empty()) return places;
  core_.AfterOthers([&] {
    quota::Timetable timetable(core_.ledger, places.front().key.ns);
    for (Place& place : std::span(places).first(std::min(places.size(), quota::kMaxListed))) {
      if (const quota::QueuedWorkload* queued = core_.queue.lines().Find(place.key))
        place.latest_start = timetable.Start(queued->ticket);
    }
  });
  return places;
}

Json Dispatch::ListingOf(const Place& place, Instant now) const {
  return core_.AfterOthers([&] {
    const std::optional<quota::Ticket> ticket = TicketOf(core_.ledger, place.key, core_.ledger.Get(place.key));
    return ticket && IsListed(core_.ledger, *ticket)
               ? quota::ListingOf(core_.ledger, *ticket, place.place, core_.JudgeAt(now), place.latest_start)
               : Json();
  });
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
