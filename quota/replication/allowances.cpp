#include "quota/replication/allowances.h"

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

// Whether a limit could be passed if the write were forgotten.
bool Matters(const Evaluation& evaluation, const NamespaceAccounts& accounts) {
  const Role role = evaluation.write.object.source.role();
  return evaluation.allocates || role == Role::kQuota || role == Role::kDeviceClass ||
         (accounts.Limited() && (evaluation.grows || !evaluation.demand.promise.empty()));
}

// A successor can stand in for an unknown write with an amount only if nothing else multiplies that amount.
bool Additive(const Evaluation& evaluation) {
  const Role role = evaluation.write.object.source.role();
  const bool new_template = role == Role::kWorkload && !evaluation.write.old && evaluation.entry.stored.empty();
  return evaluation.grows && (role == Role::kBinding || new_template);
}

}  // namespace

uint64_t Allowances::Draw(const Ledger& ledger, const Evaluation& evaluation, uint64_t hold_id, Instant now) {
  const std::string& ns = evaluation.key.ns;
  const Source& source = evaluation.write.object.source;
  const NamespaceAccounts& accounts = ledger.AccountsOf(ns);
  if (hold_id == 0 || !Matters(evaluation, accounts)) return 0;
  const uint64_t ticket = ++last_ticket_;
  if (!Additive(evaluation)) return ticket;
  Amounts amounts;
  for (const Charge& charge : evaluation.demand.wanted) amounts.Raise(accounts.LimitedPart(charge));
  if (amounts.empty()) return 0;
  Refill(ns, hold_id);
  Activity& activity = namespaces_[ns];
  activity.writes = now - activity.last_write < kIdle ? std::min(activity.writes + 1, kBusyWrites) : 1;
  activity.last_write = now;
  activity.largest.Raise(amounts);
  activity.sources.try_emplace(source.Id(), source);

  const std::vector<Source>& allowed = activity.in_force.sources;
  Amounts drawn = activity.drawn;
  drawn.Add(amounts);
  if (!activity.in_force.amounts.Covers(drawn) ||
      std::none_of(allowed.begin(), allowed.end(), [&](const Source& one) { return one.Id() == source.Id(); })) {
    return ticket;
  }
  activity.drawn = std::move(drawn);
  activity.drafts[hold_id] = {ticket, amounts};
  return 0;
}

void Allowances::Refill(const std::string& ns, uint64_t hold_id) {
  const auto activity = namespaces_.find(ns);
  if (activity == namespaces_.end()) return;
  if (const auto draft = activity->second.drafts.extract(hold_id))
    activity->second.drawn = activity->second.drawn.Beyond(draft.mapped().amounts);
}

std::vector<Allowance> Allowances::Propose(const Ledger& ledger, Instant now) {
  std::erase_if(namespaces_, [&](const auto& item) { return now - item.second.last_write >= kIdle; });
  proposed_at_ticket_ = last_ticket_;
  std::vector<Allowance> allowances;
  for (auto& [ns, activity] : namespaces_) {
    activity.proposed = {ns, {}, {}};
    if (activity.writes >= kBusyWrites && allowances.size() < kMaxAllowances) {
      for (const auto& [resource, largest] : activity.largest) {
        const int64_t writes =
            std::min(Quarter(ledger.AccountsOf(ns).Room(resource)).FloorDivide(largest), kWritesInFlight);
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
    for (const uint64_t id : published) Refill(ns, id);
  }
}

}  // namespace fedquota::quota
