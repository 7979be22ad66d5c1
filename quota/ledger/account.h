#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "quota/ledger/pricing.h"
#include "quota/model/flavor.h"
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
  enum class Bound {
    kQuota,
    kBudget,     // its own total, where it may not borrow
    kBorrowing,  // its total and its borrowing limit
    kAncestor,   // the total of a Budget above the one that selects the namespace
    kNamespace,  // a Budget's limit for each namespace
  };

  struct Figures {
    Limit limit;
    Quantity requested;
    Quantity used;
    Quantity held;  // the part of `used` that no watch has confirmed

    bool hopeless = false;  // it would not fit even if nothing else ran

    Quantity Missing() const { return (used + requested).Beyond(limit.amount); }
    bool operator==(const Figures&) const = default;
  };

  std::string quota;    // its name, or a Budget's after kBudgetPrefix
  std::string cluster;  // empty for the overall limits
  Enforcement enforcement = Enforcement::kDeny;
  std::vector<Figures> exceeded;
  Bound bound = Bound::kQuota;
  std::string through{};  // the Budget that selects the namespace, if that is another
  WhenFull when_full{};
  std::vector<std::string> advice{};

  bool Shared() const { return bound != Bound::kQuota && bound != Bound::kNamespace; }

  bool operator==(const Shortfall&) const = default;
};

// What a write and its entry come to, in the terms of one account.
struct Request {
  // Of one resource.
  struct Part {
    Quantity counted;    // for the entry now, with its holds
    Quantity held;       // the part of that which is not confirmed
    Quantity granted;    // what it may have without asking
    Quantity requested;  // beyond that
    Quantity promised;   // the part of `granted` that is only held

    // `used` has what is granted, and `others_held` nothing of this entry. `most` is what it could ever get.
    Shortfall::Figures Against(Limit limit, Quantity used, Quantity others_held, Quantity most) const;
  };

  Amounts wanted;
  Amounts granted;
  Amounts counted;
  Amounts confirmed;
  const ClaimForecast* claims = nullptr;

  bool Asks(const std::string& resource) const;
  // `in_use` is all that the account counts, this entry included.
  Part Of(const std::string& resource, Quantity in_use) const;
  // Nothing if it fits. `resource` is what the limit counts.
  std::optional<Shortfall::Figures> Exceeds(const Limit& limit, const std::string& resource, Quantity in_use,
                                            Quantity held) const;
};

// Something with limits: a quota, or one cluster's slice of it. A meter is one that has none, and counts everything.
struct Account {
  std::string quota;
  std::string cluster;  // empty for the overall limits
  ScopeSelector selector;
  std::vector<Limit> limits;
  Enforcement enforcement = Enforcement::kDeny;
  bool stored = true;  // false for a version of the quota that is admitted but not yet seen

  Amounts confirmed{};  // from the watches
  Amounts held{};       // what holds add to that

  bool refuses_uncounted = false;
  WhenFull when_full{};
  std::shared_ptr<const Flavors> flavors{};
  bool meter = false;
  PodMode member_pods = PodMode::kOff;

  Quantity Room(const Limit& limit) const {
    return limit.amount.Beyond(confirmed[limit.resource] + held[limit.resource]);
  }
  // The part of a charge that falls on this account.
  Amounts Share(const Charge& charge) const { return Measure(charge, Unplaced::kCounted); }
  Amounts Peak(const Outcomes& outcomes, Unplaced unplaced = Unplaced::kCounted) const;
  // What an entry's holds add to its confirmed charge, which is the first outcome.
  Amounts HeldBy(const Outcomes& exposure) const;
  // Sets its figures afresh, without the unknown writes.
  void Count(const Charge& totals, const std::map<EntryKey, Outcomes>& exposures);
  // `exposure` is what the written entry counts for already.
  Request RequestOf(const Outcomes& exposure, const Demand& demand, const ClaimForecast& claims) const;
  // The result lists nothing if the demand fits.
  Shortfall Compare(const Outcomes& exposure, const Demand& demand, const ClaimForecast& claims) const;

 private:
  Amounts Measure(const Charge& charge, Unplaced unplaced) const;
};

}  // namespace fedquota::quota
