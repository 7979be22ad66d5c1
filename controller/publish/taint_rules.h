#pragma once

#include <optional>
#include <set>
#include <string>

#include "controller/publish/reconciler.h"

namespace fedquota::controller {

// Keeps one cluster's DeviceTaintRules equal to the ledger's plan. Ours are known by a label, so those left by an
// earlier process are removed too.
class TaintRules {
 public:
  TaintRules(std::string cluster, kube::Client client, service::Service& service, Counters& counters);

  void Step(const std::stop_token& stop);

 private:
  kube::Result<> Refresh(const kube::Client& client);
  ApiWrite Plan(const std::string& name);

  const std::string cluster_;
  const kube::Client client_;
  service::Service& service_;
  FailureLog failures_;
  std::optional<kube::Resource> resource_;
  std::set<std::string> existing_;
  Instant next_refresh_;
  bool said_unserved_ = false;
  std::map<std::string, quota::Taint> wanted_;  // by the name of the rule
  Reconciler<std::string> rules_;
};

}  // namespace fedquota::controller
