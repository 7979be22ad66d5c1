#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

#include "controller/committer.h"
#include "controller/mirrors.h"
#include "kube/lease.h"

namespace fedquota::controller {

struct Leader {
  bool self = false;
  std::string address;  // of another replica, if one leads
};

// Runs for the Lease, and makes the ledger decide on growth while this replica holds it.
class Leadership {
 public:
  Leadership(const kube::Client& client, kube::Lease::Options options, quota::Ledger& ledger, Mirrors& mirrors,
             Counters& counters);

  // Any thread may call these. `self` turns false as soon as the Lease may have lapsed, even in a paused process.
  Leader Current() const;
  bool HasSeenLeader() const { return seen_leader_; }
  void Commit(uint64_t ticket, std::function<void(bool stored)> done);
  // The leader did not answer, so look at the Lease now.
  void Recheck();
  // Hands over cleanly, and from then on only follows.
  void Retire();

 private:
  void Run(const std::stop_token& stop);
  kube::Result<> Follow(bool may_lead);
  kube::Result<> TakeOver();
  kube::Result<> CatchUp(const quota::Handover& handover);
  kube::Result<> Renew();
  void StepDown(const std::string& reason, bool release);

  const kube::Client client_;
  const kube::Lease::Options options_;
  quota::Ledger& ledger_;
  Mirrors& mirrors_;
  Counters& counters_;
  kube::Lease lease_;
  Journal journal_;
  // The journal may be in our name, from a claim whose answer was lost, while its holds are still a predecessor's.
  bool must_inherit_ = false;
  std::atomic<bool> seen_leader_ = false;

  mutable std::mutex mutex_;              // guards the five below; only thread_ changes the first three
  std::shared_ptr<Committer> committer_;  // set while leading
  Instant valid_until_;
  std::string leader_address_;
  bool recheck_ = false;
  bool retiring_ = false;
  std::condition_variable_any changed_;
  std::jthread thread_;
};

}  // namespace fedquota::controller
