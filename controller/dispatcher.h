#pragma once

#include <array>
#include <atomic>

#include "controller/api.h"
#include "controller/counters.h"
#include "service/fair_pool.h"

namespace fedquota::controller {

// Carries out the queue's orders: it patches bindings, and then makes Events on their templates. Each namespace's
// orders go in the order in which they were given.
class Dispatcher {
 public:
  // The upper bounds of how long released workloads have waited.
  static constexpr std::array<int64_t, 9> kWaitBounds = {1, 10, 60, 300, 900, 3600, 14'400, 86'400, INT64_MAX};

  struct Tally {
    std::array<uint64_t, kWaitBounds.size()> waits{};
    int64_t waited_seconds = 0;
    uint64_t taken_back = 0;
    uint64_t woken = 0;
  };

  Dispatcher(kube::Client client, service::Service& service, Counters& counters);

  Tally tally() const;

 private:
  void Run(const std::stop_token& stop);
  void Carry(const quota::Order& order, const std::stop_token& stop);
  void Tell(const quota::Order& order);

  const kube::Client client_;
  service::Service& service_;
  Counters& counters_;
  Trouble patch_trouble_{"patch a binding, so it is not released, parked or woken"};
  Trouble event_trouble_{"write an Event of the queue"};
  mutable std::mutex mutex_;  // guards tally_
  Tally tally_;
  std::atomic<int> untold_ = 0;
  service::FairPool events_{1};
  service::FairPool patches_{kApiThreads};
  std::jthread thread_;
};

// Releases every binding that any fedquota has parked, and returns how many there were.
kube::Result<int> ReleaseAll(const kube::Client& client);

}  // namespace fedquota::controller
