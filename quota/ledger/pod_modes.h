#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "quota/ledger/rows.h"
#include "quota/model/pod_mode.h"

namespace fedquota::quota {

// Each namespace's PodMode. A change of one is carried to its entries a few at a time, by Ledger::FollowPodModes, and
// goes on after a restart.
//
//   m/<namespace>   its mode as a digit, and a "?" while some of its entries may have another
class PodModes {
 public:
  struct Walk {
    std::string ns;
    std::string cursor{};  // the row of the last entry that has the new mode
  };

  explicit PodModes(Rows& rows);

  PodMode Of(const std::string& ns) const;
  // The most that any namespace has, or any Budget asks for.
  PodMode Strongest() const;
  const std::map<std::string, PodMode>& all() const { return modes_; }

  void SetBudget(const std::string& name, PodMode asked) { Put(budgets_, name, asked); }
  bool AnyBudgetAsks() const { return !budgets_.empty(); }

  // The limits of the namespace have changed.
  void Doubt(const std::string& ns) { doubted_.insert(ns); }
  void DoubtAll() { all_doubted_ = true; }
  // Its entries are to be priced again, even if its mode stays.
  void WalkAgain(const std::string& ns) {
    unfinished_.insert(ns);
    Doubt(ns);
  }
  bool Settled() const { return !all_doubted_ && doubted_.empty() && !walk_; }
  bool TakeAllDoubted() { return std::exchange(all_doubted_, false); }
  std::string TakeDoubted() { return doubted_.extract(doubted_.begin()).value(); }

  // Begins a walk, if the namespace has another mode or an unfinished walk.
  void Set(const std::string& ns, PodMode mode);
  std::optional<Walk>& walk() { return walk_; }
  bool Walks(const std::string& ns) const { return walk_ && walk_->ns == ns; }
  void EndWalk();

 private:
  void Put(std::map<std::string, PodMode>& modes, const std::string& name, PodMode mode);
  void Store(const std::string& ns, bool finished);

  Rows* rows_;
  std::map<std::string, PodMode> modes_;  // by namespace; these two have no kOff
  std::map<std::string, PodMode> budgets_;
  std::array<size_t, 4> counts_{};  // of both, by mode
  std::set<std::string> doubted_;
  bool all_doubted_ = false;
  std::set<std::string> unfinished_;
  std::optional<Walk> walk_;
};

}  // namespace fedquota::quota
