#include "quota/limits/terms.h"

#include "quota/model/resource_names.h"

namespace fedquota::quota {

// A charge is ordered by resource and cluster, so only the buckets that a limit names are visited.
Amounts Terms::Share(const Charge& given, Unplaced unplaced) const {
  const std::string& cluster = id.cluster;
  Amounts share;
  if (given.empty()) return share;
  const std::optional<Charge> named = flavors ? flavors->WithClassNames(given) : std::nullopt;
  const Charge& charge = named ? *named : given;
  for (const KeyLimit& limit : limits) {
    Quantity sum;
    if (IsFlavorKey(limit.resource)) {
      sum = flavors->Share(limit.resource, charge, unplaced, [&](const Bucket& bucket) {
        return (cluster.empty() || bucket.cluster == cluster) && Selects(selector, bucket.scope);
      });
    }
    for (auto item = charge.LowerBound({limit.resource, cluster}); item != charge.end(); ++item) {
      const Bucket& bucket = item->first;
      if (bucket.resource != limit.resource || (!cluster.empty() && bucket.cluster != cluster)) break;
      if (Selects(selector, bucket.scope)) sum += item->second;
    }
    share.Raise(limit.resource, sum);
  }
  return share;
}

}  // namespace fedquota::quota
