#include "quota/queue/lines.h"

#include <utility>

namespace fedquota::quota {

const Lines::Namespace* Lines::Find(const std::string& ns) const {
  const auto found = namespaces_.find(ns);
  return found == namespaces_.end() ? nullptr : &found->second;
}

const Member* Lines::Find(const EntryKey& key) const {
  const Namespace* ns = Find(key.ns);
  return ns != nullptr && ns->members.contains(key.name) ? &ns->members.at(key.name) : nullptr;
}

Member* Lines::Find(const EntryKey& key) {
  return std::as_const(*this).Find(key) != nullptr ? &namespaces_.at(key.ns).members.at(key.name) : nullptr;
}

void Lines::Count(const std::string& ns, int64_t priority, bool joins) {
  Namespace& line = namespaces_[ns];
  ++changes_;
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
  if (line.members.empty() && line.arrivals.empty()) namespaces_.erase(ns);
}

void Lines::SetInLine(Member& member, bool in_line) {
  if (std::exchange(member.in_line, in_line) == in_line) return;
  const Rank& rank = member.ticket.rank;
  Namespace& line = namespaces_.at(rank.key.ns);
  std::set<Rank>& alike = line.shapes[member.ticket.shape];
  if (!alike.empty()) line.heads.erase(*alike.begin());
  if (in_line) {
    alike.insert(rank);
  } else {
    alike.erase(rank);
  }
  if (alike.empty()) {
    line.shapes.erase(member.ticket.shape);
  } else {
    line.heads.insert(*alike.begin());
  }
  Count(rank.key.ns, rank.priority, in_line);
}

void Lines::IndexYielding(const Member& member, bool present) {
  const Ticket& ticket = member.ticket;
  Namespace& line = namespaces_.at(ticket.ns());
  line.preemptible.erase(ticket.rank);
  line.leaving.erase(ticket.rank.key.name);
  if (present && ticket.preemptible) line.preemptible.insert(ticket.rank);
  if (present && (ticket.stage == Stage::kLeaving || member.take_back_until != Instant()))
    line.leaving.insert(ticket.rank.key.name);
  if (line.preemptible.empty() && line.leaving.empty()) {
    yielding_.erase(ticket.ns());
  } else {
    yielding_.insert(ticket.ns());
  }
}

void Lines::TakeBack(Member& victim, Instant until) {
  victim.take_back_until = until;
  IndexYielding(victim, true);
}

Member& Lines::Put(Ticket ticket) {
  const auto [place, is_new] = namespaces_[ticket.ns()].members.try_emplace(ticket.rank.key.name);
  Member& member = place->second;
  SetInLine(member, false);
  if (!is_new) IndexYielding(member, false);
  if (member.ticket.binding.uid != ticket.binding.uid) member = {};
  if (ticket.stage != Stage::kPlaced) member.take_back_until = {};
  member.ticket = std::move(ticket);
  IndexYielding(member, true);
  return member;
}

void Lines::Erase(const EntryKey& key) {
  Member* member = Find(key);
  if (member == nullptr) return;
  SetInLine(*member, false);
  IndexYielding(*member, false);
  namespaces_.at(key.ns).members.erase(key.name);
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
