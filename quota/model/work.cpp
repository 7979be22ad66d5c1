#include "quota/model/work.h"

#include <algorithm>

namespace fedquota::quota {

Charge Work::Shipped() const {
  return OnCluster(each, cluster, std::min({replicas, most_running.value_or(replicas), remaining.value_or(replicas)}));
}

Charge Work::Reported() const { return OnCluster(each, cluster, std::min(reported, remaining.value_or(reported))); }

Charge Work::Runs(bool unmanaged) const {
  Charge runs = Shipped();
  if (unmanaged || paused || unapplied || member_counts) runs.Raise(Reported());
  return remaining == 0 ? runs : AtLeast(std::move(runs), dispatched);
}

std::string ClusterOfWork(const Field& work) {
  const std::string ns = work["metadata"]["namespace"].Text();
  return ns.starts_with(kWorkNamespacePrefix) ? ns.substr(kWorkNamespacePrefix.size()) : "";
}

}  // namespace fedquota::quota
