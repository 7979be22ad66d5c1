#include "quota/karmada/workloads.h"

#include <algorithm>

#include "quota/karmada/pairings.h"
#include "quota/karmada/take_back.h"
#include "quota/karmada/works.h"

namespace fedquota::quota {

namespace {

bool IsWrittenOff(const Object& object) { return object.As<Work>() != nullptr && !object.As<Work>()->Counts(); }

// Prices an entry without the Works that do not count, and without their pods on lost clusters. The claims of those
// pods stay.
template <typename Price>
auto WithoutWriteOffs(const Entry& entry, Price price) {
  if (std::ranges::none_of(entry.stored, IsWrittenOff)) return price(entry);
  Entry counted = entry;
  for (const Object& object : entry.stored) {
    if (!IsWrittenOff(object)) continue;
    const Work& work = *object.As<Work>();
    for (Running& pods : counted.running) {
      if (!work.lost || pods.cluster != work.cluster || pods.root != work.object) continue;
      pods = {pods.cluster, pods.root, {}, {}, work.object.kind == "PersistentVolumeClaim" ? Charge() : pods.volumes};
    }
    counted.transition.EndLags([&](const std::string& cluster) { return cluster == work.cluster; });
  }
  std::erase_if(counted.stored, IsWrittenOff);
  std::erase_if(counted.running, std::mem_fn(&Running::empty));
  return price(counted);
}

}  // namespace

bool ConcernsQueue(const Entry& entry) {
  const auto [workload, binding] = StoredPairing(entry);
  return binding != nullptr &&
         (binding->parking || (workload != nullptr && (workload->preemptible || workload->suspended)) ||
          AwaitsStart(entry));
}

Demand CountedPodDemand(const Entry& entry, const Object& pod) {
  return WithoutWriteOffs(entry, [&](const Entry& counted) { return PodDemand(counted, pod); });
}

Charge KarmadaConsumer::Confirmed(const Entry& entry) const { return WithoutWriteOffs(entry, ConfirmedCharge); }
Outcomes KarmadaConsumer::Exposed(const Entry& entry) const { return WithoutWriteOffs(entry, Exposure); }
Charge KarmadaConsumer::Unpaid(const Entry& entry) const { return WithoutWriteOffs(entry, UnpaidOf); }

Preemptibility WorkloadConsumer::PreemptibilityOf(const Entry& entry, const Object* write) const {
  return LeastPreemptibility(entry, write);
}

void WorkloadConsumer::Classify(const Entry& before, Entry& after, int64_t seconds) const {
  ClassifyRun(before, after, seconds);
  after.preemptibility = StoredPreemptibility(after);
  after.has_run = ShowsStart(after) || (after.has_run && !IsIdle(StoredPairing(before)));
}

// Karmada does not call the webhook for a Work whose override it cannot apply. So where an OverridePolicy selects the
// workload, a Work grows into another's room only once that one has shrunk.
std::set<std::string> KarmadaConsumer::StuckBeside(const Entry& entry, const Object& write) const {
  if (write.As<Binding>() != nullptr) return stuck_.Of(KeyOf(write), true);
  const auto* work = write.As<Work>();
  if (work == nullptr) return {};
  std::set<std::string> stuck = stuck_.Of(KeyOf(write), false);
  const auto policies = overrides_.find(work->ns);
  const auto selects = [&](const auto& policy) { return policy.second.Selects(work->object); };
  if (policies != overrides_.end() && std::ranges::any_of(policies->second, selects)) {
    for (const Object& object : entry.stored) {
      if (const auto* other = object.As<Work>()) stuck.insert(other->cluster);
    }
  }
  stuck.erase(work->cluster);
  return stuck;
}

Demand KarmadaConsumer::Demanded(const Entry& entry, const Object* before, const Object& after) const {
  return WithoutWriteOffs(
      entry, [&](const Entry& counted) { return WorkloadDemand(counted, before, after, StuckBeside(counted, after)); });
}

// A member's refusal comes in the event after the change of the manifest. Any other shows that it has taken it.
void KarmadaConsumer::Complete(Object& object, const Entry& entry) const {
  const Object* stored = object.As<Work>() != nullptr ? entry.StoredVersionOf(object) : nullptr;
  if (stored == nullptr || stored->uid != object.uid) return;
  const Work& before = *stored->As<Work>();
  Work work = *object.As<Work>();
  const bool changed = work.replicas != before.replicas || work.each != before.each || work.paused;
  if (changed && !before.HeldUp()) {
    work.earlier_replicas = std::min(before.replicas, before.most_running.value_or(before.replicas));
    work.earlier_each = before.each;
  } else if (work.HeldUp() || stored->revision == object.revision) {
    work.earlier_replicas = before.earlier_replicas;
    work.earlier_each = before.earlier_each;
  }
  work.Follow(before);
  if (work != *object.As<Work>()) object.content = std::make_shared<const Content>(std::move(work));
}

void KarmadaConsumer::FollowChange(const Entry& before, Entry& after) const { FollowTransition(before, after); }

// Room comes back only with the Works, and no review announces their deletion.
const Object* KarmadaConsumer::Leaving(const Entry& before, const Entry& after) const {
  const bool unbound = before.StoredContent<Binding>() != nullptr && after.StoredContent<Binding>() == nullptr;
  const auto going = std::ranges::find_if(after.stored, [&](const Object& object) {
    const auto* work = object.As<Work>();
    return work != nullptr && work->Counts() &&
           (unbound || work->leaving || after.transition.lags.contains(work->cluster));
  });
  return going != after.stored.end() ? &*going : nullptr;
}

void KarmadaConsumer::Observe(const Object& object, const Entry& entry) {
  if (object.source.role() != Role::kOverride) return;
  stuck_.Forget(object.ns);
  overrides_[object.ns].erase(object.name);
  if (const auto* policy = entry.StoredContent<Override>()) overrides_[object.ns][object.name] = *policy;
  if (overrides_[object.ns].empty()) overrides_.erase(object.ns);
}

void KarmadaConsumer::NoteAdmitted(const Object& write) {
  if (const auto* work = write.As<Work>()) stuck_.Admit(KeyOf(write), *work);
}

bool KarmadaConsumer::NoteRefused(const Object& write, bool for_room, Entry& entry, Instant now) {
  if (const auto* work = write.As<Work>()) {
    stuck_.Refuse(KeyOf(write), *work, now);
    return entry.transition.EndLags([&](const std::string& cluster) { return cluster == work->cluster; });
  }
  // Two templates whose bindings both need more than they were promised would block each other.
  const auto promised = [](const Hold& hold) {
    return hold.landed() && (hold.until == Until::kPlaced || hold.object.As<Workload>() != nullptr);
  };
  return for_room && write.As<Binding>() != nullptr && std::erase_if(entry.holds, promised) > 0;
}

// A copy that is being evicted is waited for as long as that takes.
void KarmadaConsumer::NoteOverdue(const EntryKey& key, Entry& entry, Instant now) {
  const Plan plan = StoredPairing(entry).With({}).StoredPlan();
  for (const auto& [cluster, basis] : entry.transition.lags) stuck_.NoteOverdue(key, cluster, now);
  entry.transition.EndLags([&](const std::string& cluster) { return !plan.evicted.contains(cluster); });
}

}  // namespace fedquota::quota
