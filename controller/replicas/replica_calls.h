#pragma once

#include <string>
#include <thread>
#include <vector>

#include "controller/counters.h"
#include "controller/replicas/handover_map.h"
#include "service/fair_pool.h"

namespace fedquota::controller {

// Where the replicas meet.
struct ElectionPlace {
  std::string ns;
  std::string lease_name;
};

// Makes the calls that the replicas' state machine asks for, each lane on a thread of its own. It decides nothing.
class ReplicaCalls {
 public:
  ReplicaCalls(kube::Client client, ElectionPlace place, quota::Candidate self, service::Leadership& leadership,
               Counters& counters);

  // Hands over cleanly, and returns when that is done or a lease duration has passed.
  void Retire();

 private:
  void CallLease(const std::stop_token& stop);
  void CallHandover(const std::stop_token& stop);
  void StartLists();
  void List(const quota::ListCall& call, const std::stop_token& stop);

  const kube::Client client_;
  const kube::Client brief_;  // gives up within half a lease duration
  const ElectionPlace place_;
  const quota::Candidate self_;
  const HandoverMap map_;
  service::Leadership& leadership_;
  Counters& counters_;
  FailureLog lease_failures_;
  FailureLog handover_failures_;
  FailureLog list_failures_{"list what the last leader admitted, so room stays held in its namespace"};
  service::FairPool lists_{kApiThreads};
  std::vector<std::jthread> lanes_;
};

}  // namespace fedquota::controller
