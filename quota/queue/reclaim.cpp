#include "quota/queue/reclaim.h"

#include <algorithm>
#include <map>
#include <queue>

namespace fedquota::quota {
namespace {

using Node = BudgetForest::Node;

// A tree as it would be without some workloads.
class Draft {
 public:
  Draft(const Ledger& ledger, const Ticket& waiting)
      : ledger_(ledger), line_(*LineOf(ledger, waiting.ns())), need_(Measure(waiting)) {}

  // A namespace's Budget in this tree, or null.
  const Node* NodeOf(const std::string& ns) const {
    for (const BudgetForest::Seat& seat : ledger_.budgets().stored().SeatsOf(ns)) {
      if (seat.stored && seat.node->tree == line_.tree) return seat.node;
    }
    return nullptr;
  }

  void Remove(const Ticket& ticket) { Shift(ticket, true); }
  void Restore(const Ticket& ticket) { Shift(ticket, false); }

  bool Fits() const {
    for (size_t i = 0; i < line_.cells.size(); ++i) {
      if (Lacks(i)) return false;
    }
    return true;
  }

  // Whether the namespace's whole branch has borrowed something that is lacking and, if a workload is given, that this
  // workload has.
  bool Borrows(const std::string& ns, const Ticket* ticket = nullptr) const {
    const Amounts charge = ticket != nullptr ? Measure(*ticket) : Amounts();
    const Node* own = NodeOf(ns);
    for (size_t i = 0; i < line_.cells.size(); ++i) {
      if (own == &line_ || (ticket != nullptr && charge[line_.tree->keys[i].measured].IsZero()) || !Lacks(i)) continue;
      bool borrows = OwnUsage(*own, i).Beyond(Removed(own, i).own) > own->cells[i].nominal;
      for (const Node* node = own; !IsAbove(node); node = node->parent)
        borrows &= Usage(*node, i) > node->cells[i].total;
      if (borrows) return true;
    }
    return false;
  }

 private:
  struct Less {
    Quantity own;
    Quantity usage;
  };

  Amounts Measure(const Ticket& ticket) const {
    return ledger_.budgets().flavors()->Measure(ticket.need, Unplaced::kCounted);
  }

  Less Removed(const Node* node, size_t index) const {
    const auto found = removed_.find({node, index});
    return found == removed_.end() ? Less() : found->second;
  }

  Quantity Usage(const Node& node, size_t index) const {
    return node.cells[index].counted.usage.Beyond(Removed(&node, index).usage);
  }

  // Whether it is the waiting workload's Budget or an ancestor of that.
  bool IsAbove(const Node* node) const {
    const Node* own = &line_;
    while (own != nullptr && own != node) own = own->parent;
    return own != nullptr;
  }

  bool Lacks(size_t index) const {
    Quantity more = need_[line_.tree->keys[index].measured];
    for (const Node* node = &line_; node != nullptr && !more.IsZero(); node = node->parent) {
      const BudgetForest::Cell& cell = node->cells[index];
      const Quantity usage = Usage(*node, index);
      if (cell.ceiling && usage + more > *cell.ceiling) return true;
      more = more.Beyond(cell.kept.Beyond(usage));
    }
    return false;
  }

  void Shift(const Ticket& ticket, bool out) {
    const Amounts charge = Measure(ticket);
    const Node* own = NodeOf(ticket.ns());
    const auto move = [&](Quantity& removed, Quantity amount) {
      removed = out ? removed + amount : removed.Beyond(amount);
    };
    for (size_t i = 0; i < line_.cells.size(); ++i) {
      Quantity amount = charge[line_.tree->keys[i].measured];
      move(removed_[{own, i}].own, amount);
      for (const Node* node = own; node != nullptr; node = node->parent) {
        const Quantity before = Usage(*node, i).Beyond(node->cells[i].kept);
        move(removed_[{node, i}].usage, amount);
        const Quantity after = Usage(*node, i).Beyond(node->cells[i].kept);
        amount = out ? before.Beyond(after) : after.Beyond(before);
      }
    }
  }

  const Ledger& ledger_;
  const Node& line_;
  const Amounts need_;
  std::map<std::pair<const Node*, size_t>, Less> removed_;
};

}  // namespace

bool MayReclaim(const Ledger& ledger, const Ticket& waiting, const std::vector<Shortfall>& shortfalls) {
  const Node* line = LineOf(ledger, waiting.ns());
  if (line == nullptr || !line->spec().reclaims || !line->spec().queues || shortfalls.empty()) return false;
  const auto lent = [&](const Shortfall& one) {
    return one.Shared() && ledger.budgets().stored().Find(one.quota.substr(kBudgetPrefix.size())) != nullptr &&
           ledger.budgets().stored().Find(one.quota.substr(kBudgetPrefix.size()))->tree == line->tree;
  };
  return std::ranges::all_of(shortfalls, lent) && ContenderOf(ledger, waiting).fits_nominal;
}

std::optional<std::vector<const Ticket*>> ChooseVictims(const Ledger& ledger, const Lines& lines, const Ticket& waiting,
                                                        const std::function<bool(const Member&)>& leaves) {
  Draft draft(ledger, waiting);
  std::priority_queue<Rank> last_of_each;
  for (const std::string& ns : lines.yielding()) {
    if (draft.NodeOf(ns) == nullptr) continue;
    const Lines::Namespace& line = *lines.Find(ns);
    for (const std::string& name : line.leaving) {
      if (leaves(line.members.at(name))) draft.Remove(line.members.at(name).ticket);
    }
    if (!line.preemptible.empty()) last_of_each.push(*line.preemptible.rbegin());
  }
  std::vector<const Ticket*> victims;
  while (!last_of_each.empty() && !draft.Fits()) {
    const Member& member = *lines.Find(last_of_each.top().key);
    const Ticket& ticket = member.ticket;
    last_of_each.pop();
    // Taking victims only lessens borrowing, so the rest of this namespace need not be looked at.
    if (!draft.Borrows(ticket.ns())) continue;
    const std::set<Rank>& ranks = lines.Find(ticket.ns())->preemptible;
    if (const auto own = ranks.find(ticket.rank); own != ranks.begin()) last_of_each.push(*std::prev(own));
    if (leaves(member) || !draft.Borrows(ticket.ns(), &ticket)) continue;
    draft.Remove(ticket);
    victims.push_back(&ticket);
  }
  if (!draft.Fits()) return std::nullopt;
  // A large one may have made smaller ones before it needless.
  for (size_t i = victims.size(); i-- > 0;) {
    draft.Restore(*victims[i]);
    if (draft.Fits()) {
      victims.erase(victims.begin() + static_cast<ptrdiff_t>(i));
    } else {
      draft.Remove(*victims[i]);
    }
  }
  return victims;
}

}  // namespace fedquota::quota
