#include "quota/ledger/ledger.h"

#include <algorithm>

#include "quota/ledger/admission.h"

namespace fedquota::quota {

Ledger::Ledger(Storage& storage, LedgerOptions options, Instant now) : options_(options), tables_(storage) {
  Load(now);
  if (tables_.error() && tables_.error()->corrupt) Recover(now);
}

void Ledger::Load(Instant now) {
  state_ = std::make_unique<State>(tables_, now);
  positions_.clear();
  listings_.clear();
  checks_.clear();
  for (Position& position : tables_.Positions()) positions_[position.source.Id()] = std::move(position);
  synced_.clear();
  for (const auto& inherited : inheritance_) ApplyInheritance(inherited.first.ns);
}

bool Ledger::Flush() {
  for (const auto& [ns, id] : state_->TakeSettled()) allowances_.Settle(ns, id);
  return state_->Flush();
}

std::string Ledger::Unavailable(const std::string& cluster) const {
  if (tables_.error()) return "fedquota cannot use its store (" + tables_.error()->cause + "); try again shortly";
  if (!synced_.contains("")) return "fedquota has not finished its first sync; try again shortly";
  if (!synced_.contains(cluster)) return "fedquota has not synced with member " + cluster + "; try again shortly";
  if (!leading_) return "fedquota has no leader at the moment; try again shortly";
  for (const Source& source : LaggingSources()) {
    if (source.cluster.empty() || source.cluster == cluster)
      return "fedquota is catching up on " + source.Id() + "; try again shortly";
  }
  return "";
}

Verdict Ledger::Decide(Write write, Instant now) {
  if (!write.object.content) return {};
  write.dry_run |= options_.unsafe_skip_holds || !leading_;
  const std::string ns = write.object.ns;
  const Source source = write.object.source;
  const std::string& cluster = source.cluster;
  const Admission::Conditions conditions{now, Unavailable(cluster), options_.audit, options_.max_holds_per_namespace};
  Admission admission(*state_, reliefs_, conditions, std::move(write));
  Verdict verdict = admission.Decide();
  verdict.grows &= !options_.audit;  // nothing is enforced, so there is no room to protect
  if (options_.replicated && !options_.audit)
    verdict.ticket = allowances_.Draw(ns, source, verdict.hold_id, admission.Claims(), now);
  if (!Flush() && verdict.grows) return {Outcome::kUnavailable, Unavailable(cluster)};
  return verdict;
}

Verdict Ledger::Reserve(Write write, Instant now) {
  const auto lock = turns_.Take();
  return Decide(std::move(write), now);
}

Verdict Ledger::Reserve(const Scaling& scaling, Instant now) {
  const auto lock = turns_.Take();
  if (std::optional<Write> write = WriteFor(scaling, state_->Get(KeyOf(scaling.object)))) {
    return Decide(std::move(*write), now);
  }
  // With no template to go by, the check on the binding decides.
  const std::string unavailable = Unavailable("");
  if (scaling.to <= scaling.from || unavailable.empty() || options_.audit) return {};
  return {Outcome::kUnavailable, unavailable};
}

void Ledger::ExpectRemoval(const Object& object, Instant now) {
  const auto lock = turns_.Take();
  reliefs_.Expect(object, now);
}

std::shared_ptr<const Scripts> Ledger::scripts() const {
  const auto lock = turns_.Take();
  return state_->scripts();
}

void Ledger::BindTo(const std::string& cluster_identity, Instant now) {
  const auto lock = turns_.Take();
  const std::string mirrored = tables_.Cluster();
  if (mirrored == cluster_identity) return;
  if (!mirrored.empty()) {
    tables_.Discard("it mirrors another cluster (" + mirrored + ", not " + cluster_identity + ")");
    Load(now);
  }
  tables_.PutCluster(cluster_identity);
  Flush();
}

std::optional<Position> Ledger::PositionOf(const Source& source) const {
  const auto lock = turns_.Take();
  const auto found = positions_.find(source.Id());
  return found == positions_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<Source> Ledger::Sources() const {
  const auto lock = turns_.Take();
  std::vector<Source> sources;
  sources.reserve(positions_.size());
  for (const auto& [id, position] : positions_) sources.push_back(position.source);
  return sources;
}

std::optional<Object> Ledger::Apply(const Event& event, Position& position, Instant now) {
  reliefs_.Observe(event.object);
  // A deletion that a list revealed has the list's revision, which is no event's.
  if (event.object.content) position.latest = std::max(position.latest, event.object.revision);
  std::optional<Object> previous = state_->Observe(event.object, event.deleted, now);
  if (event.deleted || (previous && !event.object.content)) {
    tables_.Unmark(event.object);
  } else if (!previous && event.object.content) {
    tables_.Mark(event.object);
  }
  return previous;
}

void Ledger::Observe(const Source& source, std::span<const Event> events, const Revision& revision, Instant now) {
  const auto lock = turns_.Take();
  if (tables_.error()) return;
  Position& position = positions_[source.Id()];
  const auto check = checks_.find(source.Id());
  for (const Event& event : events) {
    Apply(event, position, now);
    if (check != checks_.end()) check->second.touched.insert(QualifiedNameOf(event.object));
  }
  position.source = source;
  position.revision = revision;
  tables_.PutPosition(position);
  Flush();
}

void Ledger::SetSynced(const std::string& cluster, bool synced) {
  const auto lock = turns_.Take();
  if (synced) {
    synced_.insert(cluster);
  } else {
    synced_.erase(cluster);
  }
}

std::vector<Doubt> Ledger::Expire(Instant now) {
  const auto lapsed = [&](const Hold& hold) { return hold.landed && now - hold.since >= options_.promise_ttl; };
  std::vector<Doubt> doubts;
  std::optional<EntryKey> next = EntryKey();
  while (next) {
    const auto lock = turns_.TakeAfterOthers();
    std::vector<EntryKey> with_lapsed_promises;
    const std::map<EntryKey, Entry>& entries = state_->open_entries();
    auto open = entries.lower_bound(*next);
    for (size_t seen = 0; open != entries.end() && seen < kScanStep; ++open, ++seen) {
      for (const Hold& hold : open->second.holds) {
        if (lapsed(hold)) with_lapsed_promises.push_back(open->first);
        if (!hold.landed && now - hold.since >= options_.write_window)
          doubts.push_back({hold.object, hold.id, hold.since});
      }
    }
    next = open == entries.end() ? std::nullopt : std::optional(open->first);
    for (const EntryKey& key : with_lapsed_promises) state_->DropHolds(key, lapsed);
    Flush();
  }
  const auto lock = turns_.Take();
  reliefs_.Expire(now);
  return doubts;
}

bool Ledger::Unreserve(const Doubt& doubt, const Object* current) {
  // If the object is this create's, or has moved past this update's base, the write may have landed. Then the room
  // stays held until the watch shows it.
  const bool create = doubt.write.revision.empty();
  if (current != nullptr && current->uid == doubt.write.uid && (create || current->revision > doubt.write.revision)) {
    return false;
  }
  const auto lock = turns_.Take();
  const size_t before = state_->HoldsIn(doubt.write.ns);
  // A retry renews `since`, and its window is not over.
  state_->DropHolds(KeyOf(doubt.write), [&](const Hold& hold) {
    return hold.id == doubt.hold_id && hold.since == doubt.since && !hold.landed;
  });
  Flush();
  return state_->HoldsIn(doubt.write.ns) < before;
}

int Ledger::Recount() {
  for (;;) {
    const auto lock = turns_.TakeAfterOthers();
    const std::optional<int> wrong = state_->RecountStep(kStep);
    Flush();
    if (wrong) return *wrong;
  }
}

std::optional<std::string> Ledger::Failure() const {
  const auto lock = turns_.Take();
  return tables_.error() ? std::optional(tables_.error()->cause) : std::nullopt;
}

void Ledger::Adopt(Hold hold) {
  const EntryKey key = KeyOf(hold.object);
  const Entry entry = state_->Get(key);
  hold.landed |= entry.Decided(hold.object);
  if (!hold.landed || entry.Stored(hold.object.source) != nullptr) state_->AddHold(key, entry, std::move(hold));
}

void Ledger::Recover(Instant now) {
  const std::vector<Hold> holds = Holds();
  const auto lock = turns_.Take();
  if (!tables_.error()) return;
  if (!tables_.error()->corrupt) {
    tables_.Reopen();
    Load(now);
  }
  if (tables_.error() && tables_.error()->corrupt) {
    const std::string cause = tables_.error()->cause;
    tables_.Discard("it is corrupt (" + cause + ")");
    Load(now);
  }
  for (const Hold& hold : holds) Adopt(hold);
  Flush();
}

bool Ledger::Ready() const {
  const auto lock = turns_.Take();
  return !tables_.error() && synced_.contains("");
}

bool Ledger::Decides(const std::string& cluster) const {
  const auto lock = turns_.Take();
  return Unavailable(cluster).empty();
}

std::vector<StatusUpdate> Ledger::TakeStatusUpdates() {
  const auto lock = turns_.Take();
  std::vector<StatusUpdate> updates;
  if (!Unavailable("").empty()) return updates;
  for (const std::string& ns : state_->TakeChanged()) AddStatusUpdates(*state_, ns, updates);
  return updates;
}

void Ledger::RetryStatus(const std::string& ns) {
  const auto lock = turns_.Take();
  state_->MarkChanged(ns);
}

std::vector<QuotaUsage> Ledger::Usage() const {
  std::vector<QuotaUsage> usage;
  for (std::optional<std::string> after;;) {
    const auto lock = turns_.TakeAfterOthers();
    const auto book = after ? state_->books().upper_bound(*after) : state_->books().begin();
    if (book == state_->books().end()) return usage;
    AddUsage(book->first, book->second, usage);
    after = book->first;
  }
}

std::optional<std::string> Ledger::QuotaUid(const std::string& ns, const std::string& name) const {
  const auto lock = turns_.Take();
  const auto& quotas = state_->BookOf(ns).quotas();
  const auto found = quotas.find(name);
  return found == quotas.end() ? std::nullopt : std::optional(found->second.stored.uid);
}

std::vector<Hold> Ledger::Holds() const {
  const auto lock = turns_.Take();
  std::vector<Hold> holds;
  for (const auto& [key, entry] : state_->open_entries())
    holds.insert(holds.end(), entry.holds.begin(), entry.holds.end());
  return holds;
}

size_t Ledger::HoldCount() const {
  const auto lock = turns_.Take();
  size_t count = 0;
  for (const auto& book : state_->books()) count += state_->HoldsIn(book.first);
  return count;
}

std::vector<DeviceState> Ledger::Devices() const {
  const auto lock = turns_.Take();
  return state_->inventory().States();
}

std::vector<Taint> Ledger::PlanTaints(const std::string& cluster, Instant now) {
  const auto lock = turns_.Take();
  if (options_.audit) return {};
  return state_->steering().Plan(cluster, state_->inventory(), now);
}

Entry Ledger::EntryOf(const EntryKey& key) {
  const auto lock = turns_.Take();
  return state_->Get(key);
}

}  // namespace fedquota::quota
