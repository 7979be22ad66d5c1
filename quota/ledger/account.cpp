#include "quota/ledger/account.h"

#include <algorithm>

namespace fedquota::quota {

// A charge is ordered by resource and cluster, so only the lines that a limit names are visited.
Amounts Account::Share(const Charge& charge) const {
  Amounts share;
  if (charge.empty()) return share;
  for (const Limit& limit : limits) {
    Quantity sum;
    for (auto item = charge.LowerBound({limit.resource, cluster}); item != charge.end(); ++item) {
      const Line& line = item->first;
      if (line.resource != limit.resource || (!cluster.empty() && line.cluster != cluster)) break;
      if (Selects(selector, line.scope)) sum += item->second;
    }
    share.Raise(limit.resource, sum);
  }
  return share;
}

Amounts Account::Peak(const Outcomes& outcomes) const {
  Amounts peak;
  for (const Charge& charge : outcomes) peak.Raise(Share(charge));
  return peak;
}

Amounts Account::HeldBy(const Outcomes& exposure) const {
  return exposure.empty() ? Amounts() : Peak(exposure).Beyond(Share(exposure.front()));
}

Shortfall Account::Compare(const Outcomes& exposure, const Demand& demand, const ClaimForecast& claims) const {
  const Amounts wanted = Peak(demand.wanted);
  const Amounts granted = Peak(demand.granted);
  const Amounts own = Peak(exposure);
  const Amounts own_confirmed = Share(exposure.front());
  const bool counts_claims = cluster.empty() && selector.empty();
  Shortfall shortfall{quota, cluster, enforcement, {}};
  for (const Limit& limit : limits) {
    const std::string& resource = limit.resource;
    const Quantity used = (confirmed[resource] + held[resource]).Beyond(own[resource]) + granted[resource];
    Quantity requested = wanted[resource].Beyond(granted[resource]);
    if (counts_claims && !claims.growth[resource].IsZero()) {
      requested = std::max(claims.growth[resource], claims.total[resource].Beyond(used));
    }
    if (requested.IsZero() || used + requested <= limit.amount) continue;
    // Room that is only held for this entry is part of what it asks for, and not in its way.
    const Quantity own_held = own[resource].Beyond(own_confirmed[resource]);
    const Quantity promised = std::min(granted[resource].Beyond(own_confirmed[resource]), own_held);
    shortfall.exceeded.push_back({limit, requested + promised, used.Beyond(promised),
                                  std::min(held[resource].Beyond(own_held), used.Beyond(promised))});
  }
  return shortfall;
}

}  // namespace fedquota::quota
