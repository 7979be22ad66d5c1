#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "quota/admission/evaluate.h"
#include "quota/replication/handover.h"

namespace fedquota::quota {

// The leader's fast path. An admitted write must reach the API before it is answered, so that a successor holds room
// for it. Where writes are frequent the leader publishes an allowance instead, and answers at once for as long as the
// holds that it has not published add up to no more than that.
//
// Namespaces that have the same Budgets and no quota share one, and any other has its own.
class Allowances {
 public:
  struct Group {
    std::string ns;  // empty if it is all that have these Budgets
    std::set<std::string> budgets;

    bool operator==(const Group&) const = default;
    bool operator<(const Group& other) const { return std::tie(ns, budgets) < std::tie(other.ns, other.budgets); }
  };

  // Returns 0 if the write can be answered now, or else the sequence that a stored handover must cover first.
  uint64_t Draw(const Ledger& ledger, const Evaluation& evaluation, uint64_t hold_id, Instant now);
  void HoldEnded(uint64_t hold_id);

  // The allowances for the next handover. Until Published, only what both the old and the new allow is drawn on.
  std::vector<Allowance> Propose(const Ledger& ledger, Instant now);
  void Published();
  void Withdraw();

  uint64_t last_sequence() const { return last_sequence_; }

 private:
  // A write that has drawn on an allowance, and that a successor could not learn of in any other way.
  struct Unpublished {
    Group group;
    uint64_t sequence = 0;
    Amounts amounts;
    bool of_member = false;
  };

  struct Activity {
    Instant last_write;
    std::string last_writer;
    std::set<std::string> writers;
    int writes = 0;  // since it was last idle
    Amounts largest;
    std::map<std::string, Source> sources;
    Allowance in_force;
    Allowance proposed;
    Amounts drawn;
  };

  void Refill(uint64_t hold_id);
  // `rivals` is how many busy groups share a tree of Budgets with this one, itself included. A shared allowance names
  // at most `names` namespaces.
  static Allowance Size(const Ledger& ledger, const Group& group, const Activity& activity, int64_t rivals,
                        size_t names);

  std::map<Group, Activity> groups_;
  std::map<uint64_t, Unpublished> unpublished_;  // by hold id
  uint64_t last_sequence_ = 0;
  uint64_t proposed_at_sequence_ = 0;
};

}  // namespace fedquota::quota
