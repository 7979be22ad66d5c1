#pragma once

#include <optional>
#include <string>

#include "quota/replication/allowances.h"
#include "quota/replication/carried_allowances.h"

namespace fedquota::quota {

// Decides when a leader's next handover is due, and gathers it a few entries at a time.
class Publisher {
 public:
  Publisher(const Ledger& ledger, const Sources& sources, const CarriedAllowances& carried)
      : ledger_(ledger), sources_(sources), carried_(carried) {}

  // A term begins, or ends: from then on it gives out no allowance, and has one last handover to store.
  void BeginTerm();
  void EndTerm();

  // Returns 0 if the write can be answered now, or else the sequence that a stored handover must cover first.
  uint64_t Draw(const Evaluation& evaluation, uint64_t hold_id, Instant now);
  // Gives the allowances back what the holds that have ended drew on them. A follower calls this too.
  void FollowHolds();

  // Does a bounded part of the gathering, if any is due, and returns whether there is more. Call it only while no
  // handover is being written.
  bool Gather(Instant now);
  // The handover, once it is whole. Then say what became of its write.
  std::optional<Handover> Take();
  void Stored();
  // After a conflict with a write of our own, nobody need be refused.
  void NotStored(bool refuse, Instant now);

  // Whether the one that was taken is the last of its term.
  bool last() const { return draft_ && draft_->last; }
  // Whether a stored handover covers the sequence, once that is known.
  std::optional<bool> Covers(uint64_t sequence) const;

 private:
  struct Draft {
    Handover handover;
    uint64_t sequence = 0;
    std::string summary;
    bool last = false;
    std::optional<EntryKey> next = EntryKey();
  };

  void Begin(Instant now);

  const Ledger& ledger_;
  const Sources& sources_;
  const CarriedAllowances& carried_;
  Cursor<std::string> changed_holds_ = ledger_.feed().holds.Follow();
  bool holds_changed_ = false;  // since the last draft began
  Cursor<uint64_t> ended_holds_ = ledger_.feed().ended_holds.Follow();
  Allowances allowances_;
  std::optional<Draft> draft_;
  bool ending_ = false;
  std::optional<std::string> stored_summary_;  // of the stored allowances, unless the stored holds may be out of date
  uint64_t wanted_ = 0;                        // the highest sequence that an answer waits for
  uint64_t stored_ = 0;
  uint64_t refused_ = 0;
  Instant next_tidy_;
  Instant next_try_;
  Duration backoff_{};
};

}  // namespace fedquota::quota
