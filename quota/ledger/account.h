#pragma once

#include <string>
#include <vector>

#include "quota/ledger/pricing.h"
#include "quota/model/quota_spec.h"

namespace fedquota::quota {

enum class Enforcement { kDeny, kAudit, kWarn };

// Devices that a workload's pods will claim. They must fit at apply, but are charged only as the claims appear.
struct ClaimForecast {
  Amounts growth;
  Amounts total;
};

// One account that a write would take past its limits.
struct Shortfall {
  struct Figures {
    Limit limit;
    Quantity requested;
    Quantity used;
    Quantity held;  // the part of `used` that no watch has confirmed

    Quantity Missing() const { return (used + requested).Beyond(limit.amount); }
    bool operator==(const Figures&) const = default;
  };

  std::string quota;
  std::string cluster;  // empty for the overall limits
  Enforcement enforcement = Enforcement::kDeny;
  std::vector<Figures> exceeded;

  bool operator==(const Shortfall&) const = default;
};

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
  bool refuses_uncounted = false;

  Quantity Room(const Limit& limit) const {
    return limit.amount.Beyond(confirmed[limit.resource] + held[limit.resource]);
  }
  // The part of a charge that falls on this account.
  Amounts Share(const Charge& charge) const;
  Amounts Peak(const Outcomes& outcomes) const;
  // What an entry's holds add to its confirmed charge, which is the first outcome.
  Amounts HeldBy(const Outcomes& exposure) const;
  // `exposure` is what the written entry counts for already. The result lists nothing if the demand fits.
  Shortfall Compare(const Outcomes& exposure, const Demand& demand, const ClaimForecast& claims) const;
};

}  // namespace fedquota::quota
