#include "quota/ledger/namespace_accounts.h"

#include <algorithm>

#include "quota/model/resource_names.h"

namespace fedquota::quota {

template <typename Visit>
void NamespaceAccounts::ForEachThatDenies(Visit visit) const {
  for (const auto& [name, quota] : quotas_) {
    for (const Account& account : quota.accounts) {
      if (account.enforcement == Enforcement::kDeny) visit(account);
    }
  }
}

template <typename Part>
bool NamespaceAccounts::Replace(Amounts Account::*figure, const Part& before, const Part& after,
                                Amounts (Account::*share)(const Part&) const) {
  bool covered = true;
  for (auto& [name, quota] : quotas_) {
    for (Account& account : quota.accounts) {
      covered &= (account.*figure).Subtract((account.*share)(before));
      (account.*figure).Add((account.*share)(after));
    }
  }
  return covered;
}

bool NamespaceAccounts::Post(const Charge& before, const Charge& after) {
  const bool covered = totals_.Subtract(before);
  totals_.Add(after);
  if (covered) return Replace(&Account::confirmed, before, after, &Account::Share);
  // The accounts must still follow the totals, so that a recount which repairs the one repairs the other.
  for (auto& [name, quota] : quotas_) {
    for (Account& account : quota.accounts) account.confirmed = account.Share(totals_);
  }
  return false;
}

bool NamespaceAccounts::Expose(const EntryKey& key, Outcomes exposure) {
  Outcomes& current = exposures_[key];
  const bool covered = Replace(&Account::held, current, exposure, &Account::HeldBy);
  current = std::move(exposure);
  if (current.empty()) exposures_.erase(key);
  return covered;
}

bool NamespaceAccounts::SetUnknownWrites(const Amounts& amounts) {
  bool covered = true;
  for (auto& [name, quota] : quotas_) {
    for (Account& account : quota.accounts) {
      covered &= account.held.Subtract(unknown_writes_);
      account.held.Add(amounts);
    }
  }
  unknown_writes_ = amounts;
  return covered;
}

bool NamespaceAccounts::Limited() const {
  bool limited = false;
  ForEachThatDenies([&](const Account& /*account*/) { limited = true; });
  return limited;
}

bool NamespaceAccounts::Queues() const {
  bool queues = false;
  ForEachThatDenies([&](const Account& account) { queues |= account.when_full.queues; });
  return queues;
}

Amounts NamespaceAccounts::LimitedPart(const Charge& charge) const {
  Amounts part;
  ForEachThatDenies([&](const Account& account) { part.Raise(account.Share(charge)); });
  return part;
}

Quantity NamespaceAccounts::Room(const std::string& resource) const {
  Quantity room = Quantity::MaxLimit();
  ForEachThatDenies([&](const Account& account) {
    for (const Limit& limit : account.limits) {
      if (limit.resource == resource) room = std::min(room, account.Room(limit));
    }
  });
  return room;
}

std::vector<Account> NamespaceAccounts::Open(const std::string& name, const QuotaSpec& spec,
                                             const std::shared_ptr<const Flavors>& flavors) const {
  const Enforcement overall = spec.audit ? Enforcement::kAudit : Enforcement::kDeny;
  std::vector<Account> accounts = {
      {name, "", spec.selector, spec.overall, overall, true, {}, {}, spec.refuses_uncounted}};
  for (const auto& [cluster, limits] : spec.assignments) {
    accounts.push_back(
        {name, cluster, spec.selector, limits, spec.enforce_assignments ? overall : Enforcement::kWarn, true, {}, {}});
  }
  for (Account& account : accounts) {
    account.flavors = flavors;
    account.when_full = spec.when_full;
    account.member_pods = spec.member_pods;
    account.Count(totals_, exposures_);
    account.held.Add(unknown_writes_);
  }
  return accounts;
}

bool NamespaceAccounts::SetFlavors(const std::shared_ptr<const Flavors>& flavors) {
  bool any = false;
  for (auto& [name, quota] : quotas_) {
    for (Account& account : quota.accounts) {
      account.flavors = flavors;
      const auto depends = [](const Limit& limit) { return limit.resource.find('/') != std::string::npos; };
      if (std::ranges::none_of(account.limits, depends)) continue;
      account.Count(totals_, exposures_);
      account.held.Add(unknown_writes_);
      any = true;
    }
  }
  return any;
}

const Outcomes& NamespaceAccounts::ExposureOf(const EntryKey& key) const {
  static const Outcomes kNone;
  const auto found = exposures_.find(key);
  return found == exposures_.end() ? kNone : found->second;
}

bool NamespaceAccounts::SetQuota(const std::string& name, const Entry& entry,
                                 const std::shared_ptr<const Flavors>& flavors) {
  Quota quota;
  if (!entry.stored.empty()) quota.stored = entry.stored.front();
  const auto known = quotas_.find(name);
  if (known != quotas_.end() && entry.holds.empty() && quota.stored.content && known->second.stored.content &&
      known->second.accounts.back().stored) {
    // Most changes are our own status writes, which leave the accounts as they are.
    QuotaSpec before = *known->second.stored.As<QuotaSpec>();
    before.status = quota.stored.As<QuotaSpec>()->status;
    if (before == *quota.stored.As<QuotaSpec>()) {
      known->second.stored = quota.stored;
      return false;
    }
  }
  for (const Object* version : entry.Candidates()) {
    for (Account& account : Open(name, *version->As<QuotaSpec>(), flavors)) {
      account.stored = version->content == quota.stored.content;
      quota.accounts.push_back(std::move(account));
    }
  }
  quotas_.erase(name);
  if (!quota.accounts.empty()) quotas_.emplace(name, std::move(quota));
  return true;
}

std::vector<Shortfall> NamespaceAccounts::Compare(const Outcomes& exposure, const Demand& demand,
                                                  const ClaimForecast& claims) const {
  std::vector<Shortfall> shortfalls;
  for (const auto& [name, quota] : quotas_) {
    for (const Account& account : quota.accounts) {
      Shortfall shortfall = account.Compare(exposure, demand, claims);
      // Two versions of a quota mostly say the same.
      const bool known = std::find(shortfalls.begin(), shortfalls.end(), shortfall) != shortfalls.end();
      if (!shortfall.exceeded.empty() && !known) shortfalls.push_back(std::move(shortfall));
    }
  }
  return shortfalls;
}

}  // namespace fedquota::quota
