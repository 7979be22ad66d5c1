#pragma once

#include <map>
#include <string>
#include <vector>

#include "quota/ledger/admission.h"
#include "quota/replication/handover.h"

namespace fedquota::quota {

// The leader's fast path. An admitted write must reach the API before it is answered, so that a successor holds room
// for it. In a busy namespace the leader publishes an allowance instead, and answers at once for as long as the
// holds that it has not published add up to no more than that.
class Allowances {
 public:
  // Returns 0 if the write can be answered now, or else the ticket that a stored handover must cover first.
  uint64_t Draw(const Ledger& ledger, const Evaluation& evaluation, uint64_t hold_id, Instant now);
  // The hold has ended, or a stored handover has it.
  void Refill(const std::string& ns, uint64_t hold_id);

  // The allowances for the next handover. Until Published, only what both the old and the new allow is drawn on.
  std::vector<Allowance> Propose(const Ledger& ledger, Instant now);
  void Published();

  void Withdraw() { namespaces_.clear(); }

  uint64_t last_ticket() const { return last_ticket_; }

 private:
  struct Draft {
    uint64_t ticket = 0;
    Amounts amounts;
  };
  struct Activity {
    Instant last_write;
    int writes = 0;  // since it was last idle
    Amounts largest;
    std::map<std::string, Source> sources;

    Allowance in_force;
    Allowance proposed;
    std::map<uint64_t, Draft> drafts;  // by hold id: drawn, and neither ended nor published
    Amounts drawn;
  };

  std::map<std::string, Activity> namespaces_;
  uint64_t last_ticket_ = 0;
  uint64_t proposed_at_ticket_ = 0;
};

}  // namespace fedquota::quota
