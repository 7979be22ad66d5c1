#include "quota/limits/tree.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fedquota::quota {

namespace {

// A part of a node's usage that is replaced by another.
struct Change {
  Quantity gone;
  Quantity come;

  bool empty() const { return gone == come; }
  Quantity On(Quantity usage) const { return (usage + come).Beyond(gone); }
  // The rule of borrowing: what the change is to the parent of a node that has this usage and keeps this much.
  Change ForParent(Quantity usage, Quantity kept) const { return {usage.Beyond(kept), On(usage).Beyond(kept)}; }
};

Shortfall::Bound BoundOf(const LimitId& id, bool ancestor, bool borrows) {
  using Bound = Shortfall::Bound;
  if (!id.Shared()) return id.OfBudget() ? Bound::kNamespace : Bound::kQuota;
  if (borrows) return Bound::kBorrowing;
  return ancestor ? Bound::kAncestor : Bound::kBudget;
}

// Another version of the limit or of the namespace may have named the limit or the key already.
void AddFigures(Shortfall heading, Shortfall::Figures figures, std::vector<Shortfall>& shortfalls) {
  const auto same = [&](const Shortfall& other) {
    return other.id == heading.id && other.bound == heading.bound && other.enforcement == heading.enforcement &&
           other.when_full == heading.when_full && other.firm == heading.firm;
  };
  const auto known = std::ranges::find_if(shortfalls, same);
  Shortfall& shortfall = known != shortfalls.end() ? *known : shortfalls.emplace_back(std::move(heading));
  std::vector<Shortfall::Figures>& exceeded = shortfall.exceeded;
  // Two versions of a Budget may spell one resource differently. A quota may have both spellings at once.
  const auto listed = [&](const Shortfall::Figures& other) {
    return shortfall.id.OfBudget() ? other.limit.resource == figures.limit.resource
                                   : other.limit.key == figures.limit.key;
  };
  if (std::ranges::none_of(exceeded, listed)) exceeded.push_back(std::move(figures));
}

}  // namespace

bool Tree::Denies() const { return (!keys.empty() || limits_hours) && root->enforcement == Enforcement::kDeny; }

void Node::AddRoom(Quantity nominal, std::optional<Quantity> borrowing_limit, std::optional<Quantity> lending_limit) {
  Cell cell;
  cell.owned = cell.nominal = nominal;
  for (const Node* child : children) {
    cell.idle_below += child->cells_[cells_.size()].Idle();
    cell.owned += child->cells_[cells_.size()].owned;
  }
  cell.total = nominal + cell.idle_below;  // nothing is used yet
  if (parent == nullptr) {
    cell.ceiling = cell.total;
  } else {
    cell.kept = cell.total.Beyond(lending_limit.value_or(cell.total));
    if (borrowing_limit) cell.ceiling = cell.total + *borrowing_limit;
  }
  cells_.push_back(cell);
}

void Node::Replace(Posting posting, const Amounts& gone, const Amounts& come) {
  for (size_t key = 0; key < cells_.size(); ++key) {
    const Change change{gone[Measured(key)], come[Measured(key)]};
    if (change.empty()) continue;
    Shift(key, &Cell::counted, change.gone, change.come);
    if (posting == Posting::kConfirmed) Shift(key, &Cell::confirmed, change.gone, change.come);
  }
}

void Node::Shift(size_t key, Sums Cell::*which, Quantity gone, Quantity come) {
  const Change whole{gone, come};
  Change change = whole;
  for (Node* node = this; node != nullptr; node = node->parent) {
    Cell& cell = node->cells_[key];
    const Quantity was_idle = cell.Idle();
    const Sums before = cell.*which;
    cell.*which = {whole.On(before.subtree), change.On(before.usage)};
    change = change.ForParent(before.usage, cell.kept);
    if (node->parent == nullptr) continue;
    Quantity& idle = node->parent->cells_[key].idle_below;
    idle = Change{was_idle, cell.Idle()}.On(idle);
  }
}

void Node::Compare(size_t key, const KeyRequest& request, std::vector<Shortfall>& shortfalls) const {
  Change refused{request.counted, request.granted};
  Change admitted{request.counted, request.granted + request.requested};
  for (const Node* node = this; node != nullptr && admitted.come > refused.come; node = node->parent) {
    const Cell& cell = node->cells_[key];
    const Quantity with = admitted.On(cell.counted.usage);
    refused = refused.ForParent(cell.counted.usage, cell.kept);
    admitted = admitted.ForParent(cell.counted.usage, cell.kept);
    if (!cell.ceiling || with <= *cell.ceiling) continue;

    // The figures are of the node's whole subtree, with the room that the Budgets below it keep to themselves. Firm
    // work has no room to speak of but its own Budget's.
    const bool firm = tree->keys[key].firm();
    const Cell& shown = firm ? cells_[key] : cell;
    const Quantity others = Change{request.counted, request.granted}.On(shown.counted.subtree);
    KeyLimit limit = tree->keys[key].limit;
    limit.amount = (others + request.requested).Beyond(with.Beyond(*cell.ceiling));
    if (firm) limit.amount = others + request.requested.Beyond(with.Beyond(*cell.ceiling));
    // Room that is only held for this entry is part of what the entry asks for, and not in its way.
    const Quantity used = others.Beyond(request.promised);
    const Quantity held = std::min(shown.counted.subtree.Beyond(shown.confirmed.subtree + request.held), used);
    Shortfall heading{node->terms.id, BoundOf(terms.id, node != this, cell.ceiling != cell.total), node->enforcement,
                      terms.when_full, node != this ? terms.id.name : ""};
    heading.firm = firm;
    AddFigures(std::move(heading),
               {std::move(limit), request.requested + request.promised, used, held,
                request.granted + request.requested > Most(key), with.Beyond(cell.counted.usage)},
               shortfalls);
  }
}

// The greatest growth that passes no ceiling. With no sums, nothing runs.
Quantity Node::Free(size_t key, Sums Cell::*which) const {
  Quantity kept;
  Quantity free = Quantity::Max();
  for (const Node* node = this; node != nullptr; node = node->parent) {
    const Cell& cell = node->cells_[key];
    const Quantity usage = which != nullptr ? (cell.*which).usage : Quantity();
    if (cell.ceiling) free = std::min(free, kept + cell.ceiling->Beyond(usage));
    kept += cell.kept.Beyond(usage);
  }
  return free;
}

Quantity Node::OwnUsage(size_t key, Sums Cell::*which) const {
  Quantity own = (cells_[key].*which).subtree;
  for (const Node* child : children) own = own.Beyond((child->cells_[key].*which).subtree);
  return own;
}

bool Node::FitsNominal(const Amounts& need) const {
  for (size_t key = 0; key < tree->named_keys().size(); ++key) {
    const Quantity more = need[Measured(key)];
    if (!more.IsZero() && OwnUsage(key, &Cell::counted) + more > cells_[key].nominal) return false;
  }
  return true;
}

// A root's room is owed to nobody but its own namespaces.
const Node* Node::Owed(size_t key, Quantity more) const {
  if (terms.reclaims && OwnUsage(key, &Cell::counted) + more <= cells_[key].nominal) return this;
  bool reclaims = false;
  Change change{{}, more};
  for (const Node* node = this; node->parent != nullptr; node = node->parent) {
    const Cell& cell = node->cells_[key];
    reclaims |= node->terms.reclaims;
    if (reclaims && change.On(cell.counted.usage) <= cell.total) return node;
    change = change.ForParent(cell.counted.usage, cell.kept);
  }
  return nullptr;
}

double Node::BorrowedShare() const {
  double share = 0;
  for (size_t key = 0; key < tree->named_keys().size(); ++key) {
    double borrowed = cells_[key].counted.usage.Beyond(cells_[key].total).ToDouble();
    if (const auto past = past_borrowing.find(tree->keys[key].limit.resource); past != past_borrowing.end())
      borrowed += past->second.ToDouble() * terms.flavors->UnitOf(past->first).size;
    if (borrowed > 0) share = std::max(share, borrowed / std::max(tree->root->cells_[key].total.ToDouble(), 1.0));
  }
  return share / static_cast<double>(terms.weight);
}

// What is used of a parent's total beyond its own nominal comes out of its children's idle room.
Quantity Node::Lent(size_t key) const {
  std::vector<const Node*> path;
  for (const Node* node = this; node->parent != nullptr; node = node->parent) path.push_back(node);
  Quantity lent;
  for (auto node = path.rbegin(); node != path.rend(); ++node) {
    const Cell& parent = (*node)->parent->cells_[key];
    const Quantity idle = parent.idle_below;
    const Quantity taken = idle.Beyond(parent.total.Beyond(parent.confirmed.usage + lent));
    lent = (*node)->cells_[key].Idle();
    if (taken == idle || lent.IsZero()) continue;
    if (lent == idle) {
      lent = taken;
      continue;
    }
    const double part = taken.ToDouble() * lent.ToDouble() / idle.ToDouble();
    // Thousandths of a byte would mean nothing.
    lent = part < 1e6 ? Quantity::Milli(std::llround(part * 1000)) : Quantity::Of(std::llround(std::min(part, 9e18)));
  }
  return lent;
}

Quantity Node::KeptBelow(size_t key) const {
  Quantity kept;
  for (const Node* child : children)
    kept += child->cells_[key].kept.Beyond(child->cells_[key].confirmed.usage) + child->KeptBelow(key);
  return kept;
}

KeyUsage Node::UsageOf(size_t key) const {
  const Cell& cell = cells_[key];
  const KeyLimit& limit = tree->keys[key].limit;
  const Quantity usage = cell.confirmed.usage;
  return {{limit.key, limit.resource, cell.nominal},
          cell.owned,
          cell.confirmed.subtree,
          cell.counted.subtree.Beyond(cell.confirmed.subtree),
          parent != nullptr ? usage.Beyond(cell.total) : Quantity(),
          Lent(key),
          std::min(ConfirmedRoom(key) + KeptBelow(key), Quantity::Max()),
          usage.Beyond(cell.ceiling.value_or(usage))};
}

Account Node::ToAccount() const {
  Account account{terms};
  account.enforcement = enforcement;
  account.limits.clear();
  for (size_t key = 0; key < tree->named_keys().size(); ++key) {
    const Cell& cell = cells_[key];
    const KeyLimit& limit = tree->keys[key].limit;
    if (!cell.ceiling) continue;
    account.limits.push_back({limit.key, limit.resource, *cell.ceiling});
    account.confirmed.Set(limit.resource, cell.confirmed.usage);
    account.held.Set(limit.resource, cell.counted.usage.Beyond(cell.confirmed.usage));
  }
  return account;
}

Quantity Trial::Usage(const Node& node, size_t key) const {
  const auto changed = usage_.find({&node, key});
  return changed != usage_.end() ? changed->second : (node.cells_[key].*which_).usage;
}

Quantity Trial::OwnUsage(const Node& node, size_t key) const {
  const auto changed = own_usage_.find({&node, key});
  return changed != own_usage_.end() ? changed->second : node.OwnUsage(key, which_);
}

void Trial::Replace(const Node& node, const Amounts& gone, const Amounts& come) {
  for (size_t key = 0; key < node.tree->keys.size(); ++key) {
    Change change{gone[node.Measured(key)], come[node.Measured(key)]};
    if (change.empty()) continue;
    own_usage_.insert_or_assign({&node, key}, change.On(OwnUsage(node, key)));
    for (const Node* above = &node; above != nullptr && !change.empty(); above = above->parent) {
      const Quantity usage = Usage(*above, key);
      usage_[{above, key}] = change.On(usage);
      change = change.ForParent(usage, above->cells_[key].kept);
    }
  }
}

bool Trial::Lacks(const Node& node, size_t key, Quantity more) const {
  Change change{{}, more};
  for (const Node* above = &node; above != nullptr && !change.empty(); above = above->parent) {
    const Node::Cell& cell = above->cells_[key];
    const Quantity usage = Usage(*above, key);
    if (cell.ceiling && change.On(usage) > *cell.ceiling) return true;
    change = change.ForParent(usage, cell.kept);
  }
  return false;
}

bool Trial::Borrows(const Node& node, size_t key, const Node& lender) const {
  bool borrows = &node != &lender && OwnUsage(node, key) > node.cells_[key].nominal;
  for (const Node* above = &node; !lender.IsUnder(*above); above = above->parent)
    borrows &= Usage(*above, key) > above->cells_[key].total;
  return borrows;
}

}  // namespace fedquota::quota
