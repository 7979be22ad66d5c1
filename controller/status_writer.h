#pragma once

#include "controller/api.h"
#include "controller/counters.h"

namespace fedquota::controller {

// Writes the status of the quotas whose usage has changed. Running it at intervals is what coalesces a burst.
class StatusWriter {
 public:
  StatusWriter(kube::Client client, quota::Ledger& ledger, Counters& counters, std::function<bool()> leading)
      : client_(std::move(client)), ledger_(ledger), counters_(counters), leading_(std::move(leading)) {}

  void Step(const std::stop_token& stop);

 private:
  const kube::Client client_;
  quota::Ledger& ledger_;
  Counters& counters_;
  const std::function<bool()> leading_;
  Trouble trouble_{"write a quota's status"};
};

Json StatusJson(const quota::QuotaStatus& status);

}  // namespace fedquota::controller
