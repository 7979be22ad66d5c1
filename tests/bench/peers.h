#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "tests/bench/load.h"
#include "tests/support/replica.h"
#include "webhook/server.h"

namespace fedquota::bench {

inline constexpr const char* kNoCheck = "no check";
inline constexpr const char* kEmpty = "empty webhook";
inline constexpr const char* kWatching = "empty webhook and a watch";
inline constexpr const char* kBuiltIn = "built-in ResourceQuota";
inline constexpr const char* kAlone = "fedquota alone";
inline constexpr const char* kLeader = "fedquota, leader";
inline constexpr const char* kFollower = "fedquota, follower";

// The least that a webhook can do: fedquota's HTTPS server, with a handler that copies the uid and parses nothing.
class EmptyWebhook {
 public:
  // It serves the cluster's certificate.
  explicit EmptyWebhook(const test::Cluster& cluster);

  int port() const { return server_->port(); }
  int calls() const { return calls_; }

 private:
  webhook::Tls tls_;
  std::atomic<int> calls_ = 0;
  std::unique_ptr<webhook::Server> server_;
};

// One way of checking the bindings that are written to a namespace.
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
