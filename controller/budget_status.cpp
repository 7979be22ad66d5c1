#include "controller/budget_status.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "controller/status_writer.h"
#include "kube/timestamps.h"

namespace fedquota::controller {
namespace {

constexpr size_t kWritesPerStep = 16;
constexpr size_t kFreeWritesPerStep = 2;
// A Budget that has been written rests, and for longer the more of them are busy.
constexpr std::chrono::milliseconds kRestPerBusyBudget{125};
constexpr std::chrono::seconds kLongestRest{5};

const quota::BudgetStatus& StoredStatus(const quota::BudgetUsage& usage) {
  return usage.budget.As<quota::Budget>()->status;
}

bool OnlyFreeDiffers(const quota::BudgetUsage& usage) {
  quota::BudgetStatus stored = StoredStatus(usage);
  stored.free = usage.status.free;
  return stored == usage.status;
}

}  // namespace

Json BudgetStatusJson(const quota::BudgetStatus& status, const quota::BudgetStatus& stored) {
  Json json = {{"used", ListJson(status.used)}, {"borrowed", ListJson(status.borrowed)},
               {"free", ListJson(status.free)}, {"namespaces", status.namespaces},
               {"waiting", status.waiting},     {"limited", status.limited},
               {"flavors", status.flavors},     {"observedGeneration", status.generation}};
  for (const auto& [type, condition] : status.conditions) {
    const bool well = condition.reason.empty();
    const auto before = stored.conditions.find(type);
    const bool stays =
        before != stored.conditions.end() && before->second.reason.empty() == well && !before->second.since.empty();
    json["conditions"].push_back(
        {{"type", type},
         {"status", well ? "True" : "False"},
         {"reason", well ? "AsExpected" : condition.reason},
         {"message", condition.message},
         {"observedGeneration", status.generation},
         {"lastTransitionTime",
          stays ? before->second.since : kube::FormatTimestamp(std::chrono::system_clock::now())}});
  }
  return json;
}

void BudgetStatusWriter::Step() {
  const uint64_t changes = service_.reports.BudgetChanges();
  if (!service_.reports.Decides("", Now())) return settled_at_.reset();
  if (settled_at_ == changes) return;

  std::map<std::string, Instant> stale_since;
  std::multimap<std::pair<bool, Instant>, quota::BudgetUsage> stale;
  for (quota::BudgetUsage& usage : service_.reports.Budgets()) {
    if (usage.status == StoredStatus(usage)) continue;
    const Instant since = stale_since[usage.budget.name] =
        stale_since_.try_emplace(usage.budget.name, Now()).first->second;
    const bool minor = OnlyFreeDiffers(usage);
    stale.emplace(std::pair(minor, since), std::move(usage));
  }
  stale_since_ = std::move(stale_since);
  settled_at_ = stale.empty() ? std::optional(changes) : std::nullopt;

  const Instant now = Now();
  std::erase_if(written_, [&](const auto& one) { return now - one.second >= kLongestRest; });
  const Duration rest = kRestPerBusyBudget * std::ssize(written_);
  size_t writes = 0;
  size_t minor_writes = 0;
  for (const auto& [rank, usage] : stale) {
    if (const auto last = written_.find(usage.budget.name); last != written_.end() && now - last->second < rest)
      continue;
    if (++writes > kWritesPerStep || (rank.first && ++minor_writes > kFreeWritesPerStep)) break;
    if (writes_.Busy(usage.budget.name)) continue;
    stale_since_.erase(usage.budget.name);
    written_[usage.budget.name] = now;
    writes_.Submit(usage.budget.name, [this, written = usage](const std::stop_token& stop) { Write(written, stop); });
  }
}

void BudgetStatusWriter::Write(const quota::BudgetUsage& usage, const std::stop_token& stop) {
  if (!service_.reports.Decides("", Now())) return;
  const kube::Result<Json> written =
      ReplaceStatus(client_.Until(stop), usage.budget, BudgetStatusJson(usage.status, StoredStatus(usage)));
  ++counters_.status_writes;
  // If the Budget has gone, the watch is about to show that.
  if (written || written.error().code != kube::kNotFound) trouble_.Check(written, stop);
}

}  // namespace fedquota::controller
