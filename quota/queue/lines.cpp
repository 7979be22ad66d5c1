#include "quota/queue/lines.h"

#include <utility>

namespace fedquota::quota {

QueuedWorkload::State QueuedWorkload::Next(const Ticket& next, bool queues, bool backs_off) const {
  const bool parked = next.spec().Parked();
  if (next.runs && state == State::kPreempted) return state;
  if (!queues || !next.waits()) return State::kOutside;
  // A workload that is not parked was promised its room at apply, and needs no patch.
  if (next.stage == Stage::kReleased) return has_room() ? state : (parked ? State::kReserved : State::kReleased);
  if (parked && backs_off) return State::kBackingOff;
  if (next.nowhere) return State::kUnplaceable;
  // The workload's room may have lapsed with no word from the scheduler.
  const bool unheard = state == State::kUnplaceable || ((has_room() || next.parking().unplaceable) && !hearsay.refused);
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

const QueuedWorkload* Lines::NextHead(const std::string& line, const std::optional<Rank>& passed) const {
  const auto heads = heads_.find(line);
  if (heads == heads_.end()) return nullptr;
  const auto head = passed ? heads->second.upper_bound(*passed) : heads->second.begin();
  return head == heads->second.end() ? nullptr : Find(head->key);
}

void Lines::Count(const std::string& ns, int64_t priority, bool joins) {
  Namespace& line = namespaces_[ns];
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
  // A namespace's workloads change lines one at a time.
  const std::string shape = ticket.line + ' ' + ticket.shape;
  std::set<Rank>& alike = line.shapes[shape];
  std::set<Rank>& heads = heads_[ticket.line];
  if (!alike.empty()) heads.erase(*alike.begin());
  if (present) {
    alike.insert(rank);
  } else {
    alike.erase(rank);
  }
  if (alike.empty()) {
    line.shapes.erase(shape);
  } else {
    heads.insert(*alike.begin());
  }
  if (heads.empty()) heads_.erase(ticket.line);
  Count(rank.key.ns, rank.priority, present);
}

void Lines::Index(const QueuedWorkload& queued, bool present) {
  const Ticket& ticket = queued.ticket;
  if (queued.pending()) IndexPending(ticket, present);
  Namespace& line = namespaces_.at(ticket.ns());
  line.preemptible.erase(queued.VictimRank());
  line.leaving.erase(ticket.rank.key.name);
  if (present && ticket.preemptible) line.preemptible.insert(queued.VictimRank());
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

QueuedWorkload& Lines::Put(Ticket ticket, int64_t placed_at, bool queues, bool backs_off, Instant now) {
  const auto [place, is_new] = namespaces_[ticket.ns()].workloads.try_emplace(ticket.rank.key.name);
  QueuedWorkload& queued = place->second;
  if (!is_new) Index(queued, false);
  if (queued.ticket.binding.uid != ticket.binding.uid) queued = {};
  const QueuedWorkload::State next = queued.Next(ticket, queues, backs_off);
  if (std::exchange(queued.state, next) != next) queued.since = now;
  queued.ticket = std::move(ticket);
  queued.placed_at = placed_at;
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

bool Lines::AnyArrival(Instant until, const std::function<bool(const EntryKey&, const Arrival&)>& test) const {
  for (auto item = arrivals_by_age_.rbegin(); item != arrivals_by_age_.rend() && item->first > until; ++item) {
    const EntryKey& key = item->second;
    const Namespace* line = Find(key.ns);
    if (line != nullptr && line->arrivals.contains(key.name) && test(key, line->arrivals.at(key.name))) return true;
  }
  return false;
}

void Lines::ExpireArrivals(Instant now) {
  for (; !arrivals_by_age_.empty() && arrivals_by_age_.front().first <= now; arrivals_by_age_.pop_front())
    TakeArrival(arrivals_by_age_.front().second);
}

}  // namespace fedquota::quota
