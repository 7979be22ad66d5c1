// The ledger's part in a list: one that replaces what the watch showed, or one that only checks it.

#include <algorithm>

#include "quota/ledger/ledger.h"

namespace fedquota::quota {
namespace {

std::vector<QualifiedName> SortedNames(std::span<const Event> objects) {
  std::vector<QualifiedName> names;
  names.reserve(objects.size());
  for (const Event& event : objects) names.push_back(QualifiedNameOf(event.object));
  std::sort(names.begin(), names.end());
  return names;
}

bool Agrees(const Object* stored, const Object& listed) {
  if (stored == nullptr) return !listed.content;
  return stored->uid == listed.uid && stored->revision == listed.revision && stored->SameContent(listed);
}

}  // namespace

void Ledger::BeginList(const Source& source, const std::string& fingerprint) {
  const auto lock = turns_.Take();
  if (LaggingSources().empty()) awaited_.clear();
  checks_.erase(source.Id());
  Position& position = positions_[source.Id()];
  const Revision watched = position.fingerprint == fingerprint ? position.revision : Revision();
  listings_[source.Id()] = Listing(watched);
  // The old position goes now: resuming from it after a crash would replay old events over listed objects.
  position = {source, {}, fingerprint, watched.empty() ? Revision() : position.latest};
  tables_.PutPosition(position);
  Flush();
}

int Ledger::ObserveListed(const Source& source, std::span<const Event> objects, Instant now) {
  const std::string id = source.Id();
  const std::vector<QualifiedName> page = SortedNames(objects);
  for (bool compared = page.empty(); !compared;) {
    const auto lock = turns_.TakeAfterOthers();
    compared = listings_[id].Compare(tables_, source, page, kScanStep);
  }

  int drift = 0;
  for (size_t first = 0; first < objects.size(); first += kStep) {
    const auto lock = turns_.TakeAfterOthers();
    if (tables_.error()) break;
    const Revision& watched = listings_[id].watched();
    Position& position = positions_[id];
    for (const Event& event : objects.subspan(first, std::min(kStep, objects.size() - first))) {
      const std::optional<Object> previous = Apply(event, position, now);
      const bool missed = !previous || previous->revision != event.object.revision;
      if (missed && event.object.content && event.object.revision <= watched) ++drift;
    }
    Flush();
  }
  return drift;
}

void Ledger::EndList(const Source& source, const Revision& revision, Instant now) {
  for (bool more = true; more;) {
    const auto lock = turns_.TakeAfterOthers();
    if (tables_.error()) return;
    const std::vector<QualifiedName> missing = listings_[source.Id()].TakeMissing(tables_, source, kStep);
    for (const QualifiedName& qualified : missing) {
      const auto [ns, name] = SplitName(qualified);
      const Entry entry = state_->Get(KeyOf(source, ns, name));
      const Object* stored = entry.Stored(source);
      Apply({{source, ns, name, stored != nullptr ? stored->uid : "", revision, nullptr}, true},
            positions_[source.Id()], now);
    }
    Flush();
    more = !missing.empty();
    if (!more) listings_.erase(source.Id());
  }
  Observe(source, {}, revision, now);
  // Its revision can be lower than the awaited one, if the server has been restored from a backup.
  const auto lock = turns_.Take();
  const auto awaited = awaited_.find(source.Id());
  if (awaited != awaited_.end() && awaited->second.list_will_do && !tables_.error()) awaited_.erase(awaited);
}

void Ledger::Forget(const Source& source, Instant now) {
  BeginList(source, "");
  EndList(source, {}, now);
  const auto lock = turns_.Take();
  positions_.erase(source.Id());
  awaited_.erase(source.Id());
  tables_.ErasePosition(source);
  Flush();
}

bool Ledger::BeginCheck(const Source& source) {
  const auto lock = turns_.Take();
  const auto position = positions_.find(source.Id());
  if (position == positions_.end() || position->second.revision.empty()) return false;
  checks_[source.Id()] = {};
  return true;
}

bool Ledger::CheckListed(const Source& source, std::span<const Event> objects) {
  const std::string id = source.Id();
  const std::vector<QualifiedName> page = SortedNames(objects);
  for (bool compared = page.empty(); !compared;) {
    const auto lock = turns_.TakeAfterOthers();
    if (!checks_.contains(id)) return false;
    compared = checks_.at(id).listing.Compare(tables_, source, page, kScanStep);
  }
  for (size_t first = 0; first < objects.size(); first += kStep) {
    const auto lock = turns_.TakeAfterOthers();
    if (!checks_.contains(id)) return false;
    for (const Event& event : objects.subspan(first, std::min(kStep, objects.size() - first))) {
      const Entry entry = state_->Get(KeyOf(event.object));
      Object listed = event.object;
      state_->Resolve(listed, entry);
      if (!Agrees(entry.Stored(source), listed)) checks_.at(id).differing.insert(QualifiedNameOf(listed));
    }
  }
  return true;
}

bool Ledger::Differs(const Source& source) {
  for (;;) {
    const auto lock = turns_.TakeAfterOthers();
    if (!checks_.contains(source.Id())) return false;
    Check& check = checks_.at(source.Id());
    const std::vector<QualifiedName> missing = check.listing.TakeMissing(tables_, source, kScanStep);
    check.differing.insert(missing.begin(), missing.end());
    if (!missing.empty()) continue;
    return !std::includes(check.touched.begin(), check.touched.end(), check.differing.begin(), check.differing.end());
  }
}

void Ledger::EndCheck(const Source& source) {
  const auto lock = turns_.Take();
  checks_.erase(source.Id());
}

}  // namespace fedquota::quota
