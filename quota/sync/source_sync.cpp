#include "quota/sync/source_sync.h"

#include <algorithm>

#include "quota/cost/direct.h"

namespace fedquota::quota {
namespace {

constexpr std::chrono::seconds kLongestFailure{8};
constexpr size_t kMaxArrivals = 64;

// Whether a direct workload has taken more room.
bool Grows(const std::optional<Object>& previous, const Object& version) {
  return version.direct() != nullptr && !PriceOfDirect(previous ? &*previous : nullptr).Covers(PriceOfDirect(&version));
}

}  // namespace

SourceSync::SourceSync(Ledger& ledger, Rows& rows, Position position)
    : ledger_(ledger), store_(rows), rows_(rows), position_(std::move(position)), seen_(position_.revision) {}

Revision SourceSync::Open(const Source& source, const std::string& fingerprint, const Revision& server) {
  // A stored position beyond the server's means that etcd was restored.
  if (state_ == SourceState::kClosed && position_.revision > server) Invalidate();
  position_.source = source;
  fingerprint_ = fingerprint;
  server_ = server;
  failing_since_.reset();
  if (position_.fingerprint != fingerprint || position_.revision.empty()) {
    state_ = SourceState::kUnread;
    return {};
  }
  state_ = SourceState::kCatchingUp;
  if (position_.revision >= server) BecomeCurrent();
  return position_.revision;
}

void SourceSync::Close() {
  state_ = SourceState::kClosed;
  known_ = false;
  listing_.reset();
  check_.reset();
}

// `latest` stays: the holds that those revisions settled are gone, so a successor must still reach them.
void SourceSync::Reload(const Position* stored) {
  Close();
  position_.revision = seen_ = stored != nullptr ? stored->revision : Revision();
  position_.fingerprint = stored != nullptr ? stored->fingerprint : "";
}

void SourceSync::Invalidate() {
  position_.revision = seen_ = {};
  arrivals_.clear();
  rows_.Put(position_);
}

// A Work that a list has found missing, or that no longer holds the same workload, does not name the entry that has it.
void SourceSync::LeaveOtherEntry(const Object& work, Instant now) {
  const std::optional<EntryKey> key = rows_.EntryOf(work);
  if (!key || *key == KeyOf(work)) return;
  const Entry entry = ledger_.Get(*key);
  if (const Object* stored = entry.StoredVersionOf(work)) {
    Object gone = *stored;
    gone.revision = work.revision;
    ledger_.Observe(std::move(gone), true, now);
  }
  rows_.Unmark(work);
}

std::optional<Object> SourceSync::Apply(const WatchEvent& event, Instant now) {
  // A deletion that a list revealed has the list's revision, which is no event's.
  if (event.object.content) position_.latest = std::max(position_.latest, event.object.revision);
  if (event.object.source.role() == Role::kWork) LeaveOtherEntry(event.object, now);
  const uint64_t unpaid_rises = ledger_.unpaid_rises();
  std::optional<Object> previous = ledger_.Observe(event.object, event.deleted, now);
  if (!position_.source.cluster.empty()) {
    const bool new_claim = event.object.As<Claim>() != nullptr && (!previous || previous->uid != event.object.uid);
    NoteArrival(event, new_claim || ledger_.unpaid_rises() != unpaid_rises || Grows(previous, event.object), now);
  }
  if (event.deleted || (previous && !event.object.content)) {
    rows_.Unmark(event.object);
  } else if (!previous && event.object.content) {
    rows_.Mark(event.object);
  }
  return previous;
}

void SourceSync::NoteArrival(const WatchEvent& event, bool grew, Instant now) {
  const Object& object = event.object;
  const bool gone = event.deleted || !object.content;
  if (!gone && !grew) return;
  std::erase_if(arrivals_,
                [&](const Arrival& known) { return known.object.name == object.name && known.object.ns == object.ns; });
  // A first list shows what has been there for any length of time.
  if (gone || seen_.empty() || object.source.IsMemberVolumes() || !ledger_.limits().Protects(object.ns)) return;
  if (object.As<Claim>() == nullptr && ledger_.pod_modes().Of(object.ns) < PodMode::kReview) return;
  if (arrivals_.size() == kMaxArrivals) arrivals_.pop_front();
  arrivals_.push_back({object, now});
}

void SourceSync::BecomeCurrent() {
  state_ = SourceState::kCurrent;
  known_ = true;
}

void SourceSync::MoveTo(const Revision& revision, bool store) {
  position_.revision = seen_ = revision;
  failing_since_.reset();
  if (store) rows_.Put(position_);
  if (seen_ >= awaited_) awaited_ = {};
}

void SourceSync::Amend(std::span<const WatchEvent> events, Instant now) {
  for (const WatchEvent& event : events) {
    Apply(event, now);
    if (!check_) continue;
    check_->differing.erase(QualifiedNameOf(event.object));
    check_->shown.insert(QualifiedNameOf(event.object));
  }
}

void SourceSync::Observe(std::span<const WatchEvent> events, const Revision& revision, Instant now) {
  Amend(events, now);
  // After a restart, events of pods that changed nothing only come again. A bookmark keeps the position from expiring.
  MoveTo(revision, position_.source.role() != Role::kMemberPod || events.empty() || store_.pending());
  if (revision >= server_ || known_) CaughtUp();
}

void SourceSync::CaughtUp() {
  failing_since_.reset();
  if (state_ == SourceState::kCatchingUp || state_ == SourceState::kFailing || state_ == SourceState::kSkipped)
    BecomeCurrent();
}

void SourceSync::Fail(Instant now, SourceState then) {
  connected_ = false;
  if (!failing_since_) failing_since_ = now;
  if (now - *failing_since_ < kLongestFailure || state_ == SourceState::kClosed) return;
  if (then == SourceState::kSkipped) return Skip();
  state_ = then;
}

void SourceSync::Skip() {
  state_ = SourceState::kSkipped;
  awaited_ = {};
}

void SourceSync::WillList() {
  wants_list_ = false;
  list_will_do_ = true;
}

void SourceSync::BeginList() {
  check_.reset();
  finds_drift_ = position_.fingerprint == fingerprint_ && !listing_;
  listing_.emplace();
  // The old revision goes now: resuming from it after a crash would replay old events over listed objects.
  position_.revision = {};
  position_.fingerprint = fingerprint_;
  rows_.Put(position_);
}

bool SourceSync::ComparePage(const std::vector<QualifiedName>& page, size_t limit) {
  return !listing_ || page.empty() || listing_->Compare(rows_, position_.source, page, limit);
}

int SourceSync::ObserveListed(std::span<const WatchEvent> objects, Instant now) {
  int drift = 0;
  for (const WatchEvent& event : objects) {
    const std::optional<Object> previous = Apply(event, now);
    const bool missed = !previous || !SameVersion(*previous, event.object);
    if (finds_drift_ && missed && event.object.content && event.object.revision <= seen_) ++drift;
  }
  return drift;
}

bool SourceSync::EndList(const Revision& revision, size_t limit, Instant now) {
  if (!listing_) return true;
  const Source& source = position_.source;
  const std::vector<QualifiedName> missing = listing_->TakeMissing(rows_, source, limit);
  for (const QualifiedName& qualified : missing) {
    const auto [ns, name] = SplitName(qualified);
    const Entry entry = ledger_.Get(KeyOf(source, ns, name));
    const Object* stored = entry.Stored(source);
    Apply({{source, ns, name, stored != nullptr ? stored->uid : "", revision, nullptr}, true}, now);
  }
  if (store_.error()) return true;
  if (!missing.empty()) return false;
  listing_.reset();
  // The list's revision is lower than these only if the server has been restored from a backup.
  position_.latest = std::min(position_.latest, revision);
  if (list_will_do_) awaited_ = {};
  MoveTo(revision);
  BecomeCurrent();
  return true;
}

void SourceSync::MarkAbsent() {
  state_ = SourceState::kAbsent;
  failing_since_.reset();
  awaited_ = {};
  rows_.Erase(position_.source);
}

void SourceSync::Await(const Revision& revision) {
  if (seen_ >= revision || state_ == SourceState::kSkipped) return;
  awaited_ = std::max(awaited_, revision);
  list_will_do_ = false;
}

bool SourceSync::Reached(const Revision& revision) const {
  return seen_ >= revision || state_ == SourceState::kSkipped;
}

Position SourceSync::ForSuccessor() const {
  Position handed = position_;
  handed.latest = std::max(handed.latest, awaited_);
  return handed;
}

}  // namespace fedquota::quota
