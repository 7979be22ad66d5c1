#include "quota/replication/replication.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/consumer/pod_sums.h"

namespace fedquota::quota {
namespace {

constexpr std::chrono::milliseconds kRetryInterval{250};
constexpr std::chrono::seconds kRereadInterval{1};
// A watch that has not reached the predecessor's position by then is stuck, or the server was restored.
constexpr std::chrono::seconds kCatchUpPatience{1};
constexpr std::chrono::seconds kPodsPatience{3};
constexpr size_t kHoldsPerStep = 8;

// In place of one that cannot be read: no watch reaches these positions, so whoever inherits it lists everything.
Handover StandIn(const Sources& sources) {
  Handover handover;
  for (const auto& [id, source] : sources.all()) {
    if (source.state() == SourceState::kAbsent) continue;
    handover.positions.emplace_back(source.position()).latest = kUnreachable;
  }
  return handover;
}

}  // namespace

Replication::Replication(Candidate self, Duration write_window, Ledger& ledger, Sources& sources)
    : self_(std::move(self)),
      write_window_(write_window),
      ledger_(ledger),
      sources_(sources),
      election_(self_),
      carried_(ledger, sources, write_window),
      publisher_(ledger, sources, carried_) {}

bool Replication::Advance(Instant now) {
  publisher_.FollowHolds();
  for (const std::string& ns : carried_.Advance(now)) {
    notices_.push_back({false, "released the room that was held for the last leader's unpublished writes in " + ns});
  }
  if (list_laggards_at_ && now >= *list_laggards_at_) {
    list_laggards_at_.reset();
    sources_.ListThoseThatLag();
  }
  if (OwnsHandover() || !last_owned_) last_owned_ = now;
  if (state_ == ReplicaState::kInheriting && (DropSomeOwnHolds() || InheritSome())) return true;
  if (state_ == ReplicaState::kInheriting) Lead(now);
  if (state_ == ReplicaState::kLeading && !(CanLead(now) && InTerm(now))) Resign(now);
  if (OwnsHandover()) return pending_ == Pending::kNothing && !in_conflict_ && publisher_.Gather(now);
  AdvanceTakeover(now);
  return false;
}

void Replication::AdvanceTakeover(Instant now) {
  if (state_ != ReplicaState::kFollowing && !(CanLead(now) && InTerm(now))) {
    releasing_ = InTerm(now);
    Follow();
  }
  releasing_ &= election_.Mine();
  if (state_ != ReplicaState::kFollowing || releasing_ || !CanLead(now) || !election_.Holds(now)) return;
  state_ = ReplicaState::kReading;
  term_ = election_.term();
  handover_failing_since_.reset();
  next_call_ = now;
}

void Replication::Follow() {
  state_ = ReplicaState::kFollowing;
  in_conflict_ = false;
  unreadable_since_.reset();
  if (pending_ != Pending::kNothing) pending_ = Pending::kStale;
}

std::optional<LeaseCall> Replication::NextLeaseCall(Instant now) {
  using Wish = Election::Wish;
  if (releasing_) return election_.Next(Wish::kRelease, now);
  return election_.Next(CanLead(now) || (OwnsHandover() && InTerm(now)) ? Wish::kHold : Wish::kWatch, now);
}

void Replication::AnswerLease(const Reply<Lease>& reply, Instant now) {
  election_.Answer(reply, now);
  // A release that fails is not tried again: the Lease lapses.
  releasing_ &= reply.has_value() || reply.error() == CallError::kConflict;
}

std::optional<HandoverCall> Replication::NextHandoverCall(Instant now) {
  if (pending_ != Pending::kNothing || now < next_call_) return std::nullopt;
  std::optional<Handover> write;
  if (state_ == ReplicaState::kClaiming) {
    write = predecessors_;
  } else if (OwnsHandover() && !in_conflict_) {
    write = publisher_.Take();
    if (!write) return std::nullopt;
  } else if (state_ == ReplicaState::kFollowing || state_ == ReplicaState::kInheriting) {
    return std::nullopt;
  }
  pending_ = write ? Pending::kWrite : Pending::kRead;
  return HandoverCall{std::move(write), version_};
}

void Replication::AnswerHandover(Reply<StoredHandover> reply, Instant now) {
  // If this process was paused after taking the Lease, what it has read may be a live leader's.
  if (!OwnsHandover() && state_ != ReplicaState::kInheriting) AdvanceTakeover(now);
  const Pending pending = std::exchange(pending_, Pending::kNothing);
  if (pending == Pending::kStale) return;
  if (!reply && reply.error() != CallError::kConflict) NoteHandoverFailure(now);
  if (reply && (pending == Pending::kWrite || state_ == ReplicaState::kWaitingOut)) handover_failing_since_.reset();
  if (OwnsHandover()) return AnswerAsOwner(pending == Pending::kWrite, reply, now);
  if (!reply) {
    // A claim fails if the predecessor has stored anything since the read.
    if (state_ == ReplicaState::kClaiming) state_ = ReplicaState::kReading;
    if (reply.error() != CallError::kConflict) next_call_ = now + kRetryInterval;
    return;
  }
  version_ = reply->version;
  return pending == Pending::kRead ? Read(std::move(*reply), now) : Claimed(now);
}

void Replication::NoteHandoverFailure(Instant now) {
  if (!handover_failing_since_) handover_failing_since_ = now;
  if (now - *handover_failing_since_ >= self_.lease_duration) rests_until_ = now + self_.lease_duration;
}

void Replication::Read(StoredHandover stored, Instant now) {
  const bool others = stored.owner != self_.identity;
  must_inherit_ |= others;
  superseded_ |= others && !stored.owner.empty();
  if (others && !stored.owner.empty() && now < election_.unknown_holder_until()) {
    next_call_ = election_.unknown_holder_until();
    return;
  }
  if (stored.handover || !must_inherit_) {
    predecessors_ = stored.handover ? std::move(*stored.handover) : StandIn(sources_);
    state_ = ReplicaState::kClaiming;
    return;
  }
  if (!unreadable_since_) {
    unreadable_since_ = now;
    notices_.push_back({true, fmt::format("the handover cannot be read, because {}; growth is refused for {} s, until "
                                          "the writes that it may have named have landed or never can",
                                          stored.handover.error(), Milliseconds(write_window_) / 1000)});
  }
  const bool waited = now - *unreadable_since_ >= write_window_;
  state_ = waited ? ReplicaState::kClaiming : ReplicaState::kWaitingOut;
  if (waited) predecessors_ = StandIn(sources_);
  if (!waited) next_call_ = now + kRereadInterval;
}

void Replication::Claimed(Instant now) {
  unreadable_since_.reset();
  state_ = ReplicaState::kInheriting;
  inherited_at_ = now;
  if (std::exchange(superseded_, false)) next_drop_.emplace();
  sources_.AwaitListsOfUnwatchedLimits();
  if (!std::exchange(must_inherit_, false)) {
    predecessors_ = {};
    return;
  }
  notices_.push_back({false, fmt::format("this replica takes over {} holds and {} allowances",
                                         predecessors_.holds.size(), predecessors_.allowances.size())});
  sources_.Await(predecessors_.positions);
  list_laggards_at_ = now + kCatchUpPatience;
  HoldMissedArrivals();
  carried_.Replace(predecessors_.allowances, now);
  std::reverse(predecessors_.holds.begin(), predecessors_.holds.end());
}

// A missed pod is held as its own root, since the paid pods beside it may have been missed too.
void Replication::HoldMissedArrivals() {
  for (Object& object : predecessors_.arrivals) {
    const SourceSync* source = sources_.Find(object.source);
    if (source != nullptr && source->Reached(object.revision)) continue;
    if (const auto* stored = object.As<MemberPod>()) {
      MemberPod pod = *stored;
      pod.root = OwnRoot(object);
      object.content = std::make_shared<const Content>(std::move(pod));
    }
    // Of a direct workload, the version that was missed may be a later one than the ledger has.
    const Entry entry = object.direct() != nullptr ? ledger_.Get(KeyOf(object)) : Entry();
    const bool known = !entry.stored.empty() && entry.stored.front().uid == object.uid;
    object.revision = known ? entry.stored.front().revision : Revision();
    // The object's write has landed, so a read can tell at once whether the object is still there.
    predecessors_.holds.emplace_back(Hold::OfWrite(std::move(object), {}, Until::kCharged, {}),
                                     Milliseconds(write_window_));
  }
}

// A term starts from the handover alone: a leader in between may have ended an old hold and given its room away. Only
// the paid pods that this replica has admitted as a follower are in no handover.
bool Replication::DropSomeOwnHolds() {
  const auto stale = [&](const Hold& hold) {
    return hold.object.As<MemberPod>() == nullptr || hold.since <= last_owned_;
  };
  for (size_t seen = 0; next_drop_ && seen < kHoldsPerStep; ++seen) {
    const auto entry = ledger_.entries_with_holds().upper_bound(*next_drop_);
    next_drop_ = entry == ledger_.entries_with_holds().end() ? std::nullopt : std::optional(entry->first);
    if (next_drop_) ledger_.DropHolds(*next_drop_, stale);
  }
  return next_drop_.has_value();
}

bool Replication::InheritSome() {
  std::vector<std::pair<Hold, int64_t>>& holds = predecessors_.holds;
  for (size_t taken = 0; !holds.empty() && taken < kHoldsPerStep; ++taken, holds.pop_back()) {
    auto& [hold, age_ms] = holds.back();
    hold.since = inherited_at_ - std::chrono::milliseconds(age_ms);
    // If the watch has yet to show the write that left a promise, that write is still in flight as far as we know.
    const SourceSync* source = sources_.Find(hold.object.source);
    if (source != nullptr && source->Lags()) hold.Reopen();
    ledger_.Adopt(std::move(hold));
  }
  return !holds.empty();
}

void Replication::Lead(Instant now) {
  state_ = ReplicaState::kLeading;
  predecessors_ = {};
  next_call_ = now;
  publisher_.BeginTerm();
  notices_.push_back({false, "this replica leads"});
}

void Replication::Resign(Instant now) {
  std::string own_reason = now < rests_until_ ? "it cannot store the handover" : "it " + sources_.WhyNotReady();
  if (retiring_) own_reason = "it is shutting down";
  notices_.push_back({false, fmt::format("this replica stops leading, because {}",
                                         InTerm(now) ? own_reason : "its Lease has lapsed or was taken")});
  state_ = ReplicaState::kResigning;
  publisher_.EndTerm();
}

void Replication::AnswerAsOwner(bool wrote, const Reply<StoredHandover>& reply, Instant now) {
  const bool resigning = state_ == ReplicaState::kResigning;
  const bool last = publisher_.last();
  if (!reply) {
    const bool conflict = reply.error() == CallError::kConflict;
    in_conflict_ |= conflict;
    publisher_.NotStored(!conflict, now);
    if (!wrote) next_call_ = now + kRetryInterval;
    if (!resigning || conflict || (wrote && !last)) return;
    releasing_ = !CanLead(now) && InTerm(now);
    return Follow();
  }
  if (!wrote && reply->owner != self_.identity && !reply->version.empty()) {
    notices_.push_back({false, "this replica stops leading, because another has taken over"});
    publisher_.EndTerm();
    return Follow();
  }
  version_ = reply->version;
  in_conflict_ = false;
  if (wrote) publisher_.Stored();
  if (!last) return;
  releasing_ = InTerm(now);
  Follow();
}

Instant Replication::LeadsUntil() const {
  return state_ == ReplicaState::kLeading && election_.term() == term_ ? election_.valid_until() : Instant();
}

std::string Replication::WhyNotDeciding(const std::string& ns, Instant now) const {
  if (state_ == ReplicaState::kWaitingOut) return "cannot read what its last leader admitted, and is waiting that out";
  if (now >= LeadsUntil()) return "has no leader at the moment";
  // Pods on one member take the room of pods on another. But a member that is down must not stall the rest for long.
  const bool awaits_pods =
      now < inherited_at_ + kPodsPatience && ledger_.pod_modes().Of(ns) != PodMode::kOff && sources_.PodsLag();
  return awaits_pods || carried_.Behind(ns) ? "is catching up on what its last leader admitted in namespace " + ns : "";
}

std::optional<bool> Replication::Covers(uint64_t sequence) const {
  const std::optional<bool> covered = publisher_.Covers(sequence);
  return covered || OwnsHandover() ? covered : false;
}

}  // namespace fedquota::quota
