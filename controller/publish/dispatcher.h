#pragma once

#include <prometheus/histogram.h>

#include <atomic>

#include "controller/members/members.h"
#include "controller/publish/events.h"
#include "controller/watch/pod_tracer.h"

namespace fedquota::controller {

// Carries out the queue's orders: it patches bindings and direct workloads, and then makes Events on the workloads.
// Each namespace's orders go in the order in which they were given.
class Dispatcher {
 public:
  struct Figures {
    prometheus::Histogram waited_seconds{{1, 10, 60, 300, 900, 3600, 14'400, 86'400}};  // of released workloads
    std::atomic<uint64_t> taken_back = 0;
    std::atomic<uint64_t> timed_out = 0;
    std::atomic<uint64_t> ended = 0;
    std::atomic<uint64_t> woken = 0;
  };

  Dispatcher(const Members& members, Publishing& publishing, PodTracer& tracer);
  const Figures& figures() const { return figures_; }

 private:
  void Run(const std::stop_token& stop);
  void Carry(const quota::Order& order, const std::stop_token& stop);
  void Tell(const quota::QueueEvent& notice);
  kube::Result<Json> Write(const kube::Client& client, const quota::Order& order);

  const Members& members_;
  PodTracer& tracer_;
  service::Service& service_;
  Counters& counters_;
  FailureLog patch_failures_{"patch a binding, a workload or a pod, so it is not released, parked, woken or ended"};
  Figures figures_;
  FailureLog event_failures_{"write an Event of the queue"};
  std::atomic<size_t> untold_ = 0;
  service::ClusterPools events_{1};
  service::ClusterPools patches_{kApiThreads};
  std::jthread thread_;
};

}  // namespace fedquota::controller
