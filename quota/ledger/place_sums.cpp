#include "quota/ledger/place_sums.h"

#include <set>

namespace fedquota::quota {

bool PlaceSums::Replace(Tables& tables, const std::string& ns, const Charge& before, const Charge& after) {
  std::set<std::string> clusters;
  for (const Charge* charge : {&before, &after}) {
    for (const auto& [bucket, amount] : *charge) clusters.insert(bucket.cluster);
  }
  bool covered = true;
  for (const std::string& cluster : clusters) {
    const NamespaceAndCluster place{ns, cluster};
    Charge& sum = all_[place];
    covered &= sum.Subtract(PartOn(before, cluster));
    sum.Add(PartOn(after, cluster));
    tables.PutSum(sum_, place, sum);
    if (sum.empty()) all_.erase(place);
  }
  return covered;
}

Charge PlaceSums::Of(const std::string& ns) const {
  Charge sum;
  for (auto place = all_.lower_bound({ns, ""}); place != all_.end() && place->first.first == ns; ++place)
    sum.Add(place->second);
  return sum;
}

}  // namespace fedquota::quota
