#include "quota/karmada/runs.h"

#include <algorithm>

#include "quota/cost/kinds/kinds.h"
#include "quota/karmada/take_back.h"

namespace fedquota::quota {

namespace {

// A template merges the statuses of its copies, and an override can undo its suspension. So the Works have the last
// word.
bool SomeCopyRuns(const Entry& entry) {
  return !OfPods(entry.charge).empty() && std::ranges::any_of(entry.stored, [](const Object& object) {
    const auto* work = object.As<Work>();
    return work != nullptr && !work->leaving && work->remaining != 0 &&
           (!work->suspended || work->paused || work->unapplied);
  });
}

// The template and the binding have to be there, or the ledger may only be part of the way through its lists.
bool IsKnownToRest(const Entry& entry) {
  const Pairing pairing = StoredPairing(entry);
  if (pairing.workload == nullptr) return false;
  if (pairing.binding != nullptr && IsIdle(pairing)) return true;
  return (pairing.workload->finished || (pairing.binding != nullptr && pairing.workload->suspended)) &&
         !SomeCopyRuns(entry);
}

// A list can show a namesake in the place of an object whose delete was never seen.
bool HasNamesake(const Entry& before, const Entry& after) {
  return std::ranges::any_of(after.stored, [&](const Object& object) {
    const Object* earlier = before.StoredVersionOf(object);
    return earlier != nullptr && earlier->uid != object.uid;
  });
}

// When the present run began, by the objects' own times. That is 0 if none of them says.
int64_t BeginningOf(const Entry& entry) {
  const auto [workload, binding] = StoredPairing(entry);
  int64_t shipped = 0;
  for (const Object& object : entry.stored) {
    if (const auto* work = object.As<Work>(); work != nullptr && work->created > 0)
      shipped = shipped > 0 ? std::min(shipped, work->created) : work->created;
  }
  return std::max({shipped, workload != nullptr ? workload->started : 0,
                   binding != nullptr && binding->parking ? binding->parking->returned : 0});
}

}  // namespace

void ClassifyRun(const Entry& before, Entry& after, int64_t seconds) {
  const Pairing pairing = StoredPairing(after);
  const Workload* workload = pairing.workload;
  after.resting = workload != nullptr && workload->between_runs ? OfPods(after.charge) : Charge();
  if (workload == nullptr || !workload->run_time.MayBeLimited() || IsKnownToRest(after)) {
    after.placed_at = 0;
    after.saw_placing = false;
  } else if (after.placed_at == 0 || HasNamesake(before, after)) {
    after.placed_at = std::max<int64_t>(seconds, 1);
    after.saw_placing = IsKnownToRest(before) && !HasNamesake(before, after);
  }
}

// The objects may still show the times of an earlier run, so they count only for a run whose placing was not seen.
std::optional<TimedRun> RunOf(const Entry& entry, const Object* write) {
  std::optional<TimedRun> run;
  bool limited = false;
  const auto add = [&](const Object* object) {
    const auto* workload = object != nullptr ? object->As<Workload>() : nullptr;
    if (workload == nullptr) return;
    limited |= workload->run_time.MayBeLimited();
    if (!run) run = {workload->run_time, entry.placed_at};
    run->time.Lengthen(workload->run_time);
  };
  std::ranges::for_each(entry.Candidates(), add);
  add(write);
  if (!limited) return std::nullopt;
  if (const int64_t began = entry.saw_placing ? 0 : BeginningOf(entry); began > 0)
    run->started = std::min(run->started, began);
  return run;
}

std::vector<std::string> DeadlineFieldOf(const Workload& workload) {
  const Kind* kind = FindKind(workload.self.group, workload.self.kind);
  if (kind != nullptr && kind->Has(kHasRunPolicy)) return {"runPolicy", "activeDeadlineSeconds"};
  if (kind != nullptr && kind->Has(kHasDeadline)) return {"activeDeadlineSeconds"};
  return {};
}

bool CanBeEnded(const Entry& entry) {
  const Workload* workload = StoredPairing(entry).workload;
  return workload != nullptr && (!DeadlineFieldOf(*workload).empty() || HowToTakeBack(entry) != TakeBack::kImpossible);
}

std::optional<PastRun> LastRunOf(const Entry& entry) {
  const auto [workload, binding] = StoredPairing(entry);
  PastRun run{"",
              OfPods(entry.charge).Beyond(entry.resting),
              {std::max(BeginningOf(entry), binding != nullptr ? binding->created : 0), 0}};
  if (workload != nullptr && workload->finished && workload->ended > 0 && run.use.empty()) {
    Workload running = *workload;
    running.finished = false;
    running.remaining.reset();
    run.use = OfPods(Placement(&running, binding).Placed());
    run.time.to = workload->ended;
  }
  return run.use.empty() ? std::nullopt : std::optional(std::move(run));
}

}  // namespace fedquota::quota
