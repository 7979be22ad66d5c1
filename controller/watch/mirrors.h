#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "controller/members/member_memory.h"
#include "controller/watch/mirror.h"

namespace fedquota::controller {

struct ClusterHealth {
  std::string cluster;
  bool stale = true;
  std::vector<WatchHealth> watches;
};

// Runs a Mirror for each cluster. It ties the store to the control plane first, restarts the mirrors when the store has
// failed or a server has changed, and recounts from time to time.
class Mirrors {
 public:
  struct Options {
    std::chrono::seconds watch_timeout{30};
    Duration recount_interval = std::chrono::minutes(30);
  };

  // As in Mirror::Options, by member.
  using HasDirect = std::function<std::optional<bool>(const std::string&)>;

  // `memory` may be null.
  Mirrors(Members& members, const MemberMemory* memory, service::Service& service, Counters& counters,
          PodTracer& tracer, Options options, HasDirect has_direct);

  std::vector<ClusterHealth> Health() const;

 private:
  void Step(const std::stop_token& stop);
  bool Recover();
  bool Bind(const std::stop_token& stop);
  void FollowMembers();
  void Recount();

  Members& members_;
  const MemberMemory* const memory_;
  service::Service& service_;
  Counters& counters_;
  PodTracer& tracer_;
  const Options options_;
  const HasDirect has_direct_;
  std::string hub_;  // as the mirrors know it
  Instant next_recount_ = Now() + options_.recount_interval;
  Instant next_try_;
  std::optional<Members::Names> followed_;  // the ledger has nothing of any other
  FailureLog broken_store_{"use the store, so growth is refused"};
  FailureLog unreachable_{"reach the control plane"};
  mutable std::mutex mutex_;  // thread_ holds it to change mirrors_, and others to read it
  std::map<std::string, std::unique_ptr<Mirror>> mirrors_;
  std::jthread thread_;
};

}  // namespace fedquota::controller
