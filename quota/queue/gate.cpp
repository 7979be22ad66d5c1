// The queue's part in admission.

#include <fmt/format.h>

#include <algorithm>

#include "quota/admission/verdict.h"
#include "quota/queue/queue.h"

namespace fedquota::quota {
namespace {

// How long a template that has no binding keeps its place.
constexpr std::chrono::seconds kTimeToBind{30};

void Deny(Evaluation& evaluation, std::string message) {
  evaluation.outcome = Outcome::kDenied;
  evaluation.message = std::move(message);
  evaluation.wants_hold = evaluation.may_clear = false;
}

std::string TooMany(const std::string& ns, size_t most) {
  return fmt::format("exceeded quota: the queue of namespace {} is full, with {} waiting workloads", ns, most);
}

}  // namespace

bool Queue::OthersWait(const EntryKey& key) {
  if (state_ != State::kRunning) return !ledger_.queue_index().empty();
  if (const Lines::Namespace* own = lines_.Find(key.ns)) {
    const QueuedWorkload* queued = lines_.Find(key);
    if (own->waiting > own->arrivals.count(key.name) + (queued != nullptr && queued->pending() ? 1 : 0)) return true;
  }
  rivals_->Follow(ledger_.limits(), lines_);
  return LineOf(ledger_, key.ns) != nullptr && rivals_->AnyOf(ledger_.limits(), key.ns);
}

// All of its priority count as older, which they are for a new workload.
std::string Queue::PlaceInLine(const EntryKey& key, int64_t priority) const {
  const Node* line = LineOf(ledger_, key.ns);
  const Lines::Namespace* own = lines_.Find(key.ns);
  const QueuedWorkload* queued = lines_.Find(key);
  size_t place =
      (own != nullptr && own->arrivals.contains(key.name)) || (queued != nullptr && queued->pending()) ? 0 : 1;
  const std::set<std::string> alone = {key.ns};
  const std::set<std::string>& sharing = line != nullptr ? line->namespaces : alone;
  for (const std::string& ns : sharing.size() < lines_.waiting().size() ? sharing : lines_.waiting()) {
    if (!sharing.contains(ns) || !lines_.waiting().contains(ns)) continue;
    for (const auto& [value, count] : lines_.Find(ns)->by_priority) place += value >= priority ? count : 0;
  }
  return fmt::format("at place {} in the queue of {}", place,
                     line != nullptr ? line->terms.id.ToString() : "namespace " + key.ns);
}

bool Queue::Full(const EntryKey& key) const {
  const Lines::Namespace* own = lines_.Find(key.ns);
  return own != nullptr && own->waiting >= settings_.max_waiting && !own->arrivals.contains(key.name) &&
         !own->workloads.contains(key.name);
}

Evaluation Queue::Review(Write write, const Judge& judge, Instant now) {
  Evaluation evaluation = judge(std::move(write));
  if (evaluation.write.object.As<Workload>() != nullptr) return ReviewTemplate(std::move(evaluation), judge, now);
  if (evaluation.write.object.As<Binding>() != nullptr) ReviewBinding(evaluation, now);
  if (state_ != State::kResting && evaluation.message.empty()) refusals_.Note(evaluation, now);
  if (!refusals_.empty()) FollowFreedRoom();
  return evaluation;
}

Evaluation Queue::ReviewTemplate(Evaluation evaluation, const Judge& judge, Instant now) {
  const EntryKey& key = evaluation.key;
  const Workload& workload = *evaluation.write.object.As<Workload>();
  const bool denied = evaluation.outcome == Outcome::kDenied;
  if (!evaluation.grows || !(denied || Admits(evaluation.outcome)) || !Queues(ledger_, key.ns) ||
      !HasPods(workload.sets) || !RunsNothing(evaluation.entry))
    return evaluation;
  const std::vector<Shortfall> shortfalls = Denying(evaluation);
  if (denied && Hopeless(shortfalls))
    evaluation.message = VerdictOf(evaluation).message + "; it could never fit, so it is not queued";
  if (denied ? !WouldWait(evaluation) : HasRoom(evaluation.entry) || !OthersWait(key)) return evaluation;
  if (Full(key)) {
    Deny(evaluation, TooMany(key.ns, settings_.max_waiting));
    return evaluation;
  }
  const int64_t priority = PriorityOf(ledger_.catalog(), workload.sets);
  std::string warning = "queued " + PlaceInLine(key, priority);
  for (const Shortfall& shortfall : shortfalls) warning += "; " + Describe(shortfall);
  Write write = evaluation.write;
  write.waits = true;
  Evaluation waiting = judge(std::move(write));
  if (!Admits(waiting.outcome)) return waiting;
  waiting.warnings.push_back(std::move(warning));
  if (!waiting.write.dry_run && lines_.Find(key) == nullptr)
    lines_.Arrive(key, {Micros(now), priority, now + kTimeToBind});
  return waiting;
}

// The flag is no fence, since a tenant can clear it. This is: a first placement needs its turn as well as room.
void Queue::ReviewBinding(Evaluation& evaluation, Instant now) {
  const EntryKey& key = evaluation.key;
  const Write& write = evaluation.write;
  const Binding& binding = *write.object.As<Binding>();
  if (write.old && !write.old->As<Binding>()->Unplaced()) return;
  if (!(evaluation.outcome == Outcome::kDenied || Admits(evaluation.outcome)) || !HasPods(evaluation.entry, binding))
    return;
  QueuedWorkload* queued = lines_.Find(key);
  if (!(queued != nullptr ? Queues(ledger_, queued->ticket) : Queues(ledger_, key.ns))) return;
  if (!write.old && binding.Unplaced() && Full(key) && !HasRoom(evaluation.entry))
    return Deny(evaluation, TooMany(key.ns, settings_.max_waiting));
  if (binding.placed.empty() || !evaluation.grows || write.trial) return;

  if (Admits(evaluation.outcome)) {
    Charge held;
    for (const Charge& charge : Exposure(evaluation.entry)) held.Raise(AcrossClusters(charge));
    const bool more = std::ranges::any_of(evaluation.demand.wanted,
                                          [&](const Charge& charge) { return !held.Covers(AcrossClusters(charge)); });
    const bool waits = HasRoom(evaluation.entry)
                           ? more && queued != nullptr && round_.SavedAgainst(queued->ticket) != nullptr
                           : OthersWait(key);
    if (!waits) return;
    Deny(evaluation, "exceeded quota: other workloads wait for the same room, so this one has to wait its turn");
  }
  evaluation.may_clear = false;
  if (write.dry_run || !write.old || state_ == State::kResting) return;
  // The watch may not have shown the binding yet. Then the scheduler's next try will find it.
  if (queued == nullptr) Refresh(key, now);
  if (queued = lines_.Find(key); queued == nullptr) return;
  // The workload was released for this very placement, so nothing is learnt, and it might loop without a pause.
  if (HasRoom(evaluation.entry) && queued->ticket.tried == binding.placed)
    queued->next_release = now + std::chrono::seconds(1);
  queued->refused = binding.placed;
  queued->forgets_placement = false;
  if (queued->state == QueuedWorkload::State::kUnplaceable) lines_.Enter(*queued, QueuedWorkload::State::kOutside, now);
  changed_.Add(key);
}

std::optional<int64_t> Queue::Parks(const Object& binding, Instant now) const {
  const Binding& spec = *binding.As<Binding>();
  if (!spec.Unplaced() || spec.suspended == true || !Queues(ledger_, binding.ns)) return std::nullopt;
  const EntryKey key = KeyOf(binding);
  const Entry entry = ledger_.Get(key);
  if (HasRoom(entry) || !HasPods(entry, spec)) return std::nullopt;
  const Lines::Namespace* own = lines_.Find(key.ns);
  return own != nullptr && own->arrivals.contains(key.name) ? own->arrivals.at(key.name).micros : Micros(now);
}

std::optional<int64_t> Queue::PartialScale(Scaling scaling, const Judge& judge) const {
  const Entry entry = ledger_.Get(KeyOf(scaling.object));
  const auto shortfalls = [&](int64_t replicas) {
    scaling.to = replicas;
    std::optional<Write> write = WriteFor(scaling, entry);
    if (!write) return std::vector<Shortfall>();
    write->dry_run = true;
    write->trial = false;
    return Denying(judge(std::move(*write)));
  };
  const int64_t refused = scaling.to;
  if (refused <= scaling.from || (RunsNothing(entry) && Queues(ledger_, scaling.object.ns))) return std::nullopt;
  const std::vector<Shortfall> asked = shortfalls(refused);
  if (asked.empty() || !std::ranges::all_of(asked, [](const Shortfall& one) { return one.when_full.scales_partly; }))
    return std::nullopt;
  const int64_t fitting = MostThatFit(scaling.from, refused, [&](int64_t count) { return shortfalls(count).empty(); });
  return fitting > scaling.from ? std::optional(fitting) : std::nullopt;
}

}  // namespace fedquota::quota
