// The ledger's part in following the members' pods.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "quota/consumer/pod_sums.h"
#include "quota/cost/elastic.h"
#include "quota/ledger/ledger.h"

namespace fedquota::quota {

// A version with the same price, owner and phase writes nothing, so a stored pod's revision may be an earlier one.
std::optional<Object> Ledger::ObservePod(Object version, bool deleted, Instant now) {
  std::optional<Object> previous = StoredVersionOf(version);
  const bool exists = !deleted && version.content;
  const bool same = previous ? exists && previous->uid == version.uid && previous->SameContent(version) : !exists;
  if (!same) {
    tables_.PutPod(version, exists);
    IndexTerminating(previous, exists ? &version : nullptr);
    PostUse(previous, version, exists);
  }
  // A new pod whose owners are still being read is unpaid, but most likely not for long.
  const auto* pod = exists ? version.As<MemberPod>() : nullptr;
  const bool untraced = pod != nullptr && pod->AwaitsOwner();
  if (untraced && !previous) expected_room_.ExpectOwners(version, now);
  if (!untraced) expected_room_.ObserveOwners(version);
  const auto decided = [&](const Hold& hold) { return Decides(version, hold.object); };
  std::set<EntryKey> keys;
  if (previous) keys.insert(KeyOf(*previous));
  if (version.content) keys.insert(KeyOf(version));
  for (const EntryKey& key : keys) {
    if (same) {
      DropHolds(key, decided);
      continue;
    }
    const Entry before = Get(key);
    Entry after = before;
    std::erase_if(after.holds, decided);
    if (previous && KeyOf(*previous) == key) overdrawn_ |= !SubtractPod(after, *previous);
    if (exists && KeyOf(version) == key) AddPod(after, version);
    Recharge(key, before, std::move(after));
  }
  // A pod that was not traced in time is held as its own root.
  if (hold_space_.CountIn(version.ns) > 0) DropHolds(WorkloadKey(version.ns, OwnRoot(version)), decided);
  // The review of a pod may have come before its root was known to be direct.
  if (pod != nullptr && pod->direct) DropHolds(WorkloadKey(version.ns, pod->root), decided);
  if (!same) CreditPodAgain({version.ns, version.source.cluster, version.name});
  return previous;
}

// A pod stays with a direct workload that has gone, unless Karmada has taken that over.
void Ledger::FindEntryOfPod(Object& pod, const std::optional<Object>& stored) const {
  const auto* read = pod.As<MemberPod>();
  if (read == nullptr) return;
  const bool was_direct = stored && stored->uid == pod.uid && stored->As<MemberPod>()->direct &&
                          stored->As<MemberPod>()->root == read->root;
  const bool direct =
      (read->root != OwnRoot(pod) && !Get(DirectKey(pod.source.cluster, pod.ns, read->root)).Candidates().empty()) ||
      (was_direct && Get(WorkloadKey(pod.ns, read->root)).stored.empty());
  if (direct == read->direct) return;
  MemberPod placed = *read;
  placed.direct = direct;
  pod.content = std::make_shared<const Content>(std::move(placed));
}

// The watches have no order between them, so pods may come before their workload. Most are named after it.
void Ledger::MovePodsOf(const Object& workload, bool direct) {
  const std::string& cluster = workload.source.cluster;
  const ObjectName root{workload.source.group, workload.source.kind, workload.name};
  const EntryKey shipped = WorkloadKey(workload.ns, root);
  if (!direct && Get(shipped).stored.empty()) return;
  const auto own = [&](const Running& pods) { return pods.cluster == cluster && pods.root == root; };
  for (const std::string& beginning : {root.name + '-', std::string()}) {
    if (std::ranges::none_of(Get(direct ? shipped : KeyOf(workload)).running, own)) return;
    for (Object& pod : tables_.PodsNamed({workload.ns, cluster}, beginning)) {
      if (pod.As<MemberPod>()->root == root) ObservePod(std::move(pod), false, latest_);
    }
  }
}

// The count of the object itself is on no cluster, and is left out.
Charge Ledger::PaidPartOf(const Entry& direct) {
  if (direct.stored.empty()) return {};
  const Charge there = PartOn(direct.charge, direct.stored.front().source.cluster);
  return AtMost(there, ByResource(there).Beyond(ByResource(direct.unpaid)));
}

bool Ledger::PodModeIsChanging(const std::string& ns) const {
  return pod_modes_.Walks(ns) || limits_.PodModeOf(ns, true) != pod_modes_.Of(ns);
}

bool Ledger::ReviewsPods(const std::string& ns) const {
  return pod_modes_.Of(ns) >= PodMode::kReview || limits_.PodModeOf(ns, false) >= PodMode::kReview;
}

void Ledger::SetPodMode(const EntryKey& key) {
  const Entry before = Get(key);
  Entry after = before;
  after.pod_mode = pod_modes_.Of(key.ns);
  for (Object& object : after.stored) PriceByMode(object, after.pod_mode, guarded());
  for (Hold& hold : after.holds) PriceByMode(hold.object, after.pod_mode, guarded());
  // Lags have the prices of the other bound.
  const bool repriced = !std::ranges::equal(before.stored, after.stored, {}, &Object::content, &Object::content);
  if (after.pod_mode == before.pod_mode && !repriced && before.holds.empty()) return;
  if (repriced) after.transition.EndLags([](const std::string& /*cluster*/) { return true; });
  Recharge(key, before, std::move(after));
}

void Ledger::SetGuarded(const std::optional<Guarded>& guarded) {
  const bool reprices =
      guarded.has_value() != guarded_.has_value() || (guarded && guarded->members != guarded_->members);
  guarded_ = guarded;
  if (!reprices) return;
  for (const auto& [ns, mode] : pod_modes_.all()) {
    if (mode == PodMode::kEnforce) pod_modes_.WalkAgain(ns);
  }
}

// An entry that has only holds is in no row, and a claim is in no workload's, so the walk would not meet them.
void Ledger::BeginWalk(const std::string& ns) {
  std::vector<EntryKey> held;
  for (const auto& [key, exposure] : limits_.StateOf(ns).totals.exposures) {
    if (key.workload) held.push_back(key);
  }
  for (const EntryKey& key : held) SetPodMode(key);
  std::vector<Catalog::PodName> pods;
  const auto& claimed = catalog_.claims_of_pods();
  for (auto pod = claimed.lower_bound({ns, "", ""}); pod != claimed.end() && std::get<0>(pod->first) == ns; ++pod)
    pods.push_back(pod->first);
  for (const Catalog::PodName& pod : pods) CreditPodAgain(pod);
}

bool Ledger::FollowPodModes(bool has_members, size_t limit) {
  std::optional<PodModes::Walk>& walk = pod_modes_.walk();
  for (size_t seen = 0; !walk && !pod_modes_.UpToDate() && seen < limit; ++seen) {
    if (const std::string ns = pod_modes_.NextDirty(); ns != kEverything) {
      pod_modes_.Set(ns, has_members ? limits_.PodModeOf(ns, false) : PodMode::kOff);
      feed_->use.Publish(ns);
      if (walk) BeginWalk(ns);
      continue;
    }
    for (const auto& [ns, mode] : pod_modes_.all()) pod_modes_.MarkDirty(ns);
    if (limits_.StrongestOfBudgets() == PodMode::kOff) continue;
    for (const auto& [ns, state] : limits_.namespaces()) {
      if (!state.candidates.empty()) pod_modes_.MarkDirty(ns);
    }
  }
  if (!walk) return pod_modes_.UpToDate();
  const auto entries = tables_.NextEntries(walk->ns, walk->cursor, limit);
  for (const auto& [key, entry] : entries) SetPodMode(key);
  if (entries.size() < limit) pod_modes_.EndWalk();
  return pod_modes_.UpToDate();
}

std::optional<std::string> Ledger::BrokenSumOfPods() const {
  std::map<EntryKey, Entry> sums;
  PlaceSums::Map bound;
  for (const Object& pod : tables_.Pods()) {
    if (const Charge use = pod.As<MemberPod>()->Use(); !use.empty()) bound[{pod.ns, pod.source.cluster}].Add(use);
    if (!pod.As<MemberPod>()->cost.empty()) AddPod(sums[KeyOf(pod)], pod);
  }
  PlaceSums::Map unpaid;
  PlaceSums::Map resting;
  PlaceSums::Map direct;
  std::string cursor;
  for (const auto& [key, entry] : tables_.NextEntries(cursor, SIZE_MAX)) {
    const auto sum = sums.extract(key);
    if (entry.running != (sum ? sum.mapped().running : std::vector<Running>()) ||
        entry.unpaid != ConsumerOf(key).Unpaid(entry))
      return fmt::format("{}/{} is not the sum of its pods", key.ns, key.name);
    if (key.workload && pod_modes_.UpToDate() && entry.pod_mode != pod_modes_.Of(key.ns))
      return fmt::format("{}/{} does not count pods as its namespace does", key.ns, key.name);
    for (const auto& [bucket, amount] : entry.unpaid) unpaid[{key.ns, bucket.cluster}].Add(bucket, amount);
    for (const auto& [bucket, amount] : key.direct() ? PaidPartOf(entry) : Charge())
      direct[{key.ns, bucket.cluster}].Add(bucket, amount);
    for (const auto& [bucket, amount] : entry.resting) resting[{key.ns, bucket.cluster}].Add(bucket, amount);
  }
  if (!sums.empty()) return "a pod has no entry";
  if (!unpaid_.Equal(tables_, unpaid)) return "the unpaid pods are miscounted";
  if (!direct_.Equal(tables_, direct)) return "the direct workloads are miscounted";
  if (!bound_.Equal(tables_, bound) || !resting_.Equal(tables_, resting)) return "what is in use is miscounted";
  return std::nullopt;
}

}  // namespace fedquota::quota
