#pragma once

#include "controller/counters.h"
#include "controller/members/members.h"

namespace fedquota::controller {

// Puts the changed members' objects into a ConfigMap's binaryData. The members share its room evenly, and what one does
// not need goes to the others. Returns those whose last objects have been left out.
std::set<std::string> PackMembers(std::map<std::string, quota::Entry> changed, Json& data);

// Keeps each member's claims, device classes and unpaid pods in a ConfigMap, so that a replica which starts with an
// empty disk counts those of a member that it cannot reach. The value under a member's name is an entry's record,
// deflated.
class MemberMemory {
 public:
  MemberMemory(const Members& members, std::string ns, std::string name, service::Service& service, Counters& counters)
      : members_(members), ns_(std::move(ns)), name_(std::move(name)), service_(service), counters_(counters) {}

  // Gives the ledger what is kept of each member that it knows nothing of. No watch may run meanwhile.
  kube::Result<> Restore(const std::stop_token& stop) const;
  // Stores what has changed, if this replica leads. One thread calls it.
  void Save(const std::stop_token& stop);

 private:
  kube::Result<> Write(const kube::Client& client, const Members::Names& all, const Members::Names& changed);

  const Members& members_;
  const std::string ns_;
  const std::string name_;
  service::Service& service_;
  Counters& counters_;
  std::optional<std::map<std::string, std::string>> saved_;  // by member: its watches' positions at the last save
  FailureLog failures_{"keep the members' claims for a replica that starts with an empty disk"};
  FailureLog crowded_{"keep all of the members' claims"};
};

}  // namespace fedquota::controller
