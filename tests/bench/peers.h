#pragma once

#include <list>
#include <optional>
#include <vector>

#include "tests/bench/load.h"
#include "tests/support/replica.h"

namespace fedquota::bench {

inline constexpr const char* kNoCheck = "no check";
inline constexpr const char* kEmpty = "empty webhook";
inline constexpr const char* kWatching = "empty webhook and a watch";
inline constexpr const char* kBuiltIn = "built-in ResourceQuota";
inline constexpr const char* kAlone = "fedquota alone";
inline constexpr const char* kLeader = "fedquota, leader";
inline constexpr const char* kFollower = "fedquota, follower";

// Runs empty_webhook, with the cluster's certificate. Like fedquota it is a process of its own.
class EmptyWebhook {
 public:
  explicit EmptyWebhook(const test::Cluster& cluster);

  int port() const { return port_; }
  int Reviews() const;

 private:
  const int port_ = test::FreePort();
  test::Process process_;
};

Endpoint EndpointOf(const test::Cluster& cluster);

// Applies the output of `fedquota webhook-config` for one namespace alone. `owner` lends the webhook its certificate.
void RegisterFor(const std::string& ns, const test::Cluster& target, const test::Cluster& owner, int port,
                 const test::Arguments& flags);

// A Peer is a way of checking the bindings that are written to a namespace.
struct Peer {
  std::string name;
  Endpoint api;
  std::string ns;
  std::vector<test::Replica*> replicas{};
  int created = 0;  // numbers the next binding
};

// All peers, each seen to be in force. Each has its own API server, so that none pays for another's watches. Only the
// leader and the follower share one.
class Peers {
 public:
  // `unchecked` serves the first peer, which has no check. `karmada` is a folder with karmada-webhook, or empty.
  Peers(const test::Etcd& etcd, const test::Cluster& unchecked, const std::string& karmada);

  std::vector<Peer>& all() { return peers_; }
  // What the watch of the kWatching peer has delivered.
  size_t watched_bytes() const { return watcher_->bytes(); }

 private:
  test::Cluster& AddCluster();
  Peer& AddPeer(const std::string& name, const test::Cluster& cluster, const std::string& ns);
  Peer& AddEmptyWebhook(const std::string& name);
  void AddBuiltInQuota();
  void AddFedquota(const std::string& name, const test::Cluster& cluster, const std::string& ns, bool elects);
  void AddKarmada(const std::string& folder);

  const test::Etcd& etcd_;
  std::list<test::Cluster> clusters_;
  std::list<EmptyWebhook> empty_;
  std::optional<Watcher> watcher_;
  std::list<test::Replica> replicas_;
  std::optional<test::Process> karmada_;
  std::vector<Peer> peers_;
};

}  // namespace fedquota::bench
