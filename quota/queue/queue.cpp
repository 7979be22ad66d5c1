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
  Roster& roster = ledger_.roster();
  roster.changed.clear();
  roster.freed.clear();
  roster.freed_resources.clear();
  roster.listening = false;
  if (std::exchange(state_, State::kResting) == State::kResting) return;
  lines_ = {};
  rivals_ = {};
  opening_.reset();
  round_.Clear();
  refusals_ = {};
  orders_.clear();
  timers_.clear();
  stirred_.clear();
}

bool Queue::Advance(const Judge& judge, Instant now, Duration epoch) {
  epoch_ = epoch;
  Roster& roster = ledger_.roster();
  if (state_ == State::kResting) {
    roster.changed = roster.entries;
    state_ = State::kLoading;
  }
  Listen(now);
  if (!timers_.empty() && timers_.begin()->first <= now)
    roster.changed.insert(timers_.extract(timers_.begin()).value().second);
  if (!roster.changed.empty()) {
    Refresh(roster.changed.extract(roster.changed.begin()).value(), now);
    return true;
  }
  state_ = State::kRunning;

  // Room that appears during a round belongs to those that the round has passed. But a round must end, however busy.
  if (round_.done() && !opening_) restarts_ = 0;
  if (!opening_ && (all_stirred_ || !stirred_.empty() || !roster.freed.empty()) && restarts_++ <= kMaxRestarts)
    BeginRound();
  if (opening_ && OpenSomeLines()) return true;
  if (!round_.done()) {
    Act(round_.Step(judge, Seconds(now) - std::chrono::ceil<seconds>(settings_.patience).count()), now);
    return !round_.done() || !roster.changed.empty() || refusals_.Due(now);
  }
  if (!refusals_.Due(now)) return false;
  const std::optional<Object> binding = refusals_.Step(ledger_, judge, now);
  // One that is in line is woken by its release.
  const Member* member = binding ? lines_.Find(KeyOf(*binding)) : nullptr;
  if (binding && settings_.wakes &&
      (member == nullptr || member->ticket.stage == Stage::kPlaced || !Queues(ledger_, member->ticket))) {
    orders_.push_back({Order::Kind::kWake, *binding, WakePatch(*binding)});
  }
  return true;
}

void Queue::Listen(Instant now) {
  Roster& roster = ledger_.roster();
  lines_.ExpireArrivals(now);
  rivals_.Follow(ledger_.budgets(), lines_);
  roster.listening = !lines_.waiting().empty() || !refusals_.empty() || !timers_.empty();
  all_stirred_ |= std::exchange(reshapings_, ledger_.budgets().reshapings()) != ledger_.budgets().reshapings();
  if (now < next_full_round_ || !round_.done() || opening_) return;
  next_full_round_ = now + kFullRoundInterval;
  all_stirred_ = true;
}

void Queue::BeginRound() {
  Opening& opening = opening_.emplace(Opening{std::exchange(all_stirred_, false), std::exchange(stirred_, {})});
  Roster& roster = ledger_.roster();
  if (opening.all) round_.ForgetLacks();
  if (!opening.all && opening.namespaces.empty()) opening.only = roster.freed_resources;
  opening.namespaces.merge(roster.freed);
  roster.freed.clear();
  roster.freed_resources.clear();
  for (auto ns = opening.namespaces.begin(); !opening.all && ns != opening.namespaces.end(); ++ns) {
    for (std::string& root : SharedTreesOf(ledger_.budgets(), *ns)) opening.roots.insert(std::move(root));
  }
}

bool Queue::OpenSomeLines() {
  Opening& opening = *opening_;
  const auto concerned = [&](const std::string& ns) {
    const auto stirred = [&](const std::string& root) { return opening.roots.contains(root); };
    return opening.all || opening.namespaces.contains(ns) ||
           (!opening.roots.empty() && std::ranges::any_of(SharedTreesOf(ledger_.budgets(), ns), stirred));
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
    const std::vector<const BudgetForest::Node*> nodes = ledger_.budgets().NodesOf(ns);
    const std::pair mode(Queues(ledger_, ns), std::ranges::any_of(nodes, [](const auto* node) {
                           return node->tree->reclaims && node->tree->Limits();
                         }));
    if (mode == std::pair(line.queues, line.reclaims)) continue;
    std::tie(line.queues, line.reclaims) = mode;
    for (const auto& [name, member] : line.members) ledger_.roster().changed.insert(member.ticket.rank.key);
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
  const Member* known = lines_.Find(key);
  std::optional<std::vector<Target>> tried = known != nullptr ? known->refused : std::nullopt;
  if (known != nullptr && known->relearn) tried.emplace();
  std::optional<Ticket> ticket = TicketOf(ledger_, key, ledger_.Get(key), tried);
  if (!ticket) {
    // Room may have been saved for it.
    if (known != nullptr && known->in_line) stirred_.insert(key.ns);
    return lines_.Erase(key);
  }
  const bool same = known != nullptr && known->ticket.binding.uid == ticket->binding.uid;
  const bool was_parked = same && known->ticket.spec().Parked();
  const bool was_in_line = same && known->in_line;
  if (const int64_t arrived = lines_.TakeArrival(key); ticket->rank.arrived == 0)
    ticket->rank.arrived = same ? std::max(arrived, known->ticket.rank.arrived) : arrived;
  ticket->rank.reclaims = same && now < known->reclaims_until;
  if (ticket->rank.reclaims) timers_.emplace(known->reclaims_until, key);
  const bool moved = !same || known->ticket.rank != ticket->rank || known->ticket.shape != ticket->shape;

  Member& member = lines_.Put(std::move(*ticket));
  const Ticket& own = member.ticket;
  // Its room has lapsed with no word from the scheduler.
  member.idle |= member.released_at && !member.refused;
  member.idle &= own.stage == Stage::kWaiting && !own.spec().Parked();

  if (own.stage != Stage::kReleased) member.released_at.reset();
  if (own.stage == Stage::kPlaced) member.refused.reset();
  lines_.SetInLine(member, own.stage == Stage::kWaiting && !member.idle && settings_.open && Queues(ledger_, own));
  if (member.in_line ? moved || !was_in_line : was_in_line && own.stage != Stage::kReleased) stirred_.insert(key.ns);
  if (member.in_line && own.spec().Parked() && !was_parked && !own.taken_back() && state_ == State::kRunning) {
    orders_.push_back({Order::Kind::kTell, own.binding, "", own.api_version,
                       "It waits for room, " + PlaceInLine(key, own.rank.priority)});
  }
  Mend(member, now);
}

// Makes the binding say what the queue has decided.
void Queue::Mend(Member& member, Instant now) {
  const Ticket& ticket = member.ticket;
  const Binding& binding = ticket.spec();
  if (ticket.stage == Stage::kPlaced && !binding.Parked()) {
    // Someone else cleared the flag. Our annotation must go, or it would claim the next suspension.
    if (binding.parking && binding.suspended != true)
      return Issue(member, Order::Kind::kUnpark, ReleasePatch(ticket.binding), "", now);
    if (!ticket.preemptible || now >= member.take_back_until) return;
    return Issue(
        member, Order::Kind::kTakeBack, TakeBackPatch(ticket.binding, Seconds(now)),
        fmt::format("Its borrowed room was taken back for {}, and it waits to run again", member.taken_back_for), now);
  }
  if (ticket.stage == Stage::kPlaced || !settings_.open || !Queues(ledger_, ticket)) {
    member.refused.reset();
    if (binding.Parked()) Issue(member, Order::Kind::kUnpark, ReleasePatch(ticket.binding), "", now);
    return;
  }
  if (ticket.stage == Stage::kReleased) return MendReleased(member, now);
  if (!member.refused || ticket.stage == Stage::kHeldBack) return;
  if (binding.Parked() && binding.parking->refused == *member.refused) return member.refused.reset();
  Issue(member, Order::Kind::kPark,
        ParkPatch(ticket.binding, ticket.rank.arrived > 0 ? ticket.rank.arrived : Micros(now), *member.refused), "",
        now);
}

void Queue::MendReleased(Member& member, Instant now) {
  const Ticket& ticket = member.ticket;
  const Binding& binding = ticket.spec();
  if (!member.released_at) {
    member.released_at = now;
    member.woken = !binding.Parked();  // it was promised its room at apply
  }
  if (now < member.next_release) {
    timers_.emplace(member.next_release, ticket.rank.key);
    return;
  }
  if (binding.Parked())
    return Issue(member, Order::Kind::kRelease, ReleasePatch(ticket.binding), "There is room for it now", now);
  const Instant end = *member.released_at + (binding.parking->unplaceable ? kTimeIfUnplaceable : kTimeToPlace);
  if (now < end && !member.woken)
    return Issue(member, Order::Kind::kRelease, WakePatch(ticket.binding), "There is room for it now", now);
  if (now < end) {
    timers_.emplace(end, ticket.rank.key);
    return;
  }
  // It stays unparked, so that the scheduler tries again when the clusters change.
  ledger_.DropHolds(ticket.rank.key, [](const Hold& hold) { return hold.landed; });
}

void Queue::Issue(Member& member, Order::Kind kind, std::string patch, std::string message, Instant now) {
  const Ticket& ticket = member.ticket;
  if (member.patching) return;
  if (member.patched == ticket.binding.revision && now < member.next_patch) {
    timers_.emplace(member.next_patch, ticket.rank.key);
    return;
  }
  member.patching = true;
  member.patched = ticket.binding.revision;
  orders_.push_back({kind, ticket.binding, std::move(patch), ticket.api_version, std::move(message),
                     std::max<int64_t>(Seconds(now) - ticket.since, 0)});
}

void Queue::Done(const Order& order, bool stored, Instant now) {
  const EntryKey key = KeyOf(order.binding);
  if (order.kind == Order::Kind::kWake) return stored ? void() : refusals_.Retry(key);
  Member* member = lines_.Find(key);
  if (member == nullptr || member->ticket.binding.uid != order.binding.uid) return;
  member->patching = false;
  member->next_patch = now + kTimeForWatch;
  if (stored && order.kind == Order::Kind::kRelease && member->released_at) {
    member->woken = true;
    member->released_at = now;
  }
  ledger_.roster().changed.insert(key);
}

void Queue::Act(Round::Finding finding, Instant now) {
  if (finding.kind == Round::Finding::kNothing) return;
  Member& member = *lines_.Find(finding.key);
  if (finding.kind == Round::Finding::kReclaims) return Reclaim(member, std::move(finding.shortfalls), now);
  if (finding.kind == Round::Finding::kHopeless) {
    // The scheduler may choose otherwise by now.
    if (!member.hopeless_since) member.hopeless_since = now;
    if (member.relearn || now - *member.hopeless_since < std::max<Duration>(settings_.patience, kLeastTimeHopeless))
      return;
    member.relearn = true;
    ledger_.roster().changed.insert(finding.key);
    return;
  }
  Hold hold{0, member.ticket.binding, AcrossClusters(member.ticket.need), true, now};
  hold.reserves = true;
  ledger_.AddHold(finding.key, ledger_.Get(finding.key), std::move(hold));
  member.refused.reset();
  member.hopeless_since.reset();
  member.released_at = now;
  member.woken = false;
  // If it needs nothing that it does not have, no room was held.
  if (!HasRoom(ledger_.Get(finding.key))) {
    lines_.SetInLine(member, false);
    member.idle = true;
    if (member.ticket.spec().Parked())
      Issue(member, Order::Kind::kUnpark, ReleasePatch(member.ticket.binding), "", now);
    ledger_.roster().changed.erase(finding.key);
  }
}

void Queue::Reclaim(Member& waiting, std::vector<Shortfall> shortfalls, Instant now) {
  const Ticket& ticket = waiting.ticket;
  // One that is not parked has not been refused, and one that never fitted is only to be tried again.
  if (!ticket.spec().Parked() || waiting.relearn) return;
  const auto leaves = [&](const Member& member) {
    return (member.ticket.stage == Stage::kLeaving && Seconds(now) - member.ticket.since < kTimeToLeave.count()) ||
           now < member.take_back_until;
  };
  const auto victims = ChooseVictims(ledger_, lines_, ticket, leaves);
  if (!victims) return;
  waiting.reclaims_until = now + kTimeToTakeBack;
  if (!ticket.rank.reclaims) ledger_.roster().changed.insert(ticket.rank.key);
  round_.Save(ticket.rank.key, std::move(shortfalls), true);
  for (const Ticket* victim : *victims) {
    Member& member = *lines_.Find(victim->rank.key);
    lines_.TakeBack(member, now + kTimeToTakeBack);
    member.taken_back_for = LineOf(ledger_, ticket.ns())->terms.quota;
    ledger_.roster().changed.insert(victim->rank.key);
  }
}

}  // namespace fedquota::quota
