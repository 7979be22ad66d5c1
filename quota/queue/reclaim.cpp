#include "quota/queue/reclaim.h"

#include <algorithm>
#include <map>
#include <queue>

namespace fedquota::quota {
namespace {

// The tree of a waiting workload, as it would be without some other workloads.
class Preemption {
 public:
  Preemption(const Ledger& ledger, const Ticket& waiting)
      : ledger_(ledger), line_(*LineOf(ledger, waiting.ns())), need_(NeedOf(ledger, waiting)) {}

  // A namespace's Budget in this tree, or null.
  const Node* NodeOf(const std::string& ns) const {
    for (const Membership& membership : ledger_.limits().MembershipsOf(ns)) {
      if (membership.stored() && membership.node->tree == line_.tree) return membership.node;
    }
    return nullptr;
  }
  void Remove(const Ticket& ticket) { trial_.Replace(*NodeOf(ticket.ns()), NeedOf(ledger_, ticket), {}); }
  void Restore(const Ticket& ticket) { trial_.Replace(*NodeOf(ticket.ns()), {}, NeedOf(ledger_, ticket)); }

  bool Fits() const {
    for (size_t key = 0; key < keys_.size(); ++key) {
      if (Lacks(key)) return false;
    }
    return true;
  }

  // Whether the namespace's whole branch has borrowed something that is lacking and, if a workload is given, that this
  // workload has.
  bool Borrows(const std::string& ns, const Ticket* ticket = nullptr) const {
    const Amounts charge = ticket != nullptr ? NeedOf(ledger_, *ticket) : Amounts();
    const Node& own = *NodeOf(ns);
    for (size_t key = 0; key < keys_.size(); ++key) {
      const bool has = ticket == nullptr || !charge[keys_[key].measured].IsZero();
      if (has && Lacks(key) && trial_.Borrows(own, key, line_)) return true;
    }
    return false;
  }

 private:
  bool Lacks(size_t key) const { return trial_.Lacks(line_, key, need_[keys_[key].measured]); }

  const Ledger& ledger_;
  const Node& line_;
  const std::vector<Tree::Key>& keys_ = line_.tree->keys;
  const Amounts need_;
  Trial trial_;
};

}  // namespace

bool MayReclaim(const Ledger& ledger, const Ticket& waiting, const std::vector<Shortfall>& shortfalls) {
  const Node* line = LineOf(ledger, waiting.ns());
  if (line == nullptr || !line->terms.reclaims || shortfalls.empty()) return false;
  const auto lent = [&](const Shortfall& one) {
    const Node* node = one.Shared() ? ledger.limits().stored_budgets().Find(one.id.name) : nullptr;
    return node != nullptr && node->tree == line->tree;
  };
  return std::ranges::all_of(shortfalls, lent) && ContenderOf(ledger, waiting).fits_nominal;
}

std::optional<std::vector<const Ticket*>> ChooseVictims(const Ledger& ledger, const Lines& lines, const Ticket& waiting,
                                                        const std::function<bool(const QueuedWorkload&)>& leaves) {
  Preemption preemption(ledger, waiting);
  std::priority_queue<Rank> last_of_each;
  for (const std::string& ns : lines.yielding()) {
    if (preemption.NodeOf(ns) == nullptr) continue;
    const Lines::Namespace& line = *lines.Find(ns);
    for (const std::string& name : line.leaving) {
      if (leaves(line.workloads.at(name))) preemption.Remove(line.workloads.at(name).ticket);
    }
    if (!line.preemptible.empty()) last_of_each.push(*line.preemptible.rbegin());
  }
  std::vector<const Ticket*> victims;
  while (!last_of_each.empty() && !preemption.Fits()) {
    const QueuedWorkload& queued = *lines.Find(last_of_each.top().key);
    const Ticket& ticket = queued.ticket;
    last_of_each.pop();
    // Taking victims only lessens borrowing, so the rest of this namespace need not be looked at.
    if (!preemption.Borrows(ticket.ns())) continue;
    const std::set<Rank>& ranks = lines.Find(ticket.ns())->preemptible;
    if (const auto own = ranks.find(ticket.rank); own != ranks.begin()) last_of_each.push(*std::prev(own));
    if (leaves(queued) || !preemption.Borrows(ticket.ns(), &ticket)) continue;
    preemption.Remove(ticket);
    victims.push_back(&ticket);
  }
  if (!preemption.Fits()) return std::nullopt;
  // A large one may have made smaller ones before it needless.
  for (size_t i = victims.size(); i-- > 0;) {
    preemption.Restore(*victims[i]);
    if (preemption.Fits()) {
      victims.erase(victims.begin() + static_cast<ptrdiff_t>(i));
    } else {
      preemption.Remove(*victims[i]);
    }
  }
  return victims;
}

}  // namespace fedquota::quota
