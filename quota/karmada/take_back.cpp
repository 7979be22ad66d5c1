#include "quota/karmada/take_back.h"

#include <algorithm>

#include "quota/cost/workload.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {

namespace {

// The member, an override or a pause decides how many pods such a Work has.
bool IgnoresCount(const Object& object) {
  const auto* work = object.As<Work>();
  return work != nullptr && !work->leaving && (work->pinned || (work->member_counts && work->divisible));
}

// Karmada divides a Job's completions by the replicas, and the members refuse any other share than they have.
bool Stoppable(const Pairing& pairing, bool count_is_ignored) {
  const auto [workload, binding] = pairing;
  if (workload == nullptr || !workload->priced || !HasReplicas(*workload) || count_is_ignored) return false;
  return binding == nullptr ||
         (binding->paused.empty() && !(binding->divided && binding->placed.size() > 1 && workload->most_running));
}

TakeBack WayOf(const Pairing& pairing, bool count_is_ignored) {
  const auto [workload, binding] = pairing;
  const std::vector<PodSet>& sets = workload != nullptr && workload->priced ? workload->sets : binding->sets;
  const bool priced = workload != nullptr && workload->priced;
  const auto of_pods = [&](const PodSet& set) { return set.scope.pod && (priced || set.replicas > 0); };
  if (std::ranges::none_of(sets, of_pods) && !(priced && workload->suspended)) return TakeBack::kImpossible;
  const Volumes volumes = workload != nullptr ? workload->volumes : Volumes::kNone;
  if (volumes == Volumes::kOwned) return TakeBack::kImpossible;
  // Kueue lets its annotation be added only when a workload is made.
  if (const Direct* direct = pairing.direct())
    return direct->lever == Lever::kKueue ? TakeBack::kImpossible : TakeBack::kStop;
  if (binding == nullptr) return TakeBack::kRemove;
  if (binding->preserves || !binding->required_on.empty()) return TakeBack::kImpossible;
  const bool has_claims = volumes == Volumes::kKept || binding->depends_on_claim;
  if ((has_claims || binding->has_dependencies) && Stoppable(pairing, count_is_ignored)) return TakeBack::kStop;
  // A StatefulSet's retention policy may delete its claims with it.
  const bool loses_claims = has_claims && (binding->has_dependencies || binding->bound.kind == "StatefulSet");
  return loses_claims ? TakeBack::kImpossible : TakeBack::kRemove;
}

Preemptibility Classify(const Pairing& pairing, bool count_is_ignored) {
  if (pairing.binding == nullptr && (pairing.workload == nullptr || !pairing.workload->priced))
    return Preemptibility::kNever;
  if (WayOf(pairing, count_is_ignored) == TakeBack::kImpossible) return Preemptibility::kNever;
  return pairing.workload != nullptr && pairing.workload->preemptible ? Preemptibility::kAlways
                                                                      : Preemptibility::kByBudget;
}

}  // namespace

TakeBack HowToTakeBack(const Entry& entry) {
  const Pairing pairing = StoredPairing(entry);
  return pairing.binding != nullptr ? WayOf(pairing, std::ranges::any_of(entry.stored, IgnoresCount))
                                    : TakeBack::kImpossible;
}

bool CanBeStopped(const Entry& entry, const Pairing& pairing) {
  return Stoppable(pairing, std::ranges::any_of(entry.stored, IgnoresCount));
}

Preemptibility StoredPreemptibility(const Entry& entry) {
  const Pairing pairing = StoredPairing(entry);
  if (pairing.binding == nullptr) return Preemptibility::kNever;
  return Classify(pairing, std::ranges::any_of(entry.stored, IgnoresCount));
}

Preemptibility PreemptibilityOf(const Workload& workload) { return Classify({&workload, nullptr}, false); }

Preemptibility LeastPreemptibility(const Entry& entry, const Object* write) {
  std::vector<const Object*> versions = entry.Candidates();
  if (write != nullptr) versions.push_back(write);
  const bool ignored = std::ranges::any_of(entry.stored, IgnoresCount) ||
                       std::ranges::any_of(entry.holds, IgnoresCount, &Hold::object) ||
                       (write != nullptr && IgnoresCount(*write));
  std::optional<Preemptibility> least;
  const auto add = [&](const Workload* workload, const Binding* binding) {
    least = std::max(least.value_or(Preemptibility::kAlways), Classify({workload, binding}, ignored));
  };
  for (const Object* version : versions) {
    const auto* binding = version->As<Binding>();
    bool paired = false;
    for (const Object* other : versions) {
      const auto* workload = other->As<Workload>();
      if (binding == nullptr || workload == nullptr || workload->self != binding->bound) continue;
      add(workload, binding);
      paired = true;
    }
    if (binding != nullptr && !paired) add(nullptr, binding);
    if (const auto* workload = version->As<Workload>(); workload != nullptr && workload->priced) add(workload, nullptr);
  }
  return least.value_or(Preemptibility::kNever);
}

// Anyone can write the annotation of a stopped binding, and only a count of replicas can be 0.
bool IsIdle(const Pairing& pairing) {
  const auto [workload, binding] = pairing;
  return binding != nullptr && (binding->Unplaced() || (binding->Stopped() && Sum(binding->evicted) == 0 &&
                                                        workload != nullptr && HasReplicas(*workload)));
}

bool WantsMore(const Pairing& pairing) {
  const auto [workload, binding] = pairing;
  if (workload == nullptr || binding == nullptr || !workload->priced || !HasReplicas(*workload) || workload->finished)
    return false;
  const int64_t replicas = workload->sets.front().replicas;
  const int64_t wanted = std::min(replicas, workload->most_running.value_or(replicas));
  if (binding->divided || binding->placed.empty()) return Sum(binding->placed) < wanted;
  return std::ranges::any_of(binding->placed, [&](const Target& target) { return target.replicas < wanted; });
}

bool ShowsStart(const Entry& entry) {
  const auto runs = [](const Running& pods) { return ByResource(pods.live)[kPods] > Quantity::Of(pods.pending); };
  const auto shows = [](const Object& object) {
    return object.As<Work>() != nullptr && object.As<Work>()->start == Start::kShown;
  };
  return std::ranges::any_of(entry.stored, shows) || std::ranges::any_of(entry.running, runs);
}

bool AwaitsStart(const Entry& entry) {
  const Binding* binding = StoredPairing(entry).binding;
  if (entry.has_run || binding == nullptr || binding->placed.empty()) return false;
  return std::ranges::all_of(binding->placed, [&](const Target& target) {
    const auto pending = [&](const Running& pods) {
      return pods.cluster == target.cluster && pods.root == binding->bound && pods.pending > 0;
    };
    const auto awaited = [&](const Object& object) {
      return object.As<Work>() != nullptr && object.As<Work>()->cluster == target.cluster &&
             object.As<Work>()->start == Start::kAwaited;
    };
    return std::ranges::any_of(entry.running, pending) || std::ranges::any_of(entry.stored, awaited);
  });
}

}  // namespace fedquota::quota
