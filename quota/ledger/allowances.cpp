#include "quota/ledger/allowances.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

// An allowance costs a namespace room for a minute if the leader crashes. So only a busy one gets it, for a quarter
// of its free room at most, and only while it stays busy.
constexpr int kBusyWrites = 6;
constexpr std::chrono::seconds kIdle{3};
constexpr int64_t kWritesInFlight = 512;
constexpr size_t kMaxAllowances = 32;

Quantity Quarter(Quantity amount) { return amount.Times(Quantity::Milli(250)); }

}  // namespace

uint64_t Allowances::Draw(const std::string& ns, const Source& source, uint64_t hold_id, const Claimed& claimed,
                          Instant now) {
  if (!claimed.matters) return 0;
  const uint64_t ticket = ++last_ticket_;
  if (!claimed.additive) return ticket;
  if (claimed.amounts.empty()) return 0;
  Settle(ns, hold_id);
  Activity& activity = namespaces_[ns];
  activity.writes = now - activity.last_write < kIdle ? std::min(activity.writes + 1, kBusyWrites) : 1;
  activity.last_write = now;
  activity.largest.Raise(claimed.amounts);
  activity.sources.try_emplace(source.Id(), source);

  const std::vector<Source>& allowed = activity.in_force.sources;
  Amounts drawn = activity.drawn;
  drawn.Add(claimed.amounts);
  if (!activity.in_force.amounts.Covers(drawn) ||
      std::none_of(allowed.begin(), allowed.end(), [&](const Source& one) { return one.Id() == source.Id(); })) {
    return ticket;
  }
  activity.drawn = std::move(drawn);
  activity.drafts[hold_id] = {ticket, claimed.amounts};
  return 0;
}

void Allowances::Settle(const std::string& ns, uint64_t hold_id) {
  const auto activity = namespaces_.find(ns);
  if (activity == namespaces_.end()) return;
  if (const auto draft = activity->second.drafts.extract(hold_id))
    activity->second.drawn = activity->second.drawn.Beyond(draft.mapped().amounts);
}

std::vector<Allowance> Allowances::Propose(const State& state, Instant now) {
  std::erase_if(namespaces_, [&](const auto& item) { return now - item.second.last_write >= kIdle; });
  proposed_at_ticket_ = last_ticket_;
  std::vector<Allowance> allowances;
  for (auto& [ns, activity] : namespaces_) {
    activity.proposed = {ns, {}, {}};
    if (activity.writes >= kBusyWrites && allowances.size() < kMaxAllowances) {
      for (const auto& [resource, largest] : activity.largest) {
        const int64_t writes = std::min(Quarter(state.BookOf(ns).Free(resource)).FloorDivide(largest), kWritesInFlight);
        activity.proposed.amounts.Add(resource, largest.Times(writes));
      }
      for (const auto& source : activity.sources) activity.proposed.sources.push_back(source.second);
      if (!activity.proposed.amounts.empty()) allowances.push_back(activity.proposed);
    }
    activity.in_force.amounts.Lower(activity.proposed.amounts);
  }
  return allowances;
}

void Allowances::Published() {
  for (auto& [ns, activity] : namespaces_) {
    activity.in_force = activity.proposed;
    std::vector<uint64_t> published;
    for (const auto& [id, draft] : activity.drafts) {
      if (draft.ticket <= proposed_at_ticket_) published.push_back(id);
    }
    for (const uint64_t id : published) Settle(ns, id);
  }
}

}  // namespace fedquota::quota
