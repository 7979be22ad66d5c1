#include "quota/queue/lines.h"

#include <utility>

namespace fedquota::quota {

QueuedWorkload::State QueuedWorkload::Next(const Ticket& next, bool queues) const {
  const bool parked = next.spec().Parked();
  if (next.stage == Stage::kPlaced) return state == State::kPreempted ? state : State::kOutside;
  if (!queues || next.stage == Stage::kLeaving || next.stage == Stage::kHeldBack) return State::kOutside;
  // A workload that is not parked was promised its room at apply, and needs no patch.
  if (next.stage == Stage::kReleased) return has_room() ? state : (parked ? State::kReserved : State::kReleased);
  // The workload's room may have lapsed with no word from the scheduler.
  const bool unheard = state == State::kUnplaceable || (has_room() && !refused);
  return unheard && !parked ? State::kUnplaceable : State::kPending;
}

const Lines::Namespace* Lines::Find(const std::string& ns) const {
  const auto found = namespaces_.find(ns);
  return found == namespaces_.end() ? nullptr : &found->second;
}

const QueuedWorkload* Lines::Find(const EntryKey& key) const {
  const Namespace* ns = Find(key.ns);
  return ns != nullptr && ns->workloads.contains(key.name) ? &ns->workloads.at(key.name) : nullptr;
}

QueuedWorkload* Lines::Find(const EntryKey& key) {
  return std::as_const(*this).Find(key) != nullptr ? &namespaces_.at(key.ns).workloads.at(key.name) : nullptr;
}

void Lines::Count(const std::string& ns, int64_t priority, bool joins) {
  Namespace& line = namespaces_[ns];
  if (line.waiting == (joins ? 0 : 1)) switched_.insert(ns);
  if (joins) {
    ++line.by_priority[priority];
    if (line.waiting++ == 0) waiting_.insert(ns);
    return;
  }
  if (--line.by_priority[priority] == 0) line.by_priority.erase(priority);
  if (--line.waiting == 0) waiting_.erase(ns);
}

void Lines::Tidy(const std::string& ns) {
  const Namespace& line = namespaces_.at(ns);
  if (line.workloads.empty() && line.arrivals.empty()) namespaces_.erase(ns);
}

void Lines::IndexPending(const Ticket& ticket, bool present) {
  const Rank& rank = ticket.rank;
  Namespace& line = namespaces_.at(rank.key.ns);
  std::set<Rank>& alike = line.shapes[ticket.shape];
  if (!alike.empty()) line.heads.erase(*alike.begin());
  if (present) {
    alike.insert(rank);
  } else {
    alike.erase(rank);
  }
  if (alike.empty()) {
    line.shapes.erase(ticket.shape);
  } else {
    line.heads.insert(*alike.begin());
  }
  Count(rank.key.ns, rank.priority, present);
}

void Lines::Index(const QueuedWorkload& queued, bool present) {
  const Ticket& ticket = queued.ticket;
  if (queued.pending()) IndexPending(ticket, present);
  Namespace& line = namespaces_.at(ticket.ns());
  line.preemptible.erase(ticket.rank);
  line.leaving.erase(ticket.rank.key.name);
  if (present && ticket.preemptible) line.preemptible.insert(ticket.rank);
  if (present && (ticket.stage == Stage::kLeaving || queued.state == QueuedWorkload::State::kPreempted))
    line.leaving.insert(ticket.rank.key.name);
  if (line.preemptible.empty() && line.leaving.empty()) {
    yielding_.erase(ticket.ns());
  } else {
    yielding_.insert(ticket.ns());
  }
}

void Lines::Enter(QueuedWorkload& queued, QueuedWorkload::State state, Instant now) {
  Index(queued, false);
  queued.state = state;
  queued.since = now;
  Index(queued, true);
}

QueuedWorkload& Lines::Put(Ticket ticket, bool queues, Instant now) {
  const auto [place, is_new] = namespaces_[ticket.ns()].workloads.try_emplace(ticket.rank.key.name);
  QueuedWorkload& queued = place->second;
  if (!is_new) Index(queued, false);
  if (queued.ticket.binding.uid != ticket.binding.uid) queued = {};
  const QueuedWorkload::State next = queued.Next(ticket, queues);
  if (std::exchange(queued.state, next) != next) queued.since = now;
  queued.ticket = std::move(ticket);
  Index(queued, true);
  return queued;
}

void Lines::Erase(const EntryKey& key) {
  QueuedWorkload* queued = Find(key);
  if (queued == nullptr) return;
  Index(*queued, false);
  namespaces_.at(key.ns).workloads.erase(key.name);
  Tidy(key.ns);
}

void Lines::Arrive(const EntryKey& key, Arrival arrival) {
  if (!namespaces_[key.ns].arrivals.emplace(key.name, arrival).second) return;
  Count(key.ns, arrival.priority, true);
  arrivals_by_age_.emplace_back(arrival.until, key);
}

int64_t Lines::TakeArrival(const EntryKey& key) {
  const auto line = namespaces_.find(key.ns);
  if (line == namespaces_.end()) return 0;
  const auto arrival = line->second.arrivals.extract(key.name);
  if (!arrival) return 0;
  Count(key.ns, arrival.mapped().priority, false);
  Tidy(key.ns);
  return arrival.mapped().micros;
}

void Lines::ExpireArrivals(Instant now) {
  for (; !arrivals_by_age_.empty() && arrivals_by_age_.front().first <= now; arrivals_by_age_.pop_front())
    TakeArrival(arrivals_by_age_.front().second);
}

}  // namespace fedquota::quota
