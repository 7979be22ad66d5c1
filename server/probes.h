#pragma once

#include <prometheus/registry.h>

#include <atomic>

#include "metrics/collect.h"
#include "webhook/keys.h"
#include "webhook/server.h"

namespace fedquota::server {

// What --metrics-addr serves: /metrics, /healthz and /readyz.
struct Probes {
  const service::Service& service;
  const bool replicated;
  const metrics::Collector& collector;
  const webhook::Tls& tls;
  const webhook::Keys* const registered_keys;  // null unless the replicas keep the registration
  const webhook::Server& webhook;
  const prometheus::Registry& registry;
  const std::atomic<bool>& stopping;

  // Why this replica should get no reviews, or nothing if it should.
  std::optional<std::string> NotReady() const;
  webhook::Response Answer(const std::string& path) const;
};

}  // namespace fedquota::server
