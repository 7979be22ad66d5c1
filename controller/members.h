#pragma once

#include <map>
#include <mutex>
#include <set>

#include "controller/api.h"

namespace fedquota::controller {

// The clusters that fedquota talks to: those that it was given and, if it discovers members, those of Karmada's Cluster
// objects. One thread calls Refresh, and any may ask.
class Members {
 public:
  using Names = std::set<std::string>;

  // `given` has the control plane.
  Members(Clients given, bool discovers) : given_(std::move(given)), discovers_(discovers) {}

  // Reads the Cluster objects, and the Secrets of those that are new, changed or due.
  kube::Result<> Refresh(const std::stop_token& stop);

  const kube::Client& control_plane() const { return given_.at(""); }
  const Clients& given() const { return given_; }
  bool discovers() const { return discovers_; }
  // All that can be called, the control plane included. A member keeps its client when its credentials change.
  Clients Callable() const;
  // With those that cannot be called. Nothing until the Cluster objects have been listed.
  std::optional<Names> All() const;
  // Nothing if it might have joined since the last list.
  std::optional<bool> Has(const std::string& name) const;
  // Whether the last list is recent.
  bool Known() const;
  // By discovered member: why its credentials cannot be used, or "" if they can.
  std::map<std::string, std::string> Faults() const;

 private:
  struct Latest;
  struct Member {
    std::string version;  // its uid and generation
    Instant read;
    std::string fault;
    std::shared_ptr<Latest> config;
    std::optional<kube::Client> client;
  };

  bool Fresh() const;  // the same, under the lock
  static void Read(const kube::Client& client, const std::string& name, Member& member);

  const Clients given_;
  const bool discovers_;
  mutable std::mutex mutex_;  // guards the two below
  std::map<std::string, Member> found_;
  std::optional<Instant> listed_;
};

// Keeps one thread of `start`'s for each cluster that can be called, until it is destroyed.
std::jthread ForEachCluster(const Members& members,
                            std::function<std::jthread(const std::string&, const kube::Client&)> start);

}  // namespace fedquota::controller
