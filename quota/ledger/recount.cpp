// The ledger's checks of its own arithmetic.

#include <fmt/format.h>

#include "quota/ledger/ledger.h"

namespace fedquota::quota {
namespace {

template <typename Map>
typename Map::const_iterator After(const Map& map, const std::optional<std::string>& key) {
  return key ? map.upper_bound(*key) : map.begin();
}

std::optional<std::string> BrokenAccount(const NamespaceAccounts& accounts) {
  for (const auto& [name, quota] : accounts.quotas()) {
    for (const Account& account : quota.accounts) {
      Amounts held = accounts.unknown_writes();
      for (const auto& [key, exposure] : accounts.exposures()) held.Add(account.HeldBy(exposure));
      if (account.confirmed != account.Share(accounts.totals())) return name + " does not follow the totals";
      if (account.held != held) return name + " holds something other than the holds add";
    }
  }
  return std::nullopt;
}

size_t WeightOf(const Entry& entry) {
  size_t bytes = 0;
  for (const Hold& hold : entry.holds) bytes += hold.weight;
  return bytes;
}

}  // namespace

void Ledger::AddUpEntries(size_t limit) {
  const auto entries = tables_.NextEntries(recount_->cursor, limit);
  for (const auto& [key, stored] : entries) {
    recount_->sums[key.ns].Add(stored.charge);
    if (ConfirmedCharge(stored) == stored.charge) continue;
    const Entry before = Get(key);
    Entry after = before;
    after.charge = ConfirmedCharge(after);
    Put(key, before, std::move(after));
    ++recount_->wrong;
  }
  recount_->added = entries.size() < limit;
}

bool Ledger::CompareNextTotals() {
  const auto kept = After(namespaces_, recount_->checked);
  const auto added = After(recount_->sums, recount_->checked);
  if (kept == namespaces_.end() && added == recount_->sums.end()) return false;
  const bool kept_first = added == recount_->sums.end() || (kept != namespaces_.end() && kept->first < added->first);
  const std::string ns = kept_first ? kept->first : added->first;
  recount_->checked = ns;
  const Charge sum = std::move(recount_->sums[ns]);
  recount_->sums.erase(ns);
  if (AccountsOf(ns).totals() == sum) return true;
  Post(ns, Charge(AccountsOf(ns).totals()), sum);
  if (AccountsOf(ns).empty()) namespaces_.erase(ns);
  ++recount_->wrong;
  return true;
}

std::optional<int> Ledger::RecountStep(size_t limit) {
  if (!recount_) recount_ = Recount();
  if (!recount_->added) {
    AddUpEntries(limit);
    return std::nullopt;
  }
  bool more = !rows().error();
  for (size_t compared = 0; more && compared < limit; ++compared) more = CompareNextTotals();
  if (more) return std::nullopt;
  overdrawn_ = false;
  return std::exchange(recount_, std::nullopt)->wrong;
}

std::optional<std::string> Ledger::BrokenInvariant() const {
  if (overdrawn_) return "more was taken from a total than it had";
  std::map<std::string, Charge> sums;
  std::string cursor;
  for (const auto& [key, entry] : tables_.NextEntries(cursor, SIZE_MAX)) {
    if (ConfirmedCharge(entry) != entry.charge) return fmt::format("{}/{} is charged wrongly", key.ns, key.name);
    if (entry.lags.empty() == lagging_.contains(key))
      return fmt::format("the lags of {}/{} are not timed", key.ns, key.name);
    if (Roster::Lists(entry) != roster_.entries.contains(key))
      return fmt::format("the roster is wrong about {}/{}", key.ns, key.name);
    if (!entry.charge.empty()) sums[key.ns].Add(entry.charge);
  }
  std::map<std::string, Charge> stored;
  Tables(rows()).ForEachTotals([&](const std::string& ns, const Charge& part) { stored[ns].Add(part); });
  if (stored != sums) return "the stored totals are not the sum of the entries";
  size_t exposed = 0;
  for (const auto& [ns, accounts] : namespaces_) {
    const auto sum = sums.extract(ns);
    if (accounts.totals() != (sum ? sum.mapped() : Charge())) return "the totals of " + ns + " are not its entries'";
    if (const auto broken = BrokenAccount(accounts)) return fmt::format("quota {}/{}", ns, *broken);
    exposed += accounts.exposures().size();
  }
  if (!sums.empty()) return "namespace " + sums.begin()->first + " has entries but no totals";
  size_t holds = 0;
  size_t bytes = 0;
  for (const auto& [key, entry] : with_holds_) {
    const NamespaceAccounts& accounts = AccountsOf(key.ns);
    if (!accounts.exposures().contains(key) || accounts.exposures().at(key) != Exposure(entry)) {
      return fmt::format("{}/{} is not counted for what its holds can come to", key.ns, key.name);
    }
    holds += entry.holds.size();
    if (HoldSpace::HandedOver(key, HandsOver(key.ns))) bytes += WeightOf(entry);
  }
  if (exposed != with_holds_.size()) return "room is held for an entry that has no hold";
  if (holds != hold_space_.count() || bytes != hold_space_.handover_bytes()) return "the holds are miscounted";
  if (holds != tables_.Holds().size()) return "the stored holds are not those in memory";
  if (std::optional<std::string> broken = BrokenSumOfPods()) return broken;
  return budgets_.BrokenInvariant(namespaces_);
}

}  // namespace fedquota::quota
