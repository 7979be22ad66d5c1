#include "quota/limits/terms.h"

#include "quota/model/resource_names.h"

namespace fedquota::quota {

// A charge is ordered by resource and cluster, so only the lines that a limit names are visited.
Amounts Terms::Share(const Charge& given, Unplaced unplaced) const {
  const std::string& cluster = id.cluster;
  Amounts share;
  if (given.empty()) return share;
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

}  // namespace fedquota::quota
