#pragma once

#include <vector>

#include "quota/ledger/ledger.h"

namespace fedquota::quota {

// Uncounted names a quota or Budget under which the cost of a write is not known.
struct Uncounted {
  LimitId id;
  Enforcement enforcement = Enforcement::kWarn;
  std::string cause;  // and, after "; ", what would mend it

  bool operator==(const Uncounted&) const = default;
};

// Only what the write adds is reported, so that a workload which is already there can always be edited and shrunk.
std::vector<Uncounted> FindUncounted(const Ledger& ledger, const EntryKey& key, const Entry& entry,
                                     const Object* before, const Object& after, const Demand& demand);

// Whether pods are enforced on every cluster that a template, a binding or a Work can reach.
bool IsGuarded(const Ledger& ledger, const Entry& entry, const Object& object);

}  // namespace fedquota::quota
