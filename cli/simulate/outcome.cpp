#include "cli/simulate/outcome.h"

#include <algorithm>

#include "quota/limits/hours.h"

namespace fedquota::cli {

namespace {

constexpr int64_t kMaxSlots = 160;

}  // namespace

TimeSpan Outcomes::TimeOfSlot(size_t slot) const {
  const int64_t from = time_.from + static_cast<int64_t>(slot) * slot_seconds_;
  return {from, std::min(from + slot_seconds_, time_.to)};
}

void Outcomes::DoubleSlots() {
  slot_seconds_ *= 2;
  for (auto& [name, budget] : budgets) {
    std::vector<BudgetOutcome::Slot> halves = std::exchange(budget.slots, {});
    for (size_t i = 0; i < halves.size(); ++i) {
      BudgetOutcome::Slot& slot = i % 2 == 0 ? budget.slots.emplace_back() : budget.slots.back();
      for (const auto& [resource, held] : halves[i].held) slot.held[resource].Add(held);
      slot.waiting += halves[i].waiting;
      slot.hours_left = std::move(halves[i].hours_left);
    }
  }
}

void Outcomes::AddToSlot(int64_t seconds, const quota::Limits& limits, const std::map<std::string, Waiting>& waiting) {
  for (const auto& [name, node] : limits.stored_budgets().nodes()) {
    BudgetOutcome& budget = budgets[name];
    budget.slots.resize((time_.to - time_.from) / slot_seconds_ + 1);
    BudgetOutcome::Slot& slot = budget.slots.back();
    for (size_t key = 0; key < node.tree->named_keys().size(); ++key) {
      const quota::KeyUsage usage = node.UsageOf(key);
      const double factor = static_cast<double>(seconds) / limits.flavors()->UnitOf(usage.key.resource).size;
      slot.held[usage.key.resource].Add(
          {usage.used.ToDouble() * factor, usage.owned.ToDouble() * factor, usage.borrowed.ToDouble() * factor});
    }
    if (const std::optional<quota::HoursStatus>& hours = limits.PastOf(name).hours) {
      const double since = static_cast<double>(time_.to + seconds - limits.seconds()) / kSecondsInHour;
      for (const auto& [key, limit] : hours->limit)
        slot.hours_left[key] = std::max(hours->Left(key).ToDouble() - hours->InUse(key).ToDouble() * since, 0.0);
    }
    const auto line = waiting.find(name);
    if (line == waiting.end()) continue;
    for (const auto& [request, count] : line->second) slot.waiting += static_cast<double>(count * seconds);
    if (std::ranges::any_of(line->second, [&, &own = node](const auto& alike) { return own.FitsNominal(alike.first); }))
      budget.waiting_within_nominal += seconds;
  }
}

void Outcomes::Pass(int64_t until, const quota::Limits& limits, const std::map<std::string, Waiting>& waiting) {
  while (until - time_.from > kMaxSlots * slot_seconds_) DoubleSlots();
  while (time_.to < until) {
    const int64_t seconds = std::min(until - time_.to, slot_seconds_ - (time_.to - time_.from) % slot_seconds_);
    AddToSlot(seconds, limits, waiting);
    time_.to += seconds;
  }
}

}  // namespace fedquota::cli
