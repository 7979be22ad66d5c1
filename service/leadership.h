#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "service/core.h"

namespace fedquota::service {

// What a review needs to know of the replicas. It can be read without the ledger's lock.
struct LeaderView {
  quota::ReplicaState state = quota::ReplicaState::kFollowing;
  Instant leads_until;
  std::string address;                 // of another replica, if one leads
  std::optional<Instant> leader_seen;  // when this replica last led, or reached one that does
  bool retired = false;
};

// The replicas' state machine behind the lock, and the reviews that wait for it. It needs Options::election.
class Leadership {
 public:
  using Done = std::function<void(bool stored)>;

  explicit Leadership(Core& core) : core_(core) {}

  // For reviews. Leads turns false as soon as the Lease may have lapsed, even in a paused process.
  bool Leads(Instant now) const { return !core_.replication || now < View().leads_until; }
  LeaderView View() const;
  // Whether it leads, or will once it has waited out a handover that it cannot read.
  bool InCharge(Instant now) const;
  // The holder of the Lease has answered that it is in charge.
  void NoteLeader(Instant now);
  // Whether this replica has lately been able to decide or to forward. A change of leader is no break in that.
  bool HasLeader(Instant now) const;
  // Calls `done` once a handover that covers `sequence` is stored, or cannot be, or `deadline` has passed.
  void Commit(uint64_t sequence, Instant deadline, Done done, Instant now);
  // The leader did not answer, so look at the Lease soon.
  void Recheck(Instant now);
  void Retire(Instant now);

  // For whoever makes the calls. Ask each lane at least every few tens of milliseconds.
  std::optional<quota::LeaseCall> NextLeaseCall(Instant now);
  void AnswerLease(const quota::Reply<quota::Lease>& reply, Instant now);
  std::optional<quota::HandoverCall> NextHandoverCall(Instant now);
  void AnswerHandover(quota::Reply<quota::StoredHandover> reply, Instant now);
  std::vector<quota::ListCall> NextLists(Instant now);
  void AnswerList(uint64_t id, const quota::Reply<std::vector<quota::Revision>>& reply, Instant now);
  std::vector<quota::Notice> TakeNotices();
  // Returns when a call to the handover may have become due, or after `patience`.
  void AwaitHandoverWork(Duration patience, const std::stop_token& stop);

 private:
  struct Waiter {
    uint64_t sequence = 0;
    Instant deadline;
    Done done;
  };

  // Runs `step` under the lock, and then tells everyone what it has changed.
  template <typename Step>
  void Change(Instant now, Step step);
  void Wake();

  Core& core_;
  std::vector<Waiter> waiters_;  // under the ledger's lock

  mutable std::mutex mutex_;  // guards the two below
  LeaderView view_;
  bool woken_ = false;
  std::condition_variable_any wake_;
};

}  // namespace fedquota::service
