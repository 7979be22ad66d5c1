#include "quota/model/work.h"

#include <algorithm>

namespace fedquota::quota {

Charge Work::Shipped() const {
  if (remaining == 0) return OnCluster(leftover, cluster);
  return OnCluster(each, cluster, std::min({replicas, most_running.value_or(replicas), remaining.value_or(replicas)}));
}

Charge Work::Reported() const {
  const bool earlier = HeldUp() && !earlier_each.empty();
  const int64_t count = earlier ? std::max(reported, earlier_replicas) : reported;
  return OnCluster(earlier ? earlier_each : each, cluster, std::min(count, remaining.value_or(count)));
}

Charge Work::Runs(bool unmanaged) const {
  return unmanaged || HeldUp() || member_counts ? AtLeast(Reported(), Shipped()) : Shipped();
}

std::string ClusterOfWork(const Field& work) {
  const std::string ns = work["metadata"]["namespace"].Text();
  return ns.starts_with(kWorkNamespacePrefix) ? ns.substr(kWorkNamespacePrefix.size()) : "";
}

}  // namespace fedquota::quota
