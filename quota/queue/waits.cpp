#include "quota/queue/waits.h"

#include <algorithm>
#include <tuple>

namespace fedquota::quota {

namespace {

std::optional<size_t> KeyIn(const Node& node, const Lack& lack) {
  const std::vector<Tree::Key>& keys = node.tree->keys;
  const auto found = std::ranges::find_if(
      keys, [&](const Tree::Key& key) { return key.limit.resource == lack.resource && key.firm() == lack.firm; });
  return found == keys.end() ? std::nullopt : std::optional<size_t>(found - keys.begin());
}

}  // namespace

bool Standing::operator<(const Standing& other) const {
  const auto order = [](const Standing& one) {
    return std::tuple<bool, bool, double, const Rank&>(!one.rank.reclaims, !one.fits_nominal, one.share, one.rank);
  };
  return order(*this) < order(other);
}

Standing StandingOf(const Ledger& ledger, const Ticket& ticket) {
  const Contender contender = ContenderOf(ledger, ticket);
  const bool borrows = contender.line != nullptr && !contender.fits_nominal;
  return {ticket.rank, ticket.line, contender.fits_nominal, borrows ? contender.line->BorrowedShare() : 0};
}

bool GoesBefore(const Ledger& ledger, const Standing& a, const Standing& b) {
  return GoesBefore({a.rank, LineOf(ledger, a.rank.key.ns), a.fits_nominal},
                    {b.rank, LineOf(ledger, b.rank.key.ns), b.fits_nominal});
}

std::vector<Waits::Wait> Waits::WaitsOf(const Ticket& ticket, const std::vector<Shortfall>& shortfalls,
                                        bool saves) const {
  std::vector<Wait> waits;
  const std::vector<const Node*> budgets = ledger_.limits().BudgetsOf(ticket.ns());
  for (const Shortfall& shortfall : shortfalls) {
    // Hours come back when work ends before its limit, and no key has this name.
    if (shortfall.OfHours()) {
      waits.push_back({{shortfall.id, "hours"}});
      continue;
    }
    const auto own =
        std::ranges::find(budgets, shortfall.through, [](const Node* node) { return node->terms.id.name; });
    for (const Shortfall::Figures& figures : shortfall.exceeded) {
      const Lack lack{shortfall.id, figures.limit.resource, shortfall.firm};
      waits.push_back({lack, figures.spare_needed, saves});
      const std::optional<size_t> key = own != budgets.end() ? KeyIn(**own, lack) : std::nullopt;
      for (const Node* node = key ? *own : nullptr; node != nullptr && node->terms.id != shortfall.id;
           node = node->parent) {
        if (node->Keeps(*key)) waits.push_back({{node->terms.id, lack.resource, lack.firm, true}, Quantity::Milli(1)});
      }
    }
  }
  return waits;
}

std::vector<Waits::ListId> Waits::Put(const Ticket& ticket, std::vector<Wait> waits) {
  std::vector<ListId> unsaved = Erase(ticket.rank.key);
  // Of two waits for the same, the lesser counts.
  std::ranges::sort(waits, [](const Wait& a, const Wait& b) {
    return std::tie(a.lack, a.spare_needed) < std::tie(b.lack, b.spare_needed);
  });
  const Node* line = LineOf(ledger_, ticket.ns());
  Waiter& waiter = waiters_[ticket.rank.key] = {
      StandingOf(ledger_, ticket), CohortOf(ledger_, ticket.ns()),
      line != nullptr && line->parent != nullptr ? line->parent->terms.id.name : "", std::move(waits)};
  for (const Wait& wait : waiter.waits) {
    List& list = lists_[{wait.lack, waiter.cohort, waiter.parent}];
    if (list.waiting.emplace(waiter.standing, wait.spare_needed).second) list.needed.insert(wait.spare_needed);
    if (ticket.run_limit) list.limited.insert(waiter.standing);
    if (!wait.saves) continue;
    if (!waiter.saves_for) waiter.saves_for = Booking::Of(ticket);
    list.savers.insert(waiter.standing);
    savers_by_line_[{ticket.line, wait.lack}].insert(ticket.rank);
    std::erase_if(unsaved, [&](const ListId& id) { return id.lack == wait.lack; });
  }
  return unsaved;
}

template <typename Visit>
void Waits::ForEachList(const Lack& lack, Visit visit) const {
  for (auto list = lists_.lower_bound({lack}); list != lists_.end() && list->first.lack == lack; ++list)
    visit(list->first, list->second);
}

std::vector<Waits::ListId> Waits::Erase(const EntryKey& key) {
  std::vector<ListId> unsaved;
  const auto erased = waiters_.extract(key);
  if (!erased) return unsaved;
  const Waiter& waiter = erased.mapped();
  for (const Wait& wait : waiter.waits) {
    if (wait.saves) {
      ForEachList(wait.lack, [&](const ListId& id, const List& /*list*/) { unsaved.push_back(id); });
      std::set<Rank>& savers = savers_by_line_[{waiter.standing.line, wait.lack}];
      savers.erase(waiter.standing.rank);
      if (savers.empty()) savers_by_line_.erase({waiter.standing.line, wait.lack});
    }
    const auto list = lists_.find({wait.lack, waiter.cohort, waiter.parent});
    if (list == lists_.end()) continue;
    list->second.savers.erase(waiter.standing);
    list->second.limited.erase(waiter.standing);
    if (const auto own = list->second.waiting.extract(waiter.standing))
      list->second.needed.erase(list->second.needed.find(own.mapped()));
    if (list->second.waiting.empty()) lists_.erase(list);
  }
  return unsaved;
}

void Waits::Clear() {
  waiters_.clear();
  lists_.clear();
  savers_by_line_.clear();
}

std::vector<Waits::ListId> Waits::ListsOver(const std::string& ns) const {
  std::vector<ListId> over;
  for (const Node* own : ledger_.limits().BudgetsOf(ns)) {
    for (const Node* node = own; node != nullptr; node = node->parent) {
      for (auto list = lists_.lower_bound({{node->terms.id}});
           list != lists_.end() && list->first.lack.id == node->terms.id; ++list)
        over.push_back(list->first);
    }
  }
  return over;
}

// A limit that has changed is no reason to pass anyone over.
Quantity Waits::SpareOf(const Lack& lack, const std::string& ns) const {
  const Node* node = ledger_.limits().Find(ns, lack.id);
  const std::optional<size_t> key = node != nullptr ? KeyIn(*node, lack) : std::nullopt;
  if (!key) return Quantity::Max();
  return lack.kept ? node->SpareKept(*key) : node->Spare(*key);
}

const Standing* Waits::Next(const ListId& id, const std::optional<Standing>& passed) const {
  const auto found = lists_.find(id);
  if (found == lists_.end()) return nullptr;
  const List& list = found->second;
  const Quantity spare = SpareOf(id.lack, list.waiting.begin()->first.rank.key.ns);
  if (spare < *list.needed.begin()) return nullptr;
  const auto next = std::find_if(passed ? list.waiting.upper_bound(*passed) : list.waiting.begin(), list.waiting.end(),
                                 [&](const auto& one) { return one.second <= spare; });
  return next == list.waiting.end() ? nullptr : &next->first;
}

bool Waits::EndsBefore(const Ticket& ticket, const Rank& saver) const {
  const int64_t now = ledger_.limits().seconds();
  if (!ticket.run_limit || saver.reclaims) return false;
  const Waiter& waiter = waiters_.at(saver.key);
  if (std::exchange(waiter.start_known_at, now) != now)
    waiter.start = Timetable(ledger_, saver.key.ns).Start(*waiter.saves_for);
  return waiter.start && ticket.EndAt(now) <= waiter.start;
}

bool Waits::IsSavedFrom(const ListId& id, const Standing& standing) const {
  if (const std::set<Standing>& limited = lists_.at(id).limited; limited.lower_bound(standing) != limited.end())
    return false;
  bool saved = false;
  ForEachList(id.lack, [&](const ListId& /*id*/, const List& list) {
    saved |= !list.savers.empty() && list.savers.begin()->line != standing.line &&
             GoesBefore(ledger_, *list.savers.begin(), standing);
  });
  return saved && !standing.fits_nominal && !standing.rank.reclaims;
}

std::vector<Lack> Waits::KeysTakenBy(const Ticket& ticket, const Charge& charge, const Charge& beyond) const {
  std::vector<Lack> taken;
  const Amounts all = MeasureOf(ledger_, ticket, charge).Beyond(MeasureOf(ledger_, ticket, beyond));
  const bool on_clusters =
      !charge.empty() && std::ranges::any_of(charge, [](const auto& item) { return !item.first.cluster.empty(); });
  for (const Membership& membership : ledger_.limits().MembershipsOf(ticket.ns())) {
    const Node& own = *membership.node;
    // A scoped quota counts only some pods, and a slice only one cluster's.
    const bool whole = own.terms.id.OfBudget() || (!own.terms.id.cluster.empty() && !on_clusters);
    const Amounts share = whole ? all : own.terms.Share(charge).Beyond(own.terms.Share(beyond));
    for (size_t key = 0; key < own.tree->keys.size(); ++key) {
      if (share[own.Measured(key)].IsZero()) continue;
      for (const Node* node = &own; node != nullptr; node = node->parent)
        taken.push_back({node->terms.id, own.tree->keys[key].limit.resource, own.tree->keys[key].firm()});
    }
  }
  return taken;
}

std::optional<Lack> Waits::SavedAgainst(const Ticket& ticket, bool owed) const {
  if (savers_by_line_.empty()) return std::nullopt;
  const Standing standing = StandingOf(ledger_, ticket);
  // Work that fits its own nominal passes what other lines save, but a victim does not take back its room.
  const auto blocks = [&](const Standing& saver) {
    if (owed || standing.fits_nominal) return saver.rank.reclaims && ticket.taken_back && !standing.rank.reclaims;
    return GoesBefore(ledger_, saver, standing);
  };
  for (const Lack& lack : KeysTakenBy(ticket, ticket.need, ticket.has)) {
    const auto own = savers_by_line_.find({ticket.line, lack});
    bool saved = false;
    if (own != savers_by_line_.end()) {
      const auto first =
          std::ranges::find_if(own->second, [&](const Rank& rank) { return rank.key != ticket.rank.key; });
      saved = first != own->second.end() && *first < ticket.rank && (owed || !EndsBefore(ticket, *first));
    }
    ForEachList(lack, [&](const ListId& /*id*/, const List& list) {
      const auto first =
          std::ranges::find_if(list.savers, [&](const Standing& saver) { return saver.line != ticket.line; });
      saved |= first != list.savers.end() && blocks(*first) && !EndsBefore(ticket, first->rank);
    });
    if (saved) return lack;
  }
  return std::nullopt;
}

bool Waits::AnyFor(const Ticket& ticket, const Charge& charge) const {
  if (lists_.empty()) return false;
  return std::ranges::any_of(KeysTakenBy(ticket, charge, {}), [&](const Lack& lack) {
    const auto list = lists_.lower_bound({lack});
    return list != lists_.end() && list->first.lack == lack;
  });
}

}  // namespace fedquota::quota
