#pragma once

#include <map>

#include "quota/storage/tables.h"

namespace fedquota::quota {

// PlaceSums has one sort of charge, added up by namespace and cluster, in memory and in the store.
class PlaceSums {
 public:
  using Map = std::map<NamespaceAndCluster, Charge>;

  PlaceSums(const Tables& tables, Tables::Sum sum) : sum_(sum), all_(tables.Sums(sum)) {}

  // Returns false if more is taken out than was there.
  [[nodiscard]] bool Replace(Tables& tables, const std::string& ns, const Charge& before, const Charge& after);
  // On all clusters.
  Charge Of(const std::string& ns) const;
  const Map& all() const { return all_; }
  // Whether both the sums in memory and the stored ones are these.
  bool Equal(const Tables& tables, const Map& sums) const { return sums == all_ && sums == tables.Sums(sum_); }

 private:
  Tables::Sum sum_;
  Map all_;
};

}  // namespace fedquota::quota
