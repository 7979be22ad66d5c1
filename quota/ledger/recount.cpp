// The ledger's checks of its own arithmetic.

#include <fmt/format.h>

#include "quota/ledger/ledger.h"

namespace fedquota::quota {
namespace {

template <typename Map>
typename Map::const_iterator After(const Map& map, const std::optional<std::string>& key) {
  return key ? map.upper_bound(*key) : map.begin();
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
    recount_->sums[key.ns].Add(stored.Posted());
    if (ConsumerOf(key).Confirmed(stored) == stored.charge) continue;
    const Entry before = Get(key);
    Entry after = before;
    after.charge = ConsumerOf(key).Confirmed(after);
    Put(key, before, std::move(after));
    ++recount_->wrong;
  }
  recount_->added = entries.size() < limit;
}

bool Ledger::CompareNextTotals() {
  const auto kept = After(limits_.namespaces(), recount_->checked);
  const auto added = After(recount_->sums, recount_->checked);
  if (kept == limits_.namespaces().end() && added == recount_->sums.end()) return false;
  const bool kept_first =
      added == recount_->sums.end() || (kept != limits_.namespaces().end() && kept->first < added->first);
  const std::string ns = kept_first ? kept->first : added->first;
  recount_->checked = ns;
  const Charge sum = std::move(recount_->sums[ns]);
  recount_->sums.erase(ns);
  if (limits_.StateOf(ns).totals.confirmed == sum) return true;
  Post(ns, Charge(limits_.StateOf(ns).totals.confirmed), sum);
  ++recount_->wrong;
  return true;
}

std::optional<int> Ledger::RecountStep(size_t limit) {
  if (!recount_) recount_ = Recount();
  if (!recount_->added) {
    AddUpEntries(limit);
    return std::nullopt;
  }
  bool more = !tables_.rows().error();
  for (size_t compared = 0; more && compared < limit; ++compared) more = CompareNextTotals();
  if (more) return std::nullopt;
  overdrawn_ = false;
  return std::exchange(recount_, std::nullopt)->wrong;
}

std::optional<std::string> Ledger::BrokenEntry(const EntryKey& key, const Entry& entry) const {
  if (ConsumerOf(key).Confirmed(entry) != entry.charge)
    return fmt::format("{}/{} is charged wrongly", key.ns, key.name);
  if (entry.transition.lags.empty() == lagging_.contains(key))
    return fmt::format("the lags of {}/{} are not timed", key.ns, key.name);
  if (ConsumerOf(key).ConcernsQueue(entry) != queue_index_.contains(key))
    return fmt::format("the queue's index is wrong about {}/{}", key.ns, key.name);
  if (const ActiveRun* run = limits_.StateOf(key.ns).runs.Find(key.name);
      key.workload && RunOf(key, Get(key)) != (run != nullptr ? std::optional(*run) : std::nullopt))
    return fmt::format("the run of {}/{} is not known as it is", key.ns, key.name);
  return std::nullopt;
}

std::optional<std::string> Ledger::BrokenInvariant() const {
  if (overdrawn_) return "more was taken from a total than it had";
  std::map<std::string, Charge> sums;
  std::string cursor;
  for (const auto& [key, entry] : tables_.NextEntries(cursor, SIZE_MAX)) {
    if (std::optional<std::string> broken = BrokenEntry(key, entry)) return broken;
    if (!entry.charge.empty()) sums[key.ns].Add(entry.Posted());
  }
  std::map<std::string, Charge> stored;
  Tables(tables_.rows()).ForEachTotals([&](const std::string& ns, const Charge& part) { stored[ns].Add(part); });
  if (stored != sums) return "the stored totals are not the sum of the entries";
  size_t exposed = 0;
  for (const auto& [ns, state] : limits_.namespaces()) {
    const auto sum = sums.extract(ns);
    if (state.totals.confirmed != (sum ? sum.mapped() : Charge()))
      return "the totals of " + ns + " are not its entries'";
    exposed += state.totals.exposures.size();
  }
  if (!sums.empty()) return "namespace " + sums.begin()->first + " has entries but no totals";
  size_t holds = 0;
  size_t bytes = 0;
  for (const auto& [key, entry] : with_holds_) {
    const std::map<EntryKey, Outcomes>& exposures = limits_.StateOf(key.ns).totals.exposures;
    if (!exposures.contains(key) || exposures.at(key) != ClassedExposure(ConsumerOf(key), entry)) {
      return fmt::format("{}/{} is not counted for what its holds can come to", key.ns, key.name);
    }
    holds += entry.holds.size();
    if (HoldSpace::Protects(key, limits_.Protects(key.ns))) bytes += WeightOf(entry);
  }
  if (exposed != with_holds_.size()) return "room is held for an entry that has no hold";
  if (holds != hold_space_.count() || bytes != hold_space_.protecting_bytes()) return "the holds are miscounted";
  if (holds != tables_.Holds().size()) return "the stored holds are not those in memory";
  if (std::optional<std::string> broken = BrokenSumOfPods()) return broken;
  return limits_.BrokenInvariant();
}

}  // namespace fedquota::quota
