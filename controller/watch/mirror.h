#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "controller/watch/watch.h"

namespace fedquota::controller {

// Keeps one cluster mirrored in the ledger: it decides which sources to watch, as CRDs and scripts come and go, and
// tells the ledger when they have all been synced.
class Mirror {
 public:
  struct Options {
    std::chrono::seconds watch_timeout;
    std::string hub;  // its name as a member, if it has no Karmada
    // For a member: whether its workloads are reviewed, or are to be. Nothing while that is not known.
    std::function<std::optional<bool>()> has_direct;
  };

  // For how long growth waits for the first answer of a member that may have direct workloads.
  static constexpr std::chrono::seconds kTimeToAnswer{5};

  Mirror(std::string cluster, const kube::Client& client, service::Service& service, Counters& counters,
         PodTracer& tracer, Options options);

  // The server is another than before, or its storage went back in time. The mirror has stopped; make a new one.
  bool outdated() const { return outdated_; }
  bool stale() const;
  std::vector<WatchHealth> Health() const;
  void RequestChecks();

 private:
  using Sources = std::map<std::string, quota::Source>;

  void Run(const kube::Client& client);
  std::chrono::milliseconds Pause() const;
  Instant CheckServer(const kube::Client& client);
  bool CheckIdentity(const kube::Client& client);
  kube::Result<Sources> FindWorkloads(const kube::Client& client, const quota::Scripts& scripts);
  Sources FixedSources() const;
  Sources Follow(const kube::Client& client, Sources wanted);
  bool KnowsWhatIsReferredTo() const;
  bool KnowsScripts() const;
  void Keep(const kube::Client& client, const Sources& sources);
  void Drop(const Sources& wanted);
  void FollowMember(const kube::Client& client, bool due);
  bool FollowDirect(const kube::Client& client, quota::PodMode mode, bool due);
  void LearnResources(const kube::Client& client);
  bool Knows(const quota::Source& source) const;
  bool Synced() const;

  const std::string cluster_;
  service::Service& service_;
  Counters& counters_;
  PodTracer& tracer_;
  const Options options_;
  const Instant began_ = Now();
  std::optional<Sources> direct_;  // of a member, once it is known which are wanted
  std::set<std::string> kept_;     // the ids of all sources that a member was last to have
  bool awaited_ = true;
  ServerIdentity server_;
  FailureLog unreachable_;
  FailureLog undiscovered_{"discover the APIs of " + ClusterName(cluster_)};
  Instant next_resources_;
  std::atomic<bool> synced_ = false;
  std::atomic<bool> reachable_ = false;
  std::atomic<bool> outdated_ = false;
  mutable std::mutex mutex_;  // the mirror's thread holds it to change watches_, and others to read it
  std::map<std::string, std::unique_ptr<Watch>> watches_;
  std::jthread thread_;
};

}  // namespace fedquota::controller
