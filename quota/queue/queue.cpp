#include "quota/queue/queue.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/queue/patches.h"
#include "quota/queue/reclaim.h"

namespace fedquota::quota {
namespace {

using std::chrono::seconds;

// Patience runs out, and a cluster's slice gains room, with no event to say so.
constexpr seconds kFullRoundInterval{1};
// How long the scheduler has to place a released workload: if it has said before that it cannot, and otherwise.
constexpr seconds kTimeIfUnplaceable{2};
constexpr seconds kTimeToPlace{30};
constexpr seconds kTimeToTakeBack{10};
// A Work that stays for longer is stuck, and its room is no longer counted on.
constexpr seconds kTimeToLeave{300};
constexpr seconds kTimeForWatch{1};
constexpr seconds kLeastTimeHopeless{60};
constexpr int kMaxRestarts = 3;
constexpr size_t kLinesPerStep = 32;

}  // namespace

void Queue::Rest() {
  if (std::exchange(state_, State::kResting) == State::kResting) return;
  changed_ = {};
  shapes_ = {};
  freed_.reset();
  lines_ = {};
  rivals_.reset();
  opening_.reset();
  round_.Clear();
  refusals_ = {};
  orders_.clear();
  timers_.clear();
  dirty_.clear();
}

bool Queue::Advance(const Judge& judge, Instant now, Duration epoch) {
  epoch_ = epoch;
  if (state_ == State::kResting) {
    changed_ = ledger_.feed().queue.Follow();
    shapes_ = ledger_.feed().shapes.Follow();
    rivals_.emplace(ledger_.feed());
    for (const EntryKey& key : ledger_.queue_index()) changed_.Add(key);
    state_ = State::kLoading;
  }
  Listen(now);
  if (!timers_.empty() && timers_.begin()->first <= now) changed_.Add(timers_.extract(timers_.begin()).value().second);
  if (!changed_.empty()) {
    Refresh(changed_.Next(), now);
    return true;
  }
  state_ = State::kRunning;

  // Room that appears during a round belongs to those that the round has passed. But a round must end, however busy.
  if (round_.done() && !opening_) restarts_ = 0;
  if (!opening_ && (all_dirty_ || !dirty_.empty() || (freed_ && !freed_->empty())) && restarts_++ <= kMaxRestarts)
    BeginRound();
  if (opening_ && OpenSomeLines()) return true;
  if (!round_.done()) {
    Act(round_.Step(judge, Seconds(now) - std::chrono::ceil<seconds>(settings_.patience).count()), now);
    return !round_.done() || !changed_.empty() || refusals_.Due(now);
  }
  if (!refusals_.Due(now)) return false;
  const std::optional<Object> binding = refusals_.Step(ledger_, judge, now);
  // A binding that is in line is woken by its release.
  const QueuedWorkload* queued = binding ? lines_.Find(KeyOf(*binding)) : nullptr;
  if (binding && settings_.wakes &&
      (queued == nullptr || queued->ticket.stage == Stage::kPlaced || !Queues(ledger_, queued->ticket))) {
    orders_.push_back({Order::Kind::kWake, *binding, WakePatch(*binding)});
  }
  return true;
}

// Working out what a change frees takes time, so the queue follows that only while something could use the room.
void Queue::FollowFreedRoom() {
  if (lines_.waiting().empty() && refusals_.empty() && timers_.empty()) return freed_.reset();
  if (!freed_) freed_ = ledger_.feed().freed.Follow();
}

void Queue::Listen(Instant now) {
  lines_.ExpireArrivals(now);
  rivals_->Follow(ledger_.limits(), lines_);
  FollowFreedRoom();
  all_dirty_ |= !shapes_.Take().empty();
  if (now < next_full_round_ || !round_.done() || opening_) return;
  next_full_round_ = now + kFullRoundInterval;
  all_dirty_ = true;
}

void Queue::BeginRound() {
  Opening& opening = opening_.emplace(Opening{std::exchange(all_dirty_, false), std::exchange(dirty_, {})});
  if (opening.all) round_.ForgetLacks();
  if (!opening.all && opening.namespaces.empty()) opening.only.emplace();
  while (freed_ && !freed_->empty()) {
    const auto [ns, resource] = freed_->Next();
    opening.namespaces.insert(ns);
    if (opening.only) opening.only->insert(resource);
  }
  for (auto ns = opening.namespaces.begin(); !opening.all && ns != opening.namespaces.end(); ++ns) {
    for (std::string& root : SharedTreesOf(ledger_.limits(), *ns)) opening.roots.insert(std::move(root));
  }
}

bool Queue::OpenSomeLines() {
  Opening& opening = *opening_;
  const auto concerned = [&](const std::string& ns) {
    const auto dirty = [&](const std::string& root) { return opening.roots.contains(root); };
    return opening.all || opening.namespaces.contains(ns) ||
           (!opening.roots.empty() && std::ranges::any_of(SharedTreesOf(ledger_.limits(), ns), dirty));
  };
  std::vector<std::string> namespaces;
  auto next = lines_.namespaces().upper_bound(opening.last);
  for (size_t seen = 0; next != lines_.namespaces().end() && seen < kLinesPerStep; ++next, ++seen) {
    auto& [ns, line] = *next;
    opening.last = ns;
    if ((opening.only && !opening.namespaces.contains(ns) && !round_.MayUse(ns, *opening.only)) || !concerned(ns))
      continue;
    if (!line.heads.empty()) namespaces.push_back(ns);
    // A quota or a Budget may have switched its queue on or off.
    const std::pair mode(Queues(ledger_, ns), Preempts(ledger_, ns));
    if (mode == std::pair(line.queues, line.reclaims)) continue;
    std::tie(line.queues, line.reclaims) = mode;
    for (const auto& [name, queued] : line.workloads) changed_.Add(queued.ticket.rank.key);
  }
  round_.Begin(namespaces);
  if (next != lines_.namespaces().end()) return true;
  for (const std::string& ns : refusals_.Namespaces()) {
    if (concerned(ns)) refusals_.Look(ns);
  }
  opening_.reset();
  return false;
}

void Queue::Refresh(const EntryKey& key, Instant now) {
  const QueuedWorkload* known = lines_.Find(key);
  std::optional<std::vector<Target>> tried = known != nullptr ? known->refused : std::nullopt;
  if (known != nullptr && known->forgets_placement) tried.emplace();
  std::optional<Ticket> ticket = TicketOf(ledger_, key, ledger_.Get(key), tried);
  if (!ticket) {
    // Room may have been saved for it.
    if (known != nullptr && known->pending()) dirty_.insert(key.ns);
    return lines_.Erase(key);
  }
  const bool same = known != nullptr && known->ticket.binding.uid == ticket->binding.uid;
  const bool was_parked = same && known->ticket.spec().Parked();
  const bool was_in_line = same && known->pending();
  if (const int64_t arrived = lines_.TakeArrival(key); ticket->rank.arrived == 0)
    ticket->rank.arrived = same ? std::max(arrived, known->ticket.rank.arrived) : arrived;
  ticket->rank.reclaims = same && now < known->reclaims_until;
  if (ticket->rank.reclaims) timers_.emplace(known->reclaims_until, key);
  const bool moved = !same || known->ticket.rank != ticket->rank || known->ticket.shape != ticket->shape;

  const bool queues = settings_.open && Queues(ledger_, *ticket);
  QueuedWorkload& queued = lines_.Put(std::move(*ticket), queues, now);
  const Ticket& own = queued.ticket;
  if (own.stage == Stage::kPlaced) queued.refused.reset();
  if (queued.pending() ? moved || !was_in_line : was_in_line && own.stage != Stage::kReleased) dirty_.insert(key.ns);
  if (queued.pending() && own.spec().Parked() && !was_parked && !own.taken_back() && state_ == State::kRunning) {
    orders_.push_back({Order::Kind::kTell, own.binding, "", own.api_version,
                       "It waits for room, " + PlaceInLine(key, own.rank.priority)});
  }
  ReconcileBinding(queued, now);
}

// Makes the binding say what the queue has decided.
void Queue::ReconcileBinding(QueuedWorkload& queued, Instant now) {
  const Ticket& ticket = queued.ticket;
  const Binding& binding = ticket.spec();
  if (ticket.stage == Stage::kPlaced && !binding.Parked()) {
    // Someone else cleared the flag. Our annotation must go, or it would claim the next suspension.
    if (binding.parking && binding.suspended != true)
      return Issue(queued, Order::Kind::kUnpark, ReleasePatch(ticket.binding), "", now);
    if (!ticket.preemptible || !queued.LeavesFor(now)) return;
    return Issue(
        queued, Order::Kind::kTakeBack, TakeBackPatch(ticket.binding, Seconds(now)),
        fmt::format("Its borrowed room was taken back for {}, and it waits to run again", queued.preempted_for), now);
  }
  if (ticket.stage == Stage::kPlaced || !settings_.open || !Queues(ledger_, ticket)) {
    queued.refused.reset();
    if (binding.Parked()) Issue(queued, Order::Kind::kUnpark, ReleasePatch(ticket.binding), "", now);
    return;
  }
  if (ticket.stage == Stage::kReleased) return ReconcileReleased(queued, now);
  if (!queued.refused || ticket.stage == Stage::kHeldBack) return;
  if (binding.Parked() && binding.parking->refused == *queued.refused) return queued.refused.reset();
  Issue(queued, Order::Kind::kPark,
        ParkPatch(ticket.binding, ticket.rank.arrived > 0 ? ticket.rank.arrived : Micros(now), *queued.refused), "",
        now);
}

void Queue::ReconcileReleased(QueuedWorkload& queued, Instant now) {
  const Ticket& ticket = queued.ticket;
  const Binding& binding = ticket.spec();
  if (now < queued.next_release) {
    timers_.emplace(queued.next_release, ticket.rank.key);
    return;
  }
  if (binding.Parked())
    return Issue(queued, Order::Kind::kRelease, ReleasePatch(ticket.binding), "There is room for it now", now);
  const Instant end = queued.since + (binding.parking->unplaceable ? kTimeIfUnplaceable : kTimeToPlace);
  if (now < end && queued.state == QueuedWorkload::State::kReserved)
    return Issue(queued, Order::Kind::kRelease, WakePatch(ticket.binding), "There is room for it now", now);
  if (now < end) {
    timers_.emplace(end, ticket.rank.key);
    return;
  }
  // The binding stays unparked, so that the scheduler tries again when the clusters change.
  ledger_.DropHolds(ticket.rank.key, [](const Hold& hold) { return hold.landed(); });
}

void Queue::Issue(QueuedWorkload& queued, Order::Kind kind, std::string patch, std::string message, Instant now) {
  const Ticket& ticket = queued.ticket;
  if (queued.patching.in_flight) return;
  if (queued.patching.of == ticket.binding.revision && now < queued.patching.next) {
    timers_.emplace(queued.patching.next, ticket.rank.key);
    return;
  }
  queued.patching.in_flight = true;
  queued.patching.of = ticket.binding.revision;
  orders_.push_back({kind, ticket.binding, std::move(patch), ticket.api_version, std::move(message),
                     std::max<int64_t>(Seconds(now) - ticket.since, 0)});
}

void Queue::Done(const Order& order, bool stored, Instant now) {
  const EntryKey key = KeyOf(order.binding);
  if (order.kind == Order::Kind::kWake) return stored ? void() : refusals_.Retry(key);
  QueuedWorkload* queued = lines_.Find(key);
  if (queued == nullptr || queued->ticket.binding.uid != order.binding.uid) return;
  queued->patching.in_flight = false;
  queued->patching.next = now + kTimeForWatch;
  if (stored && order.kind == Order::Kind::kRelease && queued->has_room())
    lines_.Enter(*queued, QueuedWorkload::State::kReleased, now);
  changed_.Add(key);
}

void Queue::Act(Round::Finding finding, Instant now) {
  if (finding.kind == Round::Finding::kNothing) return;
  QueuedWorkload& queued = *lines_.Find(finding.key);
  if (finding.kind == Round::Finding::kReclaims) return Reclaim(queued, std::move(finding.shortfalls), now);
  if (finding.kind == Round::Finding::kHopeless) {
    // The scheduler may choose otherwise by now.
    if (!queued.hopeless_since) queued.hopeless_since = now;
    if (queued.forgets_placement ||
        now - *queued.hopeless_since < std::max<Duration>(settings_.patience, kLeastTimeHopeless))
      return;
    queued.forgets_placement = true;
    changed_.Add(finding.key);
    return;
  }
  Hold hold = Hold::Reservation(queued.ticket.binding, AcrossClusters(queued.ticket.need), now);
  ledger_.AddHold(finding.key, ledger_.Get(finding.key), std::move(hold));
  queued.refused.reset();
  queued.hopeless_since.reset();
  if (HasRoom(ledger_.Get(finding.key))) return lines_.Enter(queued, QueuedWorkload::State::kReserved, now);
  // The workload needs nothing that it does not have, so no room was held.
  lines_.Enter(queued, QueuedWorkload::State::kUnplaceable, now);
  if (queued.ticket.spec().Parked()) Issue(queued, Order::Kind::kUnpark, ReleasePatch(queued.ticket.binding), "", now);
  changed_.Erase(finding.key);
}

void Queue::Reclaim(QueuedWorkload& waiting, std::vector<Shortfall> shortfalls, Instant now) {
  const Ticket& ticket = waiting.ticket;
  // A workload that is not parked has not been refused, and a workload that never fitted is only to be tried again.
  if (!ticket.spec().Parked() || waiting.forgets_placement) return;
  const auto leaves = [&](const QueuedWorkload& queued) {
    return (queued.ticket.stage == Stage::kLeaving && Seconds(now) - queued.ticket.since < kTimeToLeave.count()) ||
           queued.LeavesFor(now);
  };
  const auto victims = ChooseVictims(ledger_, lines_, ticket, leaves);
  if (!victims) return;
  waiting.reclaims_until = now + kTimeToTakeBack;
  if (!ticket.rank.reclaims) changed_.Add(ticket.rank.key);
  round_.Save(ticket.rank.key, std::move(shortfalls), true);
  for (const Ticket* victim : *victims) {
    QueuedWorkload& queued = *lines_.Find(victim->rank.key);
    lines_.Enter(queued, QueuedWorkload::State::kPreempted, now);
    queued.preempted_until = now + kTimeToTakeBack;
    queued.preempted_for = LineOf(ledger_, ticket.ns())->terms.id.ToString();
    changed_.Add(victim->rank.key);
  }
}

}  // namespace fedquota::quota
