#pragma once

#include <map>
#include <mutex>
#include <set>

#include "controller/api.h"

namespace fedquota::controller {

// On a Cluster, with the value "false".
inline constexpr const char* kFollowLabel = "fedquota.io/follow";

// The clusters that fedquota talks to: those that it was given and, if it discovers members, those of Karmada's Cluster
// objects, which it reaches through Karmada's cluster proxy as itself. One thread calls Refresh, and any may ask.
class Members {
 public:
  using Names = std::set<std::string>;

  // `given` has the control plane.
  Members(Clients given, bool discovers) : given_(std::move(given)), discovers_(discovers) {}

  // Lists the Cluster objects, and reads those that are new or changed.
  kube::Result<> Refresh(const std::stop_token& stop);

  const kube::Client& control_plane() const { return given_.at(""); }
  const Clients& given() const { return given_; }
  bool discovers() const { return discovers_; }
  // All that can be called, the control plane included.
  Clients Callable() const;
  // With those that cannot be called. Nothing until the Cluster objects have been listed.
  std::optional<Names> All() const;
  // Nothing if it might have joined since the last list.
  std::optional<bool> Has(const std::string& name) const;
  // Whether the last list is recent.
  bool Known() const;
  // By discovered member: why the proxy cannot reach it, or "" if nothing says so.
  std::map<std::string, std::string> Faults() const;
  // The Clusters that kFollowLabel leaves out. They are no members.
  Names LeftOut() const;

 private:
  struct Member {
    std::string version;  // the Cluster's uid and generation
    std::string fault;
  };

  bool Fresh() const;  // the same, under the lock

  const Clients given_;
  const bool discovers_;
  mutable std::mutex mutex_;  // guards the three below
  std::map<std::string, Member> found_;
  Names left_out_;
  std::optional<Instant> listed_;
};

// Keeps one thread of `start`'s for each cluster that can be called, until it is destroyed.
std::jthread ForEachCluster(const Members& members,
                            std::function<std::jthread(const std::string&, const kube::Client&)> start);

// The control plane with the members of the flags `--member NAME=KUBECONFIG`. `connect` takes the path.
kube::Result<Clients> WithGivenMembers(const kube::Client& control_plane, const std::vector<std::string>& flags,
                                       const std::function<kube::Result<kube::Client>(const std::string&)>& connect);

}  // namespace fedquota::controller
