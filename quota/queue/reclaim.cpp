#include "quota/queue/reclaim.h"

#include <algorithm>
#include <map>
#include <queue>
#include <span>

namespace fedquota::quota {

namespace {

Amounts GrowthOf(const Ledger& ledger, const Ticket& waiting, const Prospect& prospect) {
  return MeasureOf(ledger, waiting, prospect.need).Beyond(MeasureOf(ledger, waiting, waiting.has));
}

// The tree of a waiting workload, as it would be without some other workloads.
class Preemption {
 public:
  Preemption(const Ledger& ledger, const Ticket& waiting, const Prospect& prospect, Posting start)
      : ledger_(ledger),
        line_(*LineOf(ledger, waiting.ns())),
        need_(GrowthOf(ledger, waiting, prospect)),
        trial_(start) {
    for (size_t key = 0; key < keys_.size(); ++key) lenders_.push_back(line_.Owed(key, need_[keys_[key].measured]));
  }

  // A namespace's Budget in this tree, or null.
  const Node* NodeOf(const std::string& ns) const {
    for (const Membership& membership : ledger_.limits().MembershipsOf(ns)) {
      if (membership.stored() && membership.node->tree == line_.tree) return membership.node;
    }
    return nullptr;
  }

  Amounts Measure(const Charge& charge) const {
    return ledger_.limits().flavors()->Measure(charge, Unplaced::kCounted);
  }
  void Remove(const std::string& ns, const Amounts& amounts) { trial_.Replace(*NodeOf(ns), amounts, {}); }
  void Remove(const Ticket& ticket) { Remove(ticket.ns(), Measure(ticket.has)); }
  void Restore(const Ticket& ticket) { trial_.Replace(*NodeOf(ticket.ns()), {}, Measure(ticket.has)); }

  bool Fits() const {
    for (size_t key = 0; key < keys_.size(); ++key) {
      if (Lacks(key)) return false;
    }
    return true;
  }

  // Whether the namespace's whole branch has borrowed something that is lacking and, if amounts are given, that is
  // among those. Teams that share the room of one department owe each other nothing.
  bool Borrows(const std::string& ns, const Amounts* among = nullptr) const {
    const Node& own = *NodeOf(ns);
    for (size_t key = 0; key < keys_.size(); ++key) {
      const Node* lender = lenders_[key];
      if (lender == nullptr || (lender != &line_ && own.IsUnder(*lender))) continue;
      const bool has = among == nullptr || !(*among)[keys_[key].measured].IsZero();
      if (has && Lacks(key) && trial_.Borrows(own, key, *lender)) return true;
    }
    return false;
  }

 private:
  bool Lacks(size_t key) const { return trial_.Lacks(line_, key, need_[keys_[key].measured]); }

  const Ledger& ledger_;
  const Node& line_;
  const std::span<const Tree::Key> keys_ = line_.tree->named_keys();
  const Amounts need_;
  std::vector<const Node*> lenders_;  // by key
  Trial trial_;
};

void RemoveThoseThatLeave(const Lines& lines, const VictimRules& rules, Preemption& preemption) {
  for (const std::string& ns : lines.yielding()) {
    const Lines::Namespace& line = *lines.Find(ns);
    if (line.leaving.empty() || preemption.NodeOf(ns) == nullptr) continue;
    for (const std::string& name : line.leaving) {
      if (rules.leaves(line.workloads.at(name))) preemption.Remove(line.workloads.at(name).ticket);
    }
  }
}

// The newest go first.
std::vector<EntryKey> ChoosePromises(const Ledger& ledger, Preemption& preemption) {
  std::map<uint64_t, std::pair<EntryKey, Amounts>, std::greater<>> promises;
  for (const auto& [key, entry] : ledger.entries_with_holds()) {
    const auto newest = std::find_if(entry.holds.rbegin(), entry.holds.rend(), IsUnusedRoom);
    if (newest == entry.holds.rend() || preemption.NodeOf(key.ns) == nullptr) continue;
    promises[newest->id] = {key, preemption.Measure(newest->promise).Beyond(preemption.Measure(entry.charge))};
  }
  std::vector<EntryKey> chosen;
  for (const auto& [id, promise] : promises) {
    if (!preemption.Borrows(promise.first.ns, &promise.second)) continue;
    preemption.Remove(promise.first.ns, promise.second);
    chosen.push_back(promise.first);
  }
  return chosen;
}

std::vector<const Ticket*> TakeUntilItFits(const Lines& lines, const VictimRules& rules, Preemption& preemption) {
  std::priority_queue<Rank> last_of_each;
  for (const std::string& ns : lines.yielding()) {
    const std::set<Rank>& ranks = lines.Find(ns)->preemptible;
    if (!ranks.empty() && preemption.NodeOf(ns) != nullptr) last_of_each.push(*ranks.rbegin());
  }
  std::vector<const Ticket*> victims;
  while (!last_of_each.empty() && !preemption.Fits()) {
    const QueuedWorkload& queued = *lines.Find(last_of_each.top().key);
    const Ticket& ticket = queued.ticket;
    last_of_each.pop();
    // Taking victims only lessens borrowing, so the rest of this namespace need not be looked at.
    if (!preemption.Borrows(ticket.ns())) continue;
    const std::set<Rank>& ranks = lines.Find(ticket.ns())->preemptible;
    if (const auto own = ranks.find(queued.VictimRank()); own != ranks.begin()) last_of_each.push(*std::prev(own));
    const Amounts has = preemption.Measure(ticket.has);
    if (rules.leaves(queued) || rules.spared(queued) || !preemption.Borrows(ticket.ns(), &has)) continue;
    preemption.Remove(ticket);
    victims.push_back(&ticket);
  }
  return victims;
}

}  // namespace

bool IsUnusedRoom(const Hold& hold) {
  return hold.landed() && (hold.until == Until::kPlaced || hold.object.As<Workload>() != nullptr);
}

bool IsOwed(const Ledger& ledger, const Ticket& waiting, const Prospect& prospect) {
  const Node* line = LineOf(ledger, waiting.ns());
  const std::vector<Shortfall> shortfalls = Denying(prospect.evaluation);
  if (line == nullptr || !line->tree->reclaims || shortfalls.empty() || Hopeless(shortfalls)) return false;
  const Amounts need = GrowthOf(ledger, waiting, prospect);
  const std::span<const Tree::Key> keys = line->tree->named_keys();
  const auto owed = [&](const Shortfall::Figures& figures) {
    const auto key =
        std::ranges::find(keys, figures.limit.resource, [](const Tree::Key& one) { return one.limit.resource; });
    return key != keys.end() && !need[key->measured].IsZero() &&
           line->Owed(key - keys.begin(), need[key->measured]) != nullptr;
  };
  return std::ranges::all_of(shortfalls, [&](const Shortfall& one) {
    const Node* node =
        one.Shared() && !one.firm && !one.OfHours() ? ledger.limits().stored_budgets().Find(one.id.name) : nullptr;
    return node != nullptr && node->tree == line->tree && std::ranges::all_of(one.exceeded, owed);
  });
}

// Held room may never be used, as that of a crashed leader's allowance is not. So nobody is taken for it.
std::optional<Reclaiming> ChooseVictims(const Ledger& ledger, const Lines& lines, const Ticket& waiting,
                                        const Prospect& prospect, const VictimRules& rules) {
  Preemption preemption(ledger, waiting, prospect, Posting::kConfirmed);
  RemoveThoseThatLeave(lines, rules, preemption);
  std::vector<const Ticket*> victims = TakeUntilItFits(lines, rules, preemption);
  if (!preemption.Fits()) return std::nullopt;

  Preemption with_holds(ledger, waiting, prospect, Posting::kHeld);
  RemoveThoseThatLeave(lines, rules, with_holds);
  Reclaiming reclaiming{ChoosePromises(ledger, with_holds), {}};
  // A large victim may have made smaller ones before it needless.
  for (auto victim = victims.rbegin(); victim != victims.rend(); ++victim) {
    preemption.Restore(**victim);
    if (preemption.Fits()) continue;
    preemption.Remove(**victim);
    reclaiming.victims.push_back((*victim)->rank.key);
  }
  return reclaiming;
}

}  // namespace fedquota::quota
