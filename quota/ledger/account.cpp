#include "quota/ledger/account.h"

#include <algorithm>

#include "quota/model/resource_names.h"

namespace fedquota::quota {

// Room that is only held for this entry is part of what it asks for, and not in its way.
Shortfall::Figures Request::Part::Against(Limit limit, Quantity used, Quantity others_held, Quantity most) const {
  return {std::move(limit), requested + promised, used.Beyond(promised), std::min(others_held, used.Beyond(promised)),
          granted + requested > most};
}

bool Request::Asks(const std::string& resource) const {
  return !wanted[resource].IsZero() || (claims != nullptr && !claims->growth[resource].IsZero());
}

Request::Part Request::Of(const std::string& resource, Quantity in_use) const {
  Part part{counted[resource], {}, granted[resource], {}, {}};
  part.held = part.counted.Beyond(confirmed[resource]);
  part.requested = wanted[resource].Beyond(part.granted);
  part.promised = std::min(part.granted.Beyond(confirmed[resource]), part.held);
  if (claims != nullptr && !claims->growth[resource].IsZero()) {
    part.requested =
        std::max(claims->growth[resource], claims->total[resource].Beyond(in_use.Beyond(part.counted) + part.granted));
  }
  return part;
}

std::optional<Shortfall::Figures> Request::Exceeds(const Limit& limit, const std::string& resource, Quantity in_use,
                                                   Quantity held) const {
  const Part part = Of(resource, in_use);
  const Quantity used = in_use.Beyond(part.counted) + part.granted;
  if (part.requested.IsZero() || used + part.requested <= limit.amount) return std::nullopt;
  return part.Against(limit, used, held.Beyond(part.held), limit.amount);
}

// A charge is ordered by resource and cluster, so only the lines that a limit names are visited.
Amounts Account::Measure(const Charge& given, Unplaced unplaced) const {
  Amounts share;
  if (given.empty()) return share;
  if (meter) return flavors->Measure(given, unplaced);
  const std::optional<Charge> named = flavors ? flavors->WithClassNames(given) : std::nullopt;
  const Charge& charge = named ? *named : given;
  for (const Limit& limit : limits) {
    Quantity sum;
    if (IsFlavorKey(limit.resource)) {
      sum = flavors->Share(limit.resource, charge, unplaced, [&](const Line& line) {
        return (cluster.empty() || line.cluster == cluster) && Selects(selector, line.scope);
      });
    }
    for (auto item = charge.LowerBound({limit.resource, cluster}); item != charge.end(); ++item) {
      const Line& line = item->first;
      if (line.resource != limit.resource || (!cluster.empty() && line.cluster != cluster)) break;
      if (Selects(selector, line.scope)) sum += item->second;
    }
    share.Raise(limit.resource, sum);
  }
  return share;
}

Amounts Account::Peak(const Outcomes& outcomes, Unplaced unplaced) const {
  Amounts peak;
  for (const Charge& charge : outcomes) {
    if (peak.empty()) {
      peak = Measure(charge, unplaced);
    } else {
      peak.Raise(Measure(charge, unplaced));
    }
  }
  return peak;
}

Amounts Account::HeldBy(const Outcomes& exposure) const {
  return exposure.empty() ? Amounts() : Peak(exposure).Beyond(Share(exposure.front()));
}

void Account::Count(const Charge& totals, const std::map<EntryKey, Outcomes>& exposures) {
  confirmed = Share(totals);
  held = {};
  for (const auto& [key, exposure] : exposures) held.Add(HeldBy(exposure));
}

Request Account::RequestOf(const Outcomes& exposure, const Demand& demand, const ClaimForecast& claims) const {
  return {Peak(demand.wanted), Peak(demand.granted, Unplaced::kLeftOut), Peak(exposure), Share(exposure.front()),
          cluster.empty() && selector.empty() ? &claims : nullptr};
}

Shortfall Account::Compare(const Outcomes& exposure, const Demand& demand, const ClaimForecast& claims) const {
  const Request request = RequestOf(exposure, demand, claims);
  Shortfall shortfall{quota, cluster, enforcement, {}, Shortfall::Bound::kQuota, "", when_full};
  for (const Limit& limit : limits) {
    const std::string& resource = limit.resource;
    if (auto figures = request.Exceeds(limit, resource, confirmed[resource] + held[resource], held[resource]))
      shortfall.exceeded.push_back(std::move(*figures));
  }
  return shortfall;
}

}  // namespace fedquota::quota
