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
constexpr size_t kFreeLooksPerStep = 64;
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

BudgetStatusWriter::Doubted BudgetStatusWriter::Doubt(const std::map<std::string, quota::StatusMark>& marks,
                                                      Instant now) {
  std::erase_if(known_, [&](const auto& one) { return !marks.contains(one.first); });
  Doubted doubted;
  for (const auto& [name, mark] : marks) {
    Known& known = known_[name];
    if (known.right == mark) continue;
    known.doubted_since = known.doubted_since.value_or(now);
    doubted.emplace(std::pair(known.right_but_for_free == mark.own, *known.doubted_since), name);
  }
  return doubted;
}

void BudgetStatusWriter::Step() {
  const uint64_t changes = service_.reports.BudgetChanges();
  if (!service_.reports.Decides("", Now())) {
    known_.clear();
    return settled_at_.reset();
  }
  if (settled_at_ == changes) return;

  const Instant now = Now();
  const std::map<std::string, quota::StatusMark> marks = service_.reports.BudgetMarks();
  Doubted doubted = Doubt(marks, now);
  settled_at_ = doubted.empty() ? std::optional(changes) : std::nullopt;

  std::erase_if(written_, [&](const auto& one) { return now - one.second >= kLongestRest; });
  const Duration rest = kRestPerBusyBudget * std::ssize(written_);
  size_t writes = 0;
  size_t free_writes = 0;
  size_t free_looks = 0;
  for (const auto& [turn, name] : doubted) {
    const auto& [only_free, since] = turn;
    if (const auto last = written_.find(name);
        (last != written_.end() && now - last->second < rest) || writes_.Busy(name))
      continue;
    if (writes == kWritesPerStep ||
        (only_free && (free_writes == kFreeWritesPerStep || ++free_looks > kFreeLooksPerStep)))
      break;
    std::optional<quota::BudgetUsage> usage = service_.reports.Budget(name);
    if (!usage) continue;
    const quota::StatusMark& mark = marks.at(name);
    usage->status.waiting = mark.own.waiting;
    Known& known = known_.at(name);
    if (usage->status == StoredStatus(*usage)) {
      known = {mark.own, mark, std::nullopt};
    } else if (!only_free && OnlyFreeDiffers(*usage)) {
      known.right_but_for_free = mark.own;
      doubted.emplace(std::pair(true, since), name);  // this loop has yet to come to it
    } else {
      ++writes;
      free_writes += only_free ? 1 : 0;
      known = {};
      written_[name] = now;
      writes_.Submit(name, [this, usage = std::move(*usage)](const std::stop_token& stop) { Write(usage, stop); });
    }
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
