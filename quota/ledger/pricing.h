#pragma once

#include <vector>

#include "quota/ledger/entry.h"

namespace fedquota::quota {

// A list of charges stands for alternatives. An account counts the greatest of them for each resource, which is why a
// retry costs nothing.
using Outcomes = std::vector<Charge>;

Charge ConfirmedCharge(const Entry& entry);
// The same without the members' pods.
Charge PaidCharge(const Entry& entry);
// That, and what it can come to by the admitted writes to the control plane, apart from promises.
Outcomes PaidOutcomes(const Entry& entry);

// Every charge that the entry can come to if its holds land, in any combination. The first is the confirmed one.
Outcomes Exposure(const Entry& entry);

// Shrinks each landed promise to what is still to come, and drops those that are kept or void.
void SettlePromises(Entry& entry);

// What one write asks of the accounts.
struct Demand {
  Outcomes wanted;   // of the resources that grow, and only those
  Outcomes granted;  // what the entry has been admitted for already
  Charge promise;
  bool for_works = false;  // see Hold
  bool shrinks = false;
  bool covered = false;      // the entry counts it already, so it needs no hold
  bool overlaps = false;     // it is a Work that grows before the others have shrunk
  bool starts_more = false;  // it is a Work that starts more than its manifest shows

  bool Grows() const;
};

// `before` is the version that the write replaces, or null for a create. `stuck` has the clusters whose Works Karmada
// may be unable to rewrite.
Demand WorkloadDemand(const Entry& entry, const Object* before, const Object& after,
                      const std::set<std::string>& stuck);
Demand ClaimDemand(const Entry& entry, const Object* before, const Object& after);

// The template's projected charge under the entry's stored binding.
Charge ProjectedCharge(const Entry& entry, const Workload& workload);

}  // namespace fedquota::quota
