#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quota/replication/election.h"
#include "quota/replication/publisher.h"

namespace fedquota::quota {

enum class ReplicaState {
  kFollowing,
  kReading,     // the replica holds the Lease, and reads the handover
  kWaitingOut,  // the handover cannot be decoded, so the replica waits out every write that it may have named
  kClaiming,    // the replica writes the handover back in its own name, which fences the predecessor
  kInheriting,  // the replica drops the holds of its earlier terms, and takes the handover's into its ledger
  kLeading,
  kResigning,  // the replica stores a last handover, with every hold and no allowance
};

// Something for the log.
struct Notice {
  bool warning = false;
  std::string text;
};

// Leadership, the handover and allowances, as a state machine: replies and time go in, and calls come out.
//
// Calls to the Lease, calls to the handover, and lists are three lanes that do not wait for each other. Each call must
// be answered once, however late.
class Replication {
 public:
  Replication(Candidate self, Duration write_window, Ledger& ledger, Sources& sources);

  // Follows time, the ledger and the sources. It does a bounded amount of work, and returns whether there is more.
  bool Advance(Instant now);

  std::optional<LeaseCall> NextLeaseCall(Instant now);
  void AnswerLease(const Reply<Lease>& reply, Instant now);
  // Call Advance until it is done first.
  std::optional<HandoverCall> NextHandoverCall(Instant now);
  void AnswerHandover(Reply<StoredHandover> reply, Instant now);
  CarriedAllowances& carried() { return carried_; }
  Publisher& publisher() { return publisher_; }

  void Recheck() { election_.Recheck(); }
  // Hands over cleanly, and from then on only follows.
  void Retire() { retiring_ = true; }
  bool Retired() const { return retiring_ && state_ == ReplicaState::kFollowing && !(releasing_ && election_.Mine()); }

  ReplicaState state() const { return state_; }
  // The replica may grant room until this time. A time in the past means that the replica does not lead.
  Instant LeadsUntil() const;
  std::string LeaderAddress() const { return election_.OtherAddress(); }
  // Why growth in a namespace cannot be decided here now. Empty if it can.
  std::string WhyNotDeciding(const std::string& ns, Instant now) const;
  // Whether a stored handover covers the sequence, once that is known.
  std::optional<bool> Covers(uint64_t sequence) const;
  std::vector<Notice> TakeNotices() { return std::exchange(notices_, {}); }

 private:
  bool CanLead(Instant now) const { return !retiring_ && now >= rests_until_ && sources_.Ready(); }
  bool InTerm(Instant now) const { return election_.Holds(now) && election_.term() == term_; }
  bool OwnsHandover() const { return state_ == ReplicaState::kLeading || state_ == ReplicaState::kResigning; }
  void Follow();
  void AdvanceTakeover(Instant now);
  void Read(StoredHandover stored, Instant now);
  void Claimed(Instant now);
  void HoldMissedArrivals();
  bool DropSomeOwnHolds();
  bool InheritSome();
  void NoteHandoverFailure(Instant now);
  void Lead(Instant now);
  void Resign(Instant now);
  void AnswerAsOwner(bool wrote, const Reply<StoredHandover>& reply, Instant now);

  const Candidate self_;
  const Duration write_window_;
  Ledger& ledger_;
  Sources& sources_;
  Election election_;
  CarriedAllowances carried_;
  Publisher publisher_;

  ReplicaState state_ = ReplicaState::kFollowing;
  uint64_t term_ = 0;
  bool retiring_ = false;
  bool releasing_ = false;  // the replica grants nothing more, so a successor need not wait for the Lease to lapse
  // The handover may be in our name, from a claim whose answer was lost, while its holds are still a predecessor's.
  bool must_inherit_ = false;
  bool superseded_ = false;            // another has led since this replica made its own holds
  std::optional<EntryKey> next_drop_;  // while it drops those
  std::optional<Instant> last_owned_;  // or started
  // A replica that cannot store the handover leaves the Lease to the others for a while.
  std::optional<Instant> handover_failing_since_;
  Instant rests_until_;

  // A call that was made in an earlier term is stale, and its reply is dropped.
  enum class Pending { kNothing, kRead, kWrite, kStale } pending_ = Pending::kNothing;
  std::string version_;       // of the stored handover
  bool in_conflict_ = false;  // as the owner, a write has lost: a read must show whether to one of our own
  Instant next_call_;
  Handover predecessors_;
  Instant inherited_at_;
  std::optional<Instant> unreadable_since_;
  std::optional<Instant> list_laggards_at_;
  std::vector<Notice> notices_;
};

}  // namespace fedquota::quota
