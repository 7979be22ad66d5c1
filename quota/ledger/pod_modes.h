#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "quota/model/feed.h"
#include "quota/storage/rows.h"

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

  PodModes(Rows& rows, const Feed& feed);

  PodMode Of(const std::string& ns) const;
  PodMode Strongest() const;
  const std::map<std::string, PodMode>& all() const { return modes_; }
  // Whether every entry has the mode that its namespace's limits ask for.
  bool UpToDate() const { return dirty_.empty() && reshaped_.empty() && !walk_; }
  bool Walks(const std::string& ns) const { return walk_ && walk_->ns == ns; }

  void MarkDirty(const std::string& ns) { dirty_.Add(ns); }
  // The namespace's entries are to be priced again, even if its mode stays.
  void WalkAgain(const std::string& ns) {
    unfinished_.insert(ns);
    MarkDirty(ns);
  }
  // A namespace whose limits have changed, or kEverything. There must be one.
  std::string NextDirty() { return !reshaped_.empty() ? reshaped_.Next() : dirty_.Next(); }
  // Begins a walk, if the namespace has another mode or an unfinished walk.
  void Set(const std::string& ns, PodMode mode);
  std::optional<Walk>& walk() { return walk_; }
  void EndWalk();

 private:
  void Put(const std::string& ns, PodMode mode);
  void Store(const std::string& ns, bool finished);

  Rows* rows_;
  std::map<std::string, PodMode> modes_;  // by namespace, without kOff
  std::array<size_t, 4> counts_{};        // of those, by mode
  Cursor<std::string> dirty_;
  Cursor<std::string> reshaped_;
  std::set<std::string> unfinished_;
  std::optional<Walk> walk_;
};

}  // namespace fedquota::quota
