#include "quota/replication/carried_allowances.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

constexpr std::chrono::seconds kRetryInterval{1};

}  // namespace

void CarriedAllowances::Hold(const std::string& ns) {
  Amounts amounts;
  for (const Carried& carried : carried_) {
    if (carried.allowance.ns == ns) amounts.Add(carried.allowance.amounts);
  }
  ledger_.SetUnknownWrites(ns, amounts);
}

void CarriedAllowances::Replace(const std::vector<Allowance>& allowances, Instant now) {
  for (const Carried& earlier : std::exchange(carried_, {})) Hold(earlier.allowance.ns);
  for (const Allowance& allowance : allowances) {
    carried_.push_back({++last_id_, allowance, now - std::chrono::milliseconds(allowance.age_ms)});
    Hold(allowance.ns);
  }
}

bool CarriedAllowances::Reached(const Carried& carried) const {
  if (!carried.listed) return false;
  for (size_t i = 0; i < carried.listed->size(); ++i) {
    const SourceSync* source = sources_.Find(carried.allowance.sources.at(i));
    if (source != nullptr && source->state() != SourceState::kAbsent && !source->Reached(carried.listed->at(i))) {
      return false;
    }
  }
  return true;
}

std::vector<std::string> CarriedAllowances::Advance(Instant now) {
  std::vector<std::string> freed;
  for (Carried& carried : carried_) {
    if (carried.stage == Stage::kCatchingUp && Reached(carried)) carried.stage = Stage::kHolding;
    if (carried.stage != Stage::kHolding || now - carried.since < write_window_) continue;
    carried.stage = Stage::kReleasing;
    carried.listed.reset();
    carried.next_list = now;
  }
  std::erase_if(carried_, [&](const Carried& carried) {
    const bool over = carried.stage == Stage::kReleasing && Reached(carried);
    if (over) freed.push_back(carried.allowance.ns);
    return over;
  });
  for (const std::string& ns : freed) Hold(ns);
  return freed;
}

std::vector<ListCall> CarriedAllowances::NextLists(Instant now) {
  std::vector<ListCall> calls;
  for (Carried& carried : carried_) {
    if (now < carried.next_list) continue;
    carried.next_list = Instant::max();
    calls.push_back({carried.id, carried.allowance.ns, carried.allowance.sources});
  }
  return calls;
}

void CarriedAllowances::Answer(uint64_t id, const Reply<std::vector<Revision>>& reply, Instant now) {
  for (Carried& carried : carried_) {
    if (carried.id != id) continue;
    if (reply) {
      carried.listed = *reply;
    } else {
      carried.next_list = now + kRetryInterval;
    }
  }
}

bool CarriedAllowances::Behind(const std::string& ns) const {
  return std::any_of(carried_.begin(), carried_.end(), [&](const Carried& carried) {
    return carried.stage == Stage::kCatchingUp && carried.allowance.ns == ns && !Reached(carried);
  });
}

bool CarriedAllowances::AwaitsList() const {
  return std::any_of(carried_.begin(), carried_.end(), [](const Carried& carried) { return !carried.listed; });
}

std::vector<Allowance> CarriedAllowances::Aged(Instant now) const {
  std::vector<Allowance> aged;
  for (const Carried& carried : carried_)
    aged.emplace_back(carried.allowance).age_ms = Milliseconds(now - carried.since);
  return aged;
}

}  // namespace fedquota::quota
