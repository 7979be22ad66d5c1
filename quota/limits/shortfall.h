#pragma once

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

  bool Shared() const { return id.Shared(); }
};

}  // namespace fedquota::quota
