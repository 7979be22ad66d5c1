#pragma once

#include <map>
#include <string>
#include <vector>

#include "quota/ledger/account.h"

namespace fedquota::quota {

// One namespace's running totals and accounts.
class NamespaceAccounts {
 public:
  struct Quota {
    Object stored;  // has no content until the watch shows the quota
    std::vector<Account> accounts;
  };

  // These three return false if they were to take out more than was there: the totals have drifted.
  // Replaces one entry's confirmed charge.
  [[nodiscard]] bool Post(const Charge& before, const Charge& after);
  // Replaces what one entry can come to. Empty means that it has no holds.
  [[nodiscard]] bool Expose(const EntryKey& key, Outcomes exposure);
  // Holds these amounts in every account, for a crashed leader's writes, of which nothing else is known.
  [[nodiscard]] bool SetUnknownWrites(const Amounts& amounts);
  // Replaces a quota's accounts with those of its stored and admitted versions.
  // Returns false if only its status has changed.
  bool SetQuota(const std::string& name, const Entry& entry, const std::shared_ptr<const Flavors>& flavors);
  // Counts the accounts that may name a Flavor or an extended resource afresh, and returns whether there are any.
  bool SetFlavors(const std::shared_ptr<const Flavors>& flavors);

  // Whether any write here can be denied. Where none can, there is no room to protect.
  bool Limited() const;
  // Whether a quota that denies has a queue.
  bool Queues() const;
  // The part of a charge that can be denied.
  Amounts LimitedPart(const Charge& charge) const;
  // The least that any account which denies has left of a resource.
  Quantity Room(const std::string& resource) const;

  std::vector<Shortfall> Compare(const Outcomes& exposure, const Demand& demand, const ClaimForecast& claims) const;
  // The accounts that `spec` would have, with today's usage. It visits each entry that has holds.
  std::vector<Account> Open(const std::string& name, const QuotaSpec& spec,
                            const std::shared_ptr<const Flavors>& flavors) const;

  // Empty if the entry has no holds.
  const Outcomes& ExposureOf(const EntryKey& key) const;
  const std::map<std::string, Quota>& quotas() const { return quotas_; }
  const Charge& totals() const { return totals_; }
  const std::map<EntryKey, Outcomes>& exposures() const { return exposures_; }
  const Amounts& unknown_writes() const { return unknown_writes_; }
  bool empty() const { return totals_.empty() && exposures_.empty() && quotas_.empty() && unknown_writes_.empty(); }

 private:
  template <typename Visit>
  void ForEachThatDenies(Visit visit) const;
  // Replaces one part of a figure of every account.
  template <typename Part>
  bool Replace(Amounts Account::*figure, const Part& before, const Part& after,
               Amounts (Account::*share)(const Part&) const);

  Charge totals_;
  Amounts unknown_writes_;
  std::map<EntryKey, Outcomes> exposures_;
  std::map<std::string, Quota> quotas_;
};

}  // namespace fedquota::quota
