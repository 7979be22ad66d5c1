#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "controller/watch/watch.h"

namespace fedquota::controller {

// Which API server this is, and how far its storage has got.
struct ServerIdentity {
  std::string uid;  // of the kube-system namespace
  quota::Revision revision;
};

kube::Result<ServerIdentity> Identify(const kube::Client& client);

// Keeps one cluster mirrored in the ledger: it decides which sources to watch, as CRDs and scripts come and go, and
// tells the ledger when they have all been synced.
class Mirror {
 public:
  Mirror(std::string cluster, const kube::Client& client, service::Service& service, Counters& counters,
         PodTracer& tracer, std::chrono::seconds watch_timeout);

  // The server is another than before, or its storage went back in time. The mirror has stopped; make a new one.
  bool outdated() const { return outdated_; }
  bool stale() const;
  std::vector<WatchHealth> Health() const;
  void RequestChecks();

 private:
  using Sources = std::map<std::string, quota::Source>;

  void Run(const kube::Client& client);
  bool CheckIdentity(const kube::Client& client);
  kube::Result<Sources> FindWorkloads(const kube::Client& client, const quota::Scripts& scripts);
  Sources FixedSources() const;
  Sources Follow(const kube::Client& client, Sources wanted);
  bool KnowsWhatIsReferredTo() const;
  bool KnowsScripts() const;
  void Keep(const kube::Client& client, const Sources& sources);
  void Drop(const Sources& wanted);
  void FollowPods(const kube::Client& client);
  void LearnResources(const kube::Client& client);
  bool Knows(const quota::Source& source) const;
  bool Synced() const;

  const std::string cluster_;
  service::Service& service_;
  Counters& counters_;
  PodTracer& tracer_;
  const std::chrono::seconds watch_timeout_;
  ServerIdentity server_;
  FailureLog unreachable_;
  Instant next_resources_;
  std::atomic<bool> synced_ = false;
  std::atomic<bool> reachable_ = false;
  std::atomic<bool> outdated_ = false;
  mutable std::mutex mutex_;  // the mirror's thread holds it to change watches_, and others to read it
  std::map<std::string, std::unique_ptr<Watch>> watches_;
  std::jthread thread_;
};

}  // namespace fedquota::controller
