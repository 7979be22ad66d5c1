#pragma once

#include <map>
#include <mutex>
#include <set>

#include "controller/api.h"
#include "controller/members/secrets.h"

namespace fedquota::controller {

// The name of a hub without Karmada as a member, unless it is given under another.
inline constexpr const char* kHubName = "hub";

// On a Cluster or a Secret, with the value "false".
inline constexpr const char* kFollowLabel = "fedquota.io/follow";

// The clusters that fedquota talks to: those that it was given, those that Secrets name, those of Karmada's Cluster
// objects, which it reaches through Karmada's cluster proxy as itself, and a hub that has no Karmada. One thread calls
// Refresh, and any may ask.
class Members {
 public:
  using Names = std::set<std::string>;

  // `given` has the control plane.
  Members(Clients given, bool discovers, MemberSecrets::Options secrets = {})
      : given_(std::move(given)), discovers_(discovers), secrets_(std::move(secrets)) {}

  // Finds out whether the hub has Karmada. Once it has, it is taken to keep it.
  kube::Result<> LearnHub(const std::stop_token& stop);
  // The hub's name as a member. It is empty if the hub has Karmada, and until that is known.
  std::string hub() const;

  // Lists the Cluster objects and the Secrets, and reads those that are new or changed.
  kube::Result<> Refresh(const std::stop_token& stop);

  const kube::Client& control_plane() const { return given_.at(""); }
  const Clients& given() const { return given_; }
  bool discovers() const { return discovers_ || reads_secrets(); }
  bool reads_secrets() const { return !secrets_.options().ns.empty(); }
  // Whether a member is reached through Karmada's proxy.
  bool IsProxied(const std::string& name) const;
  // Whether a cluster that was a member is none any more, under any name.
  bool HasLeft(const std::string& name) const;
  // The names that Secrets give to clusters which are members under another, with that other. The hub's is empty.
  std::map<std::string, std::string> Aliases() const;
  // All that can be called, the control plane included.
  Clients Callable() const;
  // Fails for a cluster that is not among those.
  kube::Result<kube::Client> ClientOf(const std::string& cluster) const;
  // With those that cannot be called. Nothing until the Cluster objects and the Secrets have been listed.
  std::optional<Names> All() const;
  // Nothing if it might have joined since the last list, or is a member under another name.
  std::optional<bool> Has(const std::string& name) const;
  // Whether the last list is recent.
  bool Known() const;
  // By discovered member: why the proxy or its Secret cannot reach it, or "" if nothing says so.
  std::map<std::string, std::string> Faults() const;
  // The clusters that kFollowLabel leaves out. They are no members.
  Names LeftOut() const;

 private:
  struct Member {
    std::string version;  // the Cluster's uid and generation
    std::string fault;
  };

  kube::Result<> RefreshClusters(const std::stop_token& stop);
  kube::Result<> RefreshSecrets(const std::stop_token& stop);
  bool Fresh() const;  // the same, under the lock

  const Clients given_;
  const bool discovers_;
  MemberSecrets secrets_;
  mutable std::mutex mutex_;  // guards all below
  std::optional<std::string> hub_;
  MemberSecrets::Found of_secrets_;
  std::optional<Instant> secrets_listed_;
  std::map<std::string, Member> found_;
  Names left_out_;
  std::optional<Instant> listed_;
};

// The value of --member-secrets among a leader's flags, or empty.
std::string SecretsNamespaceIn(const std::string& flags);

// Keeps one thread of `start`'s for each cluster that can be called, until it is destroyed.
std::jthread ForEachCluster(const Members& members,
                            std::function<std::jthread(const std::string&, const kube::Client&)> start);

// The control plane with the members of the flags `--member NAME=KUBECONFIG`. `connect` takes the path.
kube::Result<Clients> WithGivenMembers(const kube::Client& control_plane, const std::vector<std::string>& flags,
                                       const std::function<kube::Result<kube::Client>(const std::string&)>& connect);

}  // namespace fedquota::controller
