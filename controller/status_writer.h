#pragma once

#include "controller/api.h"
#include "controller/counters.h"
#include "service/fair_pool.h"

namespace fedquota::controller {

// Writes the status of the quotas whose usage has changed. Running it at intervals is what coalesces a burst.
class StatusWriter {
 public:
  StatusWriter(kube::Client client, service::Service& service, Counters& counters)
      : client_(std::move(client)), service_(service), counters_(counters) {}

  void Step();

 private:
  void Write(const std::string& ns, const std::stop_token& stop);

  const kube::Client client_;
  service::Service& service_;
  Counters& counters_;
  bool deciding_ = false;  // at the last step
  Trouble trouble_{"write a quota's status"};
  service::FairPool writes_{kApiThreads};
};

Json ListJson(const quota::ResourceList& list);
// Writes all of it, so that keys which the spec has dropped go too. It cannot conflict.
kube::Result<Json> ReplaceStatus(const kube::Client& client, const quota::Object& object, const Json& status);
Json StatusJson(const quota::QuotaStatus& status);

}  // namespace fedquota::controller
