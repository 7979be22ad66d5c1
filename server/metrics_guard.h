#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kube/client.h"
#include "service/fair_pool.h"
#include "webhook/http.h"

namespace fedquota::server {

// Lets a request through if it has a bearer token that may get /metrics in the cluster that runs the pods.
class MetricsGuard {
 public:
  explicit MetricsGuard(kube::Client host) : host_(std::move(host)) {}

  // Answers a request that may not pass, and otherwise calls `pass`, perhaps on another thread.
  void Check(const std::shared_ptr<webhook::Exchange>& exchange, const webhook::Handler& pass);
  // Call it before the server goes, since the checks hold its connections.
  void Stop() { reviews_.Stop(); }

 private:
  bool Remembers(const std::string& token);
  int Ask(const std::string& token, const std::stop_token& stop);

  const kube::Client host_;
  std::mutex mutex_;                      // guards known_
  std::map<std::string, Instant> known_;  // the tokens that were let in, each until it is checked again
  service::FairPool reviews_{1};
};

}  // namespace fedquota::server
