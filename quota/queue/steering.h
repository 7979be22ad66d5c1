#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quota/queue/ticket.h"

namespace fedquota::quota {

// Steering keeps a binding off clusters where it could not run, or where its team has no room. Steering only narrows
// the policy, takes no copy from a Duplicated workload, and never excludes a cluster that is in use.

// The clusters that lack the workload's Flavor. Nothing is steered in a namespace where no limit denies.
Exclusions FlavorExclusions(const Ledger& ledger, const std::string& ns, const Pairing& pairing,
                            const Outlook& outlook);
// With those on which it has failed to start, if another is left.
Exclusions LeastExclusions(const Ledger& ledger, const std::string& ns, const Pairing& pairing, const Outlook& outlook);
// What a write of somebody else's is to leave the binding with, if that is not what it has.
std::optional<Exclusions> ExclusionsAfter(const Ledger& ledger, const Write& binding);

// What the ledger would say to the placement of a waiting workload, and to the devices that it will claim.
struct Prospect {
  Attempt attempt;
  Charge need;
  Evaluation evaluation;
  std::vector<Shortfall> elsewhere{};  // that stand in the way of its other attempts
};

// The expected attempt or, if a limit of certain clusters stands in the way of that, the best of the others.
Prospect TryPlacing(const Ledger& ledger, const Ticket& ticket, const Judge& judge);
// The same with every cluster named, for work that room is to be taken back for. Nothing unless those clusters are
// Ready, are large enough, have the workload's Flavor, and are not all known to have failed to start it.
std::optional<Prospect> TryPlacingForSure(const Ledger& ledger, const Ticket& ticket, const Judge& judge,
                                          int64_t seconds);

}  // namespace fedquota::quota
