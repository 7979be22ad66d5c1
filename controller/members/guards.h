#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "controller/members/members.h"
#include "service/service.h"

namespace fedquota::controller {

// Whether a member's API server sends its "pods", its "claims" or its "workloads" to fedquota. `name` is that of the
// ValidatingWebhookConfiguration, and `by_hand` says that it may have another.
bool Reviews(const kube::Client& member, const std::string& resource, const std::string& name, bool by_hand);
// All that it sends.
kube::Result<std::set<std::string>> ReviewedOn(const kube::Client& member, const std::string& name, bool by_hand);

// Tells the ledger which members are guarded: their pods are both followed and reviewed. A member keeps that standing
// through a short break of its watch, so that a hiccup does not reprice its workloads.
class Guards {
 public:
  Guards(const Members& members, service::Service& service, std::string registration);

  // Whether a member's registration has its workloads reviewed. Nothing until that has been read.
  std::optional<bool> ReviewsWorkloads(const std::string& member) const;

 private:
  struct Standing {
    bool reviewed = false;
    std::optional<Instant> followed_until;
    std::optional<bool> workloads{};
  };

  bool Wanted() const;
  void Look(const std::string& member, const kube::Client& client);
  void Step();

  const Members& members_;
  service::Service& service_;
  const std::string registration_;
  // Until the replica is ready, a member whose registration is unread counts as reviewed, so that a restart reprices
  // nothing.
  bool starting_ = true;
  mutable std::mutex mutex_;  // guards standings_
  std::map<std::string, Standing> standings_;
  std::jthread looks_;
  std::jthread steps_;
};

}  // namespace fedquota::controller
