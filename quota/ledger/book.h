#pragma once

#include <map>
#include <string>
#include <vector>

#include "quota/ledger/pricing.h"
#include "quota/model/quota_spec.h"

namespace fedquota::quota {

enum class Enforcement { kDeny, kAudit, kWarn };

// Something with limits: a quota, or one cluster's slice of it.
struct Account {
  std::string quota;
  std::string cluster;  // empty for the overall limits
  ScopeSelector selector;
  std::vector<Limit> limits;
  Enforcement enforcement = Enforcement::kDeny;
  bool stored = true;  // false for a version of the quota that is admitted but not yet seen

  Amounts confirmed;  // from the watches
  Amounts held;       // what holds add to that

  // The part of a charge that falls on this account.
  Amounts Share(const Charge& charge) const;
  Amounts Peak(const Outcomes& outcomes) const;
};

// Devices that a workload's pods will claim. They must fit at apply, but are charged only as the claims appear.
struct ClaimForecast {
  Amounts growth;
  Amounts total;
};

// One account that a write would take past its limits.
struct Excess {
  std::string quota;
  Enforcement enforcement;
  std::string message;
};

// One namespace's running totals and accounts. Nothing here depends on how many objects the namespace has.
class Book {
 public:
  // Replaces one entry's confirmed charge.
  void Post(const Charge& before, const Charge& after);
  // Replaces what one entry can come to. Empty means that it has no holds.
  void Expose(const EntryKey& key, Outcomes exposure);
  // Replaces a quota's accounts with those of its stored and admitted versions.
  void SetQuota(const std::string& name, const Entry& entry);

  // Holds these amounts in every account, for writes of which nothing else is known.
  void SetInheritance(const Amounts& amounts);
  bool HasInheritance() const { return !inheritance_.empty(); }

  // The resources of a charge that some account limits.
  Amounts Limited(const Charge& charge) const;
  // The least that any account has left of a resource.
  Quantity Free(const std::string& resource) const;

  std::vector<Excess> Check(const EntryKey& key, const Charge& confirmed, const Demand& demand,
                            const ClaimForecast& claims) const;
  // The accounts that `spec` would have, with today's usage.
  std::vector<Account> Open(const std::string& name, const QuotaSpec& spec) const;

  struct Quota {
    Object stored;  // has no content until the watch shows the quota
    std::vector<Account> accounts;
  };
  const std::map<std::string, Quota>& quotas() const { return quotas_; }
  const Charge& totals() const { return totals_; }
  bool empty() const { return totals_.empty() && exposures_.empty() && quotas_.empty() && inheritance_.empty(); }

 private:
  Charge totals_;
  Amounts inheritance_;
  std::map<EntryKey, Outcomes> exposures_;
  std::map<std::string, Quota> quotas_;
};

}  // namespace fedquota::quota
