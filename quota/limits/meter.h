#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "quota/limits/tree.h"
#include "quota/model/demand.h"
#include "quota/model/entry_key.h"

namespace fedquota::quota {

// All that one namespace's entries are charged, without regard to any limit.
struct Totals {
  Charge confirmed;
  std::map<EntryKey, Outcomes> exposures;  // what each entry that has holds can come to
};

// A namespace's place in one version of one tree.
struct Membership {
  Node* node = nullptr;
  // Each is false if the place comes from a write that is admitted but not yet seen: to a limit, or to the namespace.
  bool limit_stored = true;
  bool labels_stored = true;

  bool stored() const { return limit_stored && labels_stored; }
};

// Counts a namespace's charges as some limits count them, and passes each change on to those limits' nodes. Each
// version of a quota and each of its slices has a meter, and all Budgets over a namespace share one.
class Meter {
 public:
  // Counts every resource and every Flavor.
  Meter(std::shared_ptr<const Flavors> flavors, const Totals& totals) { Recount(std::move(flavors), totals); }
  // Counts for one limit alone, by its scope.
  Meter(const Terms& terms, bool stored, const Totals& totals);
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  void Join(Membership membership);
  // Joins a new tree of one node.
  void JoinOwn(Terms terms, std::vector<Tree::Key> keys, Membership membership);
  // Takes the figures out of all nodes. Forget is for when those are about to go anyway.
  void Leave();
  void Forget();

  // These two return false if they were to take out more than was there.
  [[nodiscard]] bool Post(const Charge& before, const Charge& after);
  [[nodiscard]] bool Expose(const Outcomes& before, const Outcomes& after);
  void Recount(std::shared_ptr<const Flavors> flavors, const Totals& totals);

  // `exposure` is what the written entry counts for already.
  void Compare(const Outcomes& exposure, const Demand& demand, std::vector<Shortfall>& shortfalls) const;
  Amounts Measure(const Charge& charge, Unplaced unplaced = Unplaced::kCounted) const;
  bool SameFigures(const Meter& other) const { return confirmed_ == other.confirmed_ && held_ == other.held_; }

  // Null for the meter of the Budgets.
  const Terms* scope() const { return scope_; }
  const std::vector<Membership>& memberships() const { return memberships_; }

 private:
  struct OwnTree {
    Tree tree;
    Node node;
  };

  Amounts Peak(const Outcomes& outcomes, Unplaced unplaced = Unplaced::kCounted) const;
  Amounts HeldBy(const Outcomes& exposure) const;
  bool Replace(Posting posting, const Amounts& gone, const Amounts& come);

  Terms* scope_ = nullptr;
  std::shared_ptr<const Flavors> flavors_;
  Amounts confirmed_;
  Amounts held_;  // what holds add to that
  std::vector<Membership> memberships_;
  std::list<OwnTree> own_;
};

}  // namespace fedquota::quota
