#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/query/query.h"
#include "controller/api.h"
#include "kube/config.h"

namespace fedquota::cli {

// Of the control plane.
kube::Result<kube::Config> ConfigOf(const QueryOptions& options);

// The API servers that a command reaches with its caller's credentials, and how the running fedquota is set up.
class Connection {
 public:
  // Adds each discovered member that cannot be called to `gaps`. Until then there is no client.
  kube::Result<> Open(const QueryOptions& options, std::vector<std::string>& gaps);

  const controller::Clients& clients() const { return clients_; }
  // From -n, or else from the context.
  const std::string& ns() const { return ns_; }
  // The flags that the leader has said that it runs with. Only an administrator can read them.
  const std::set<std::string>& leaders_flags() const { return leaders_flags_; }
  bool RunsWith(const std::string& flag) const { return leaders_flags_.contains(flag); }
  // What is done with the pods of a limit that does not say.
  quota::PodMode DefaultPodMode(const QueryOptions& options) const;
  // Whether members were given or looked for.
  bool KnowsMembers() const { return clients_.size() > 1 || discovered_; }
  // Whether a discovered member has not answered the caller.
  bool lacks_member() const { return lacks_member_; }
  // Asks each member whether it has its pods reviewed.
  quota::Guarded FindGuardedMembers() const;

 private:
  void ReadLeadersFlags();
  controller::Clients MembersAsFedquota(kube::Config config) const;
  kube::Result<> DiscoverMembers(const kube::Config& config, std::vector<std::string>& gaps);

  controller::Clients clients_;
  std::string ns_;
  std::string registration_ = "fedquota";
  std::string account_;  // fedquota's ServiceAccount as NAMESPACE/NAME, if the registration names it
  std::set<std::string> leaders_flags_;
  bool discovered_ = false;
  bool leaves_out_member_ = false;
  bool lacks_member_ = false;
};

}  // namespace fedquota::cli
