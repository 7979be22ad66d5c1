#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "quota/limits/terms.h"

namespace fedquota::quota {

// What a write and its entry come to, of one key.
struct KeyRequest {
  Quantity counted;    // for the entry now, with its holds
  Quantity held;       // the part of that which is not confirmed
  Quantity granted;    // what the entry may have without asking
  Quantity requested;  // beyond that
  Quantity promised;   // the part of `granted` that is only held
};

// A Shortfall is a limit that a write would exceed.
struct Shortfall {
  enum class Bound {
    kQuota,
    kBudget,     // the Budget's own total, where it may not borrow
    kBorrowing,  // the Budget's total and its borrowing limit
    kAncestor,   // the total of a Budget above the one that selects the namespace
    kNamespace,  // a Budget's limit for each namespace
    kHours,      // a Budget's hours. The figures are hours, and `held` is those that running work may still use
  };
  struct Figures {
    KeyLimit limit;
    Quantity requested;
    Quantity used;
    Quantity held;            // the part of `used` that no watch has confirmed
    bool hopeless = false;    // the write would not fit even if nothing else ran
    Quantity spare_needed{};  // what the limit has to have left for the write

    Quantity Missing() const { return (used + requested).Beyond(limit.amount); }
  };

  LimitId id;
  Bound bound = Bound::kQuota;
  Enforcement enforcement = Enforcement::kDeny;
  WhenFull when_full{};
  std::string through{};  // the Budget that selects the namespace, if that is another
  std::vector<Figures> exceeded{};
  std::vector<std::string> advice{};
  bool firm = false;  // the bound is that on work which is not preemptible

  int64_t returns_at = 0;  // when the period of its hours ends

  bool OfHours() const { return bound == Bound::kHours; }
  bool Shared() const { return id.Shared(); }
};

// Whether any of them could never be made up.
inline bool Hopeless(const std::vector<Shortfall>& shortfalls) {
  return std::ranges::any_of(shortfalls, [](const Shortfall& one) {
    return std::ranges::any_of(one.exceeded, &Shortfall::Figures::hopeless);
  });
}

}  // namespace fedquota::quota
