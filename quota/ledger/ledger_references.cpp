// The ledger's part in pricing a workload by an object that it refers to.
//
// Such a workload has the price of the dearest version of that object, stored or admitted. So the one hold of an edit
// keeps the room of all that refer to the edited object.

#include <algorithm>

#include "quota/cost/references.h"
#include "quota/ledger/ledger.h"

namespace fedquota::quota {
namespace {

std::set<EntryKey> ReferredTo(const Entry& entry) {
  std::set<EntryKey> keys;
  const auto add = [&](const Object& object) {
    if (const std::optional<EntryKey> key = ReferentOf(object)) keys.insert(*key);
  };
  std::ranges::for_each(entry.stored, add);
  std::ranges::for_each(entry.holds, add, &Hold::object);
  return keys;
}

}  // namespace

const std::set<EntryKey>& Ledger::ReferrersOf(const EntryKey& key) const {
  static const std::set<EntryKey> kNone;
  const auto found = referrers_.find(key);
  return found == referrers_.end() ? kNone : found->second;
}

void Ledger::PriceByReference(Object& object, const Entry& entry) const {
  const std::optional<EntryKey> referent = ReferentOf(object);
  if (!referent) return;
  if (!PriceWith(Get(*referent).Candidates(), *catalog_.scripts(), object))
    KeepPrice(entry.StoredVersionOf(object), object);
}

void Ledger::IndexReferences(const EntryKey& key, const Entry& before, const Entry& after) {
  const std::set<EntryKey> earlier = ReferredTo(before);
  const std::set<EntryKey> now = ReferredTo(after);
  if (earlier == now) return;
  for (const EntryKey& referent : earlier) {
    referrers_[referent].erase(key);
    if (referrers_[referent].empty()) referrers_.erase(referent);
  }
  for (const EntryKey& referent : now) referrers_[referent].insert(key);
  tables_.PutMark(Tables::Mark::kRefers, key, !now.empty());
}

void Ledger::RepriceReferrers(const EntryKey& key) {
  for (const EntryKey& referrer : std::set<EntryKey>(ReferrersOf(key))) {
    const Entry before = Get(referrer);
    Entry after = before;
    for (Object& object : after.stored) Resolve(object, before);
    for (Hold& hold : after.holds) PriceByReference(hold.object, before);
    after.charge = ConsumerOf(referrer).Confirmed(after);
    Put(referrer, before, std::move(after));
  }
}

}  // namespace fedquota::quota
