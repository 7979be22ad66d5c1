#pragma once

#include <optional>
#include <set>
#include <string>

#include "controller/api.h"
#include "controller/counters.h"

namespace fedquota::controller {

// Keeps one cluster's DeviceTaintRules equal to the ledger's plan. Ours are known by a label, so those left by an
// earlier process are removed too.
class TaintRules {
 public:
  TaintRules(std::string cluster, kube::Client client, service::Service& service, Counters& counters);

  void Step(const std::stop_token& stop);

 private:
  kube::Result<> Refresh(const kube::Client& client);
  kube::Result<> Apply(const kube::Client& client);

  const std::string cluster_;
  const kube::Client client_;
  service::Service& service_;
  Counters& counters_;
  Trouble trouble_;
  std::optional<kube::Resource> resource_;
  std::set<std::string> existing_;
  Instant next_refresh_;
  Instant next_try_;
  bool said_unserved_ = false;
};

}  // namespace fedquota::controller
