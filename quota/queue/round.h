#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "quota/queue/lines.h"

namespace fedquota::quota {

// A Round is a pass over the lines in which room may have appeared. The pass finds, in order, each workload that fits,
// and each that room is to be saved or taken back for. A step evaluates one workload, and only the first of each shape
// is ever evaluated.
class Round {
 public:
  struct Finding {
    enum Kind { kNothing, kFits, kReclaims, kHopeless } kind = kNothing;
    EntryKey key{};
    std::vector<Shortfall> shortfalls{};
  };

  Round(const Ledger& ledger, const Lines& lines) : ledger_(ledger), lines_(lines) {}

  // Starts these namespaces' lines from the front.
  void Begin(const std::vector<std::string>& namespaces);
  // Whether room of these resources could help a namespace's line, by what it lacked when it was last looked at.
  bool MayUse(const std::string& ns, const ResourceNames& resources) const;
  void ForgetLacks() { lacking_.clear(); }
  bool done() const { return cohorts_.empty(); }
  // Workloads that began to wait at or before `overdue` have room saved for them.
  Finding Step(const Judge& judge, int64_t overdue);
  // Keeps the room that a workload lacks from all that come after it.
  void Save(const EntryKey& key, std::vector<Shortfall> shortfalls, bool reclaimed = false);
  void Clear();

  // The workload that room is saved for at this one's expense, or null.
  const SavedRoom* SavedAgainst(const Ticket& ticket) const;

 private:
  struct Progress {
    std::optional<Rank> passed{};  // the last that does not fit
    bool fitted = false;           // the next did when it was evaluated
  };

  // The namespaces that compete. Each is first searched: moved on to its first workload for which the order matters.
  struct Cohort {
    std::map<std::string, Progress> searching;
    std::map<std::string, Progress> candidates;
  };

  const QueuedWorkload* Next(const std::string& ns, const Progress& progress) const;
  void NoteLack(const std::string& ns, const std::vector<Shortfall>& shortfalls);
  Finding FindCandidate(Cohort& cohort, const Judge& judge, int64_t overdue);
  Finding Choose(Cohort& cohort, const Judge& judge, int64_t overdue);

  const Ledger& ledger_;
  const Lines& lines_;
  std::map<std::string, Cohort> cohorts_;
  std::string last_cohort_;
  // What the workloads of a namespace lack. It has only the lines that nothing else has held back since they began.
  std::map<std::string, ResourceNames> lacking_;
  std::map<std::string, std::vector<SavedRoom>> saved_;  // by namespace if it concerns no other, and else under ""
};

}  // namespace fedquota::quota
