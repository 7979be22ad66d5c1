#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "quota/ledger/account.h"

namespace fedquota::quota {

// A namespace that some Budget selects.
struct Tenant {
  // The versions of its Namespace: the stored one, if `stored`, and then those that are admitted.
  std::vector<Object> versions;
  bool stored = false;
  std::set<std::string> candidates;  // the Budgets of which any version selects any of these
  Account meter;
};

// One version of all Budgets, as trees, with the usage of their namespaces added up. Its shape is fixed: a change of a
// Budget makes a new one.
class BudgetForest {
 public:
  // A limit, and the figure of a meter that it goes by. The two differ for a Flavor that does not exist.
  struct Key {
    Limit limit;
    std::string measured;
  };

  struct Sums {
    Quantity subtree;  // all that its namespaces and those below it use
    Quantity usage;    // its own namespaces', and what each child takes beyond what that keeps
  };

  // One resource of one Budget.
  struct Cell {
    Quantity nominal;
    Quantity total;                   // its nominal, and what its children lend
    Quantity kept;                    // the part of that which it does not lend
    std::optional<Quantity> ceiling;  // on its usage: its total, and what it may borrow
    Sums confirmed;
    Sums counted;         // with holds
    Quantity idle_below;  // the sum of its children's idle room

    // What it lends and does not use itself.
    Quantity Idle() const { return total.Beyond(std::max(confirmed.usage, kept)); }
  };

  struct Node;

  struct Tree {
    std::vector<Key> keys;  // by resource; the amounts are not used
    // Its root has lost its parent, and so whatever that limited.
    enum class Break { kNone, kMissingParent, kCycle } broken = Break::kNone;
    bool closed = false;  // it is broken and nothing says what it limited, so it admits no pods
    const Node* root = nullptr;

    bool reclaims = false;  // any of its Budgets does

    bool Limits() const { return !keys.empty() && root->enforcement == Enforcement::kDeny; }
  };

  struct Node {
    Object budget;
    Node* parent = nullptr;
    std::vector<Node*> children{};  // by name
    Tree* tree = nullptr;
    size_t depth = 1;
    std::vector<Cell> cells{};  // one for each key of its tree
    std::vector<Key> namespace_limits{};
    // All keys that bear on its namespaces, and how it enforces them. It has no figures.
    Account terms{};
    Enforcement enforcement = Enforcement::kDeny;  // of its own bounds
    std::set<std::string> namespaces{};
    size_t namespaces_below = 0;  // in its subtree
    // The namespaces that it selects and an older Budget of its tree has, with that Budget.
    std::map<std::string, const Node*> overlaps{};
    uint64_t usage_changes = 0;  // of the confirmed usage in its subtree

    const BudgetSpec& spec() const { return budget.As<Budget>()->spec; }
    // What it can still take of the resource in that place of its cells.
    // With no sums, what it could take if nothing ran.
    Quantity Free(size_t index, Sums Cell::*which) const;
  };

  // A namespace's place in one tree.
  struct Seat {
    Node* node = nullptr;
    bool stored = true;  // false if only labels that are admitted but not yet seen give it that place
  };

  // `budgets` are sorted by name.
  BudgetForest(const std::vector<Object>& budgets, const std::shared_ptr<const Flavors>& flavors);
  BudgetForest(const BudgetForest&) = delete;
  BudgetForest& operator=(const BudgetForest&) = delete;

  // A tenant must leave as it has joined and moved since.
  void Join(const std::string& ns, const Tenant& tenant);
  void Leave(const std::string& ns, const Tenant& tenant);
  // Replaces a part of a namespace's confirmed usage, or of what it holds.
  void Move(const std::string& ns, const Amounts& before, const Amounts& after, bool confirmed);
  // Replaces amounts that are held once in each Budget that has any of the namespaces.
  void HoldFor(const std::vector<std::string>& namespaces, const Amounts& before, const Amounts& after);
  // What each Budget's own namespaces use by its stored status, beyond what is counted here.
  std::map<std::string, Amounts> Unseen() const;
  void AddUnseen(const std::map<std::string, Amounts>& unseen);

  // Adds each bound that the request would pass. `unknown` is held in the namespace beside what its meter has.
  void Compare(const std::string& ns, const Account& meter, const Amounts& unknown, const Request& request,
               std::vector<Shortfall>& shortfalls) const;

  const std::vector<Seat>& SeatsOf(const std::string& ns) const;
  const Node* Find(const std::string& name) const;
  const std::map<std::string, Node>& nodes() const { return nodes_; }
  // Whether any Budget that selects namespaces can deny.
  bool denies() const { return denies_; }
  // Whether a stored status stands in for something that has gone.
  bool remembers() const { return remembers_; }

 private:
  void Link();
  void Plant(Node& root, Tree::Break broken);
  Key KeyOf(const Limit& limit);
  void ChooseKeys(Tree& tree, const std::vector<Node*>& members);
  void Describe(Node& node);
  std::vector<Node*> Owners(const std::string& ns, const Tenant& tenant, const Object& version);

  const std::shared_ptr<const Flavors> flavors_;
  std::map<std::string, Node> nodes_;
  std::deque<Tree> trees_;
  std::unordered_map<std::string, std::vector<Seat>> seats_;
  std::map<std::string, std::string> last_counted_;  // by the name of a Flavor
  bool denies_ = false;
  bool remembers_ = false;
};

}  // namespace fedquota::quota
