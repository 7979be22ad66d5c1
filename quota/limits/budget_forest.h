#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "quota/limits/meter.h"
#include "quota/model/versioned.h"

namespace fedquota::quota {

struct BudgetNode : Node {
  Object budget;
  // These two are with the Grants that are in force.
  std::vector<KeyLimit> nominal;
  std::vector<KeyLimit> hours;
  std::vector<Tree::Key> namespace_limits;
  size_t namespaces_below = 0;  // in its subtree
  // The namespaces that it selects and an older Budget of its tree has, with that Budget.
  std::map<std::string, const Node*> overlaps;

  const BudgetSpec& spec() const { return budget.As<Budget>()->spec; }
};

// A BudgetForest is one version of all Budgets, as trees. The shape is fixed: an edit of a Budget makes a new forest.
class BudgetForest {
 public:
  // `budgets` and `grants` are sorted by name. The forest is for the time `seconds`.
  BudgetForest(const std::vector<Object>& budgets, const std::vector<Object>& grants, int64_t seconds, bool stored,
               std::shared_ptr<const Flavors> flavors);
  BudgetForest(const BudgetForest&) = delete;
  BudgetForest& operator=(const BudgetForest&) = delete;

  // Gives a namespace's meter its memberships. `candidates` has at least the Budgets that select the namespace.
  void Join(const Versioned<Namespace>& ns, const std::set<std::string>& candidates, Meter& meter);
  // Call this with the same arguments before the meter leaves.
  void Leave(const Versioned<Namespace>& ns, const std::set<std::string>& candidates, const Meter& meter);

  // What each Budget's own namespaces use by its stored status, beyond what is counted here.
  std::map<std::string, Amounts> Unseen() const;
  void AddUnseen(const std::map<std::string, Amounts>& unseen);

  void SetPastBorrowing(const std::string& name, const ResourceList& borrowing);

  // The time in which no Grant begins or ends.
  const TimeSpan& valid() const { return valid_; }
  // Why a Grant that is in force gives less than it says. Empty if it gives all.
  std::string FaultOfGrant(const std::string& name) const {
    return grant_faults_.contains(name) ? grant_faults_.at(name) : "";
  }
  const BudgetNode* Find(const std::string& name) const;
  const std::map<std::string, BudgetNode>& nodes() const { return nodes_; }
  // Whether any Budget that selects namespaces can deny.
  bool denies() const { return denies_; }
  // Whether a stored status stands in for something that has gone.
  bool remembers() const { return remembers_; }

 private:
  void Link();
  void AddTree(BudgetNode& root, Tree::Break broken);
  // These two are in grants.cpp.
  void ApplyGrants(const std::vector<Object>& grants, int64_t seconds);
  std::string Apply(const GrantSpec& grant);
  void AddRooms(BudgetNode& node);
  Tree::Key KeyOf(const KeyLimit& limit);
  void ChooseKeys(Tree& tree, const std::vector<BudgetNode*>& members);
  void SetTerms(BudgetNode& node);
  std::vector<BudgetNode*> Owners(const Object& ns, const std::set<std::string>& candidates);

  const bool stored_;
  const std::shared_ptr<const Flavors> flavors_;
  std::map<std::string, BudgetNode> nodes_;
  std::deque<Tree> trees_;
  std::map<std::string, std::string> last_counted_;  // by the name of a Flavor
  TimeSpan valid_{INT64_MIN, INT64_MAX};
  std::map<std::string, std::string> grant_faults_;
  bool denies_ = false;
  bool remembers_ = false;
};

// All nodes of a tree of Budgets are BudgetNodes.
inline const BudgetNode& AsBudget(const Node& node) { return static_cast<const BudgetNode&>(node); }
inline BudgetNode& AsBudget(Node& node) { return static_cast<BudgetNode&>(node); }

}  // namespace fedquota::quota
