#include "cli/query/what_if.h"

#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "quota/admission/referrers.h"
#include "quota/cost/direct.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {

std::string DescribeRoom(const Json& room) {
  const std::string component = TextAt(room, {"component"});
  return TextAt(room, {"fitting"}) + " of " + TextAt(room, {"wanted"}) + (component.empty() ? "" : " " + component) +
         " replicas would fit";
}

Json Room::ToJson() const { return {{"component", component}, {"fitting", fitting}, {"wanted", wanted}}; }

std::optional<Room> WhatIf::FindRoom(quota::Write write) const {
  const auto* original = write.object.As<quota::Workload>();
  if (original == nullptr || original->sets.empty()) return std::nullopt;
  quota::Workload workload = *original;
  // Of equals, the last: managers are listed before their workers.
  quota::PodSet& set = *std::max_element(workload.sets.rbegin(), workload.sets.rend(),
                                         [](const auto& a, const auto& b) { return a.replicas < b.replicas; });
  set.other_bound.reset();
  Room room{workload.sets.size() > 1 ? set.name : "", 0, set.replicas};
  write.dry_run = true;
  const auto fits = [&](int64_t replicas) {
    set.replicas = replicas;
    Place(workload);
    write.object.content = std::make_shared<const quota::Content>(workload);
    return Evaluate(write).outcome == quota::Outcome::kAdmitted;
  };
  if (!fits(0)) return std::nullopt;
  room.fitting = quota::MostThatFit(0, room.wanted, fits);
  return room;
}

quota::Write WhatIf::WriteOf(quota::Object object) const {
  const quota::Entry entry = EntryOf(quota::KeyOf(object));
  const quota::Object* stored = entry.StoredVersionOf(object);
  object.uid = stored != nullptr ? stored->uid : "new " + object.source.kind + '/' + object.name;
  object.revision = stored != nullptr ? stored->revision : quota::Revision();
  return {std::move(object), stored != nullptr ? std::optional(*stored) : std::nullopt};
}

WhatIf::WhatIf() { ledger_.SetTime(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now())); }

WhatIf::WhatIf(const WhatIf& other, Unlimited /*tag*/) : storage_(other.storage_) {
  ledger_.SetTime(other.limits().seconds());
  policy_.audit = true;
  ledger_.SetUnseen(other.limits().unseen());
  if (other.trusts_quotas_) TrustQuotaStatus();
}

void WhatIf::Put(const quota::Object& object) {
  if (quota::IsOneOf<quota::Uncountable, quota::KarmadaCopy>(object.content.get())) return;
  ledger_.Observe(object, false, {});
  rows_.Flush();
}

void WhatIf::FollowPodModes() {
  while (!ledger_.FollowPodModes(true, SIZE_MAX)) {
  }
  rows_.Flush();
}

quota::Evaluation WhatIf::Evaluate(const quota::Write& write) const {
  const auto judge = [&](quota::Write one) { return quota::Evaluate(ledger_, std::move(one), policy_, "", {}); };
  return EvaluateWithReferrers(ledger_, write, judge, judge, {});
}

void WhatIf::Pretend(const quota::Evaluation& evaluation) {
  Apply(ledger_, evaluation, {});
  rows_.Flush();
  if (!Admits(evaluation.outcome)) return;
  quota::Object stored = evaluation.write.object;
  // Revisions order as numbers, so one more digit makes a later one.
  stored.revision.text += '1';
  Put(stored);
  FollowPodModes();
}

std::vector<quota::QuotaUsage> WhatIf::Usage() const {
  std::vector<quota::QuotaUsage> usage;
  for (const auto& [ns, state] : limits().namespaces()) AddUsage(limits(), ns, usage);
  return usage;
}

std::vector<quota::QuotaUsage> WhatIf::UsageAndBounds(const std::set<std::string>& namespaces) const {
  std::vector<quota::QuotaUsage> usage = Usage();
  std::set<quota::LimitId> shown;
  for (const std::string& ns : namespaces) {
    for (const quota::Account& account : AccountsOf(limits(), ns, true)) {
      if (account.id.OfBudget() && shown.insert(account.id).second) usage.push_back({account.id.ns, {account}, {}});
    }
  }
  return usage;
}

std::vector<quota::DeviceState> WhatIf::Devices() const {
  std::vector<quota::DeviceState> devices;
  std::optional<quota::PoolKey> cursor;
  while (const auto states = ledger_.catalog().inventory().NextStates(cursor)) {
    devices.insert(devices.end(), states->begin(), states->end());
  }
  return devices;
}

std::pair<std::string, std::vector<std::string>> ReasonAndWarnings(const quota::Verdict& verdict) {
  if (verdict.outcome == quota::Outcome::kAudited) return {Join(verdict.warnings, "; "), {}};
  return {verdict.message, verdict.warnings};
}

}  // namespace fedquota::cli
