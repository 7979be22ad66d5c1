#pragma once

#include "controller/api.h"
#include "controller/counters.h"

namespace fedquota::controller {

// Frees the room of writes that were admitted and never stored. Time alone frees nothing: once a hold's write window
// is over, a consistent read must show that the write did not land.
class Expiry {
 public:
  Expiry(Clients clients, quota::Ledger& ledger, Counters& counters)
      : clients_(std::move(clients)), ledger_(ledger), counters_(counters) {}

  void Step(const std::stop_token& stop);

 private:
  kube::Result<std::optional<quota::Object>> ReadBack(const quota::Object& write, const std::stop_token& stop) const;
  kube::Result<> ReleaseInheritance(const std::stop_token& stop);

  const Clients clients_;
  quota::Ledger& ledger_;
  Counters& counters_;
  Trouble trouble_{"check on unconfirmed writes, so their room stays held"};
};

}  // namespace fedquota::controller
