#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "quota/limits/shortfall.h"

namespace fedquota::quota {

class Node;

// Limits that draw on the same room. A quota, a slice and a Budget's limit for one namespace are each a tree of one.
struct Tree {
  // A key, and the figure of a meter that the key goes by. The two differ for a Flavor that does not exist.
  struct Key {
    KeyLimit limit;
    std::string measured;
    // A tree in which room is taken back has each key twice. The second counts only firm work, and no Budget that
    // takes room back lends any of it. These are the names of its figure, as FirmName gives them.
    std::array<std::string, 2> firm_names{};

    bool firm() const { return !firm_names.front().empty(); }
  };

  std::vector<Key> keys;  // the firm ones come last
  const Node* root = nullptr;
  // The root has lost its parent, and so whatever that limited.
  enum class Break { kNone, kMissingParent, kCycle } broken = Break::kNone;
  bool closed = false;        // the tree is broken and nothing says what it limited, so it admits no pods
  bool reclaims = false;      // any of its nodes does
  bool limits_hours = false;  // any of its nodes refuses work for its hours

  bool Denies() const;
  // The keys that are not firm.
  std::span<const Key> named_keys() const {
    return std::span(keys).first(keys.size() / (!keys.empty() && keys.back().firm() ? 2 : 1));
  }
};

// A KeyUsage has a node's figures for one key, by confirmed usage.
struct KeyUsage {
  KeyLimit key;       // the key's amount is the node's nominal
  Quantity owned;     // with the nominals of all below it
  Quantity used;      // by its subtree
  Quantity held;      // beside that
  Quantity borrowed;  // beyond its total, which is its nominal and what its children lend
  Quantity lent;      // the node's part, in proportion to idle room, of what others use beyond their own
  Quantity free;      // for its subtree, of which some may be kept for one Budget below it
  Quantity over;      // beyond its total and what it may borrow
};

// Which figures a change of usage reaches. Held room is counted, and confirmed usage is also reported.
enum class Posting { kHeld, kConfirmed };

// A Node is a limit in its tree, with its usage. The rule of borrowing is private to tree.cpp: a node's usage first
// fills the room that the node keeps to itself, and only the rest is usage of its parent. A `key` is a place in the
// tree's keys.
class Node {
 public:
  // Gives the node its room of the next key. Its children must have theirs.
  void AddRoom(Quantity nominal, std::optional<Quantity> borrowing_limit, std::optional<Quantity> lending_limit);
  // The figure of a measure that a key goes by, for the node's own namespaces.
  const std::string& Measured(size_t key) const {
    const Tree::Key& named = tree->keys[key];
    return named.firm() ? named.firm_names.at(terms.preemptible ? 1 : 0) : named.measured;
  }
  // Replaces a part of what the node's own namespaces use.
  void Replace(Posting posting, const Amounts& gone, const Amounts& come);

  // Adds each limit, from this node up to its root, that a request would pass.
  void Compare(size_t key, const KeyRequest& request, std::vector<Shortfall>& shortfalls) const;
  // What the node can still take beside all that is confirmed or held, and what it could take if nothing ran.
  Quantity Room(size_t key) const { return Free(key, &Cell::counted); }
  Quantity Most(size_t key) const { return Free(key, nullptr); }
  // The first of those, beside confirmed usage alone.
  Quantity ConfirmedRoom(size_t key) const { return Free(key, &Cell::confirmed); }
  // What is left under the node's own ceiling, and of the room that it keeps to itself.
  Quantity Spare(size_t key) const {
    return cells_[key].ceiling.value_or(Quantity::Max()).Beyond(cells_[key].counted.usage);
  }
  Quantity SpareKept(size_t key) const { return cells_[key].kept.Beyond(cells_[key].counted.usage); }
  bool Keeps(size_t key) const { return !cells_[key].kept.IsZero(); }
  // The nearest Budget, from this one up, that is owed `more` of a key: that fits its own room, and it or a Budget on
  // the way takes room back. Null if there is none.
  const Node* Owed(size_t key, Quantity more) const;
  // Whether its own namespaces would borrow nothing of what they need.
  bool FitsNominal(const Amounts& need) const;
  // The greatest part of its tree's room that the node borrows and has borrowed, of any key, for its weight.
  double BorrowedShare() const;
  bool IsUnder(const Node& other) const { return this == &other || (parent != nullptr && parent->IsUnder(other)); }

  KeyUsage UsageOf(size_t key) const;
  // With the keys that the node itself bounds.
  Account ToAccount() const;
  bool SameFigures(const Node& other) const { return cells_ == other.cells_ && namespaces == other.namespaces; }

  Terms terms;
  Enforcement enforcement = Enforcement::kDeny;  // of the node's own bound
  Tree* tree = nullptr;
  Node* parent = nullptr;
  std::vector<Node*> children;  // by name
  size_t depth = 1;
  std::set<std::string> namespaces;  // that belong to a Budget
  ResourceList past_borrowing;

 private:
  friend class Trial;

  struct Sums {
    Quantity subtree;  // all that its namespaces and those below it use
    Quantity usage;    // what the node's own namespaces use, and what each child takes beyond what that child keeps
    bool operator==(const Sums&) const = default;
  };
  struct Cell {
    Quantity nominal;
    Quantity owned;
    Quantity total;                   // the node's nominal, and what its children lend
    Quantity kept;                    // the part of that which it does not lend
    std::optional<Quantity> ceiling;  // on its usage: its total, and what it may borrow
    Sums confirmed;
    Sums counted;         // with holds
    Quantity idle_below;  // the sum of its children's idle room

    // What the node lends and does not use itself.
    Quantity Idle() const { return total.Beyond(std::max(confirmed.usage, kept)); }
    bool operator==(const Cell&) const = default;
  };

  void Shift(size_t key, Sums Cell::*which, Quantity gone, Quantity come);
  Quantity Free(size_t key, Sums Cell::*which) const;
  Quantity OwnUsage(size_t key, Sums Cell::*which) const;
  Quantity Lent(size_t key) const;
  // The room that Budgets below the node keep to themselves and do not use.
  Quantity KeptBelow(size_t key) const;

  std::vector<Cell> cells_;  // a cell for each key
};

// The trees as they would be after some changes of usage. The trees themselves stay as they are.
class Trial {
 public:
  // The trial starts from confirmed usage, or from that with held room.
  explicit Trial(Posting start)
      : which_(start == Posting::kConfirmed ? &Node::Cell::confirmed : &Node::Cell::counted) {}

  void Replace(const Node& node, const Amounts& gone, const Amounts& come);
  // Whether `more` of a key would not fit.
  bool Lacks(const Node& node, size_t key, Quantity more) const;
  // Whether a node's own namespaces borrow a key, and so does its whole branch up to where `lender` is.
  bool Borrows(const Node& node, size_t key, const Node& lender) const;

 private:
  using Changed = std::map<std::pair<const Node*, size_t>, Quantity>;
  Quantity Usage(const Node& node, size_t key) const;
  Quantity OwnUsage(const Node& node, size_t key) const;

  Node::Sums Node::Cell::*which_;
  Changed usage_;
  Changed own_usage_;
};

}  // namespace fedquota::quota
