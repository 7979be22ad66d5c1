#pragma once

#include "controller/counters.h"
#include "controller/members/members.h"
#include "service/fair_pool.h"

namespace fedquota::controller {

// Frees the room of writes that were admitted and never stored. Time alone frees nothing: once a hold's write window
// is over, a consistent read must show that the write did not land. Each cluster has its own threads for those reads,
// and namespaces take turns on them.
class Expiry {
 public:
  Expiry(const Members& members, service::Service& service, Counters& counters)
      : members_(members), service_(service), counters_(counters) {}

  void Step();

 private:
  kube::Result<std::optional<quota::Object>> ReadBack(const quota::Object& write, const std::stop_token& stop) const;
  void Check(const service::ExpiredHold& hold, const std::stop_token& stop);

  const Members& members_;
  service::Service& service_;
  Counters& counters_;
  FailureLog failures_{"check on an unconfirmed write, so its room stays held"};
  service::ClusterPools reads_{kApiThreads};
};

}  // namespace fedquota::controller
