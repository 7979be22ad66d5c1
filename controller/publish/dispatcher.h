#pragma once

#include <prometheus/histogram.h>

#include <atomic>

#include "controller/publish/events.h"

namespace fedquota::controller {

// Carries out the queue's orders: it patches bindings, and then makes Events on their templates. Each namespace's
// orders go in the order in which they were given.
class Dispatcher {
 public:
  struct Figures {
    prometheus::Histogram waited_seconds{{1, 10, 60, 300, 900, 3600, 14'400, 86'400}};  // of released workloads
    std::atomic<uint64_t> taken_back = 0;
    std::atomic<uint64_t> timed_out = 0;
    std::atomic<uint64_t> ended = 0;
    std::atomic<uint64_t> woken = 0;
  };

  explicit Dispatcher(Publishing& publishing);
  const Figures& figures() const { return figures_; }

 private:
  void Run(const std::stop_token& stop);
  void Carry(const quota::Order& order, const std::stop_token& stop);
  void Tell(const quota::QueueEvent& notice);

  const kube::Client client_;
  service::Service& service_;
  Counters& counters_;
  FailureLog patch_failures_{"patch a binding or its template, so it is not released, parked, woken or ended"};
  Figures figures_;
  FailureLog event_failures_{"write an Event of the queue"};
  std::atomic<size_t> untold_ = 0;
  service::FairPool events_{1};
  service::FairPool patches_{kApiThreads};
  std::jthread thread_;
};

// Releases every binding that any fedquota has parked, and returns how many there were.
kube::Result<int> ReleaseAll(const kube::Client& client);

}  // namespace fedquota::controller
