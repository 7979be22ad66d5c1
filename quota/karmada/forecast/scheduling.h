#pragma once

#include "quota/karmada/forecast/policies.h"

namespace fedquota::quota {

// Where Karmada's scheduler would put an object, as far as its policy tells. Where the scheduler may leave clusters
// out, for their taints or their room, this has them all.
struct Schedule {
  struct Share {
    Json cluster;  // only its name, if Clusters cannot be read
    int64_t replicas = 0;
  };
  std::vector<Share> shares;
  bool divided = false;
  bool clusters_known = true;  // how many there are
  bool shares_known = true;    // which of them get how much
};

// `replicas` is nothing for an object that goes whole. `stored` is its binding, if it has one.
Schedule ScheduleOf(const Json& policy, const Policies& policies, std::optional<int64_t> replicas,
                    const Binding* stored);

}  // namespace fedquota::quota
