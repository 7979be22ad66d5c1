#include "quota/replication/carried_allowances.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

constexpr std::chrono::seconds kRelistInterval{1};

}  // namespace

void CarriedAllowances::Hold() {
  std::vector<UnknownWrites> writes;
  writes.reserve(carried_.size());
  for (const Carried& carried : carried_)
    writes.push_back(
        {carried.allowance.Namespaces(), carried.allowance.amounts, carried.stage == Stage::kAwaitingMembers});
  ledger_.SetUnknownWrites(std::move(writes));
}

void CarriedAllowances::Replace(const std::vector<Allowance>& allowances, Instant now) {
  carried_.clear();
  for (const Allowance& allowance : allowances)
    carried_.push_back({++last_id_, allowance, now - std::chrono::milliseconds(allowance.age_ms)});
  Hold();
}

bool CarriedAllowances::Reached(const Carried& carried) const {
  if (!carried.listed) return false;
  size_t index = 0;
  for (const Source& named : carried.allowance.sources) {
    if (!named.cluster.empty()) continue;
    const SourceSync* source = sources_.Find(named);
    const Revision& listed = carried.listed->at(index++);
    if (source != nullptr && source->state() != SourceState::kAbsent && !source->Reached(listed)) return false;
  }
  return true;
}

bool CarriedAllowances::MembersAreLive(const Carried& carried) const {
  return std::ranges::all_of(carried.allowance.sources, [&](const Source& named) {
    const SourceSync* source = sources_.Find(named);
    return named.cluster.empty() || source == nullptr || source->state() == SourceState::kAbsent || source->Live();
  });
}

std::vector<std::string> CarriedAllowances::Advance(Instant now) {
  std::vector<std::string> freed;
  bool released = false;
  for (Carried& carried : carried_) {
    if (carried.stage == Stage::kReleasing && Reached(carried)) {
      carried.stage = Stage::kAwaitingMembers;
      released = true;
    }
    if (carried.stage == Stage::kCatchingUp && Reached(carried)) carried.stage = Stage::kHolding;
    if (carried.stage != Stage::kHolding || now - carried.since < write_window_) continue;
    carried.stage = Stage::kReleasing;
    carried.listed.reset();
    carried.next_list = now;
  }
  std::erase_if(carried_, [&](const Carried& carried) {
    const bool over = carried.stage == Stage::kAwaitingMembers && MembersAreLive(carried);
    const Allowance& allowance = carried.allowance;
    if (over)
      freed.push_back(allowance.ns.empty() ? std::to_string(allowance.shared_by.size()) + " namespaces of a Budget"
                                           : allowance.ns);
    return over;
  });
  if (released || !freed.empty()) Hold();
  return freed;
}

std::vector<ListCall> CarriedAllowances::NextLists(Instant now) {
  std::vector<ListCall> calls;
  for (Carried& carried : carried_) {
    if (now < carried.next_list) continue;
    carried.next_list = Instant::max();
    ListCall& call = calls.emplace_back(ListCall{carried.id, carried.allowance.ns, carried.allowance.sources});
    std::erase_if(call.sources, [](const Source& source) { return !source.cluster.empty(); });
  }
  return calls;
}

void CarriedAllowances::Answer(uint64_t id, const Reply<std::vector<Revision>>& reply, Instant now) {
  for (Carried& carried : carried_) {
    if (carried.id != id) continue;
    if (reply) {
      carried.listed = *reply;
    } else {
      carried.next_list = now + kRelistInterval;
    }
  }
}

bool CarriedAllowances::Behind(const std::string& ns) const {
  return std::any_of(carried_.begin(), carried_.end(), [&](const Carried& carried) {
    if (carried.stage != Stage::kCatchingUp || Reached(carried)) return false;
    const Limits& limits = ledger_.limits();
    const auto shares = [&](const std::string& other) { return limits.ShareTree(ns, other); };
    return carried.allowance.Has(ns) ||
           (!limits.StateOf(ns).candidates.empty() && std::ranges::any_of(carried.allowance.Namespaces(), shares));
  });
}

std::vector<Allowance> CarriedAllowances::Aged(Instant now) const {
  std::vector<Allowance> aged;
  for (const Carried& carried : carried_)
    aged.emplace_back(carried.allowance).age_ms = Milliseconds(now - carried.since);
  return aged;
}

}  // namespace fedquota::quota
