#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "quota/model/charge.h"

namespace fedquota::quota {

// A list of charges stands for alternatives. A limit counts the greatest of them for each resource, which is why a
// retry costs nothing.
using Outcomes = std::vector<Charge>;

inline Outcomes Classed(Outcomes outcomes, Preemptibility preemptibility) {
  for (Charge& charge : outcomes) charge = Classed(std::move(charge), preemptibility);
  return outcomes;
}

// What ends a promise, apart from its time to live. The store records the number.
enum class Until {
  kCharged,  // the entry's confirmed charge covers the promise
  kShipped,  // every cluster of the placement has its copy
  kPlaced,   // the workload has all its replicas placed, and costs what was reserved for it
};

// Devices that a workload's pods will claim. They must fit at apply, but are charged only as the claims appear.
struct ClaimForecast {
  Amounts growth;
  Amounts total;
};

// What one write asks of the limits.
struct Demand {
  Outcomes wanted;   // of the resources that grow, and only those
  Outcomes granted;  // what the entry has been admitted for already
  ClaimForecast claims;
  Charge promise;
  Until until = Until::kCharged;
  bool shrinks = false;
  bool covered = false;   // the entry counts the write already, so the write needs no hold
  bool overlaps = false;  // the write grows one cluster's copy before the others have shrunk
  // The clusters whose copies were taken to stay as they are, and which count so once the write is held.
  std::set<std::string> stuck;
  const char* advice = nullptr;  // for a denial
  Preemptibility granted_as = Preemptibility::kByBudget;
  Preemptibility wanted_as = Preemptibility::kByBudget;
  // All that the entry has, if the write makes it less preemptible. That is growth where room can be taken back.
  Outcomes turns_firm;

  bool Grows() const {
    return !claims.growth.empty() || !turns_firm.empty() || !std::ranges::all_of(wanted, &Charge::empty);
  }
};

}  // namespace fedquota::quota
