// The ledger's part in telling what pods use, and for how long.

#include <algorithm>

#include "base/calendar.h"
#include "quota/ledger/ledger.h"

namespace fedquota::quota {

namespace {

// Deleted pods are remembered for a gap that is still to be booked, as in an outage of the control plane.
constexpr std::chrono::days kMemoryOfPods{1};
constexpr size_t kMaxGonePods = 5000;

}  // namespace

bool Ledger::FollowsPods(const std::string& ns, const std::string& cluster) const {
  return followed_.contains(cluster) && pod_modes_.Of(ns) != PodMode::kOff;
}

void Ledger::SetFollowed(std::set<std::string> members) {
  if (members != followed_) feed_->use.Publish(kEverything);
  followed_ = std::move(members);
}

Charge Ledger::UseOf(const std::string& ns) const {
  Charge charged;
  for (const auto& [bucket, amount] : limits_.StateOf(ns).totals.confirmed) {
    if (bucket.scope.pod && FollowsPods(ns, bucket.cluster)) continue;
    Bucket plain = bucket;
    plain.scope.preemptibility = Preemptibility::kByBudget;
    charged.Add(plain, amount);
  }
  Charge use = charged.Beyond(resting_.Of(ns));
  for (const auto& [bucket, amount] : bound_.Of(ns)) {
    if (FollowsPods(ns, bucket.cluster)) use.Add(bucket, amount);
  }
  return use;
}

void Ledger::PostUse(const std::optional<Object>& before, const Object& version, bool exists) {
  const auto* last = version.As<MemberPod>();
  const Charge had = before ? before->As<MemberPod>()->Use() : Charge();
  const Charge has = exists ? last->Use() : Charge();
  if (had == has) return;
  overdrawn_ |= !bound_.Replace(tables_, version.ns, had, has);
  feed_->use.Publish(version.ns);
  if (!has.empty() || limits_.StateOf(version.ns).candidates.empty()) return;
  MemberPod pod = *before->As<MemberPod>();
  if (last != nullptr && version.uid == before->uid) pod.stopped_at = std::max(pod.stopped_at, last->stopped_at);

  while (!gone_.empty() && (gone_.size() >= kMaxGonePods || gone_.front().first < latest_ - kMemoryOfPods))
    gone_.pop_front();
  gone_.emplace_back(latest_, *before).second.content = std::make_shared<const Content>(std::move(pod));
}

bool Ledger::FindRuns(RunSearch& search, size_t limit) const {
  const auto add = [&](PastRun run, bool of_pod) {
    if (limits_.StateOf(run.ns).candidates.empty() || (run.time.to > 0 && run.time.to <= search.since)) return;
    Charge counted;
    for (const auto& [bucket, amount] : run.use)
      counted.Add(bucket, FollowsPods(run.ns, bucket.cluster) == of_pod ? amount : Quantity());
    if (!counted.empty()) search.found.push_back({std::move(run.ns), std::move(counted), run.time});
  };
  if (search.entry_cursor) {
    const auto entries = tables_.NextEntries(*search.entry_cursor, limit);
    for (const auto& [key, entry] : entries) {
      if (std::optional<PastRun> run = ConsumerOf(key).LastRunOf(entry))
        add({key.ns, std::move(run->use), run->time}, false);
    }
    if (entries.size() < limit) search.entry_cursor.reset();
    return false;
  }
  // A pod that is stored still runs, even if it has been told to stop.
  const std::vector<Object> pods = tables_.NextPods(search.pod_cursor, limit);
  for (const Object& pod : pods) add({pod.ns, pod.As<MemberPod>()->Use(), {pod.As<MemberPod>()->bound_at, 0}}, true);
  if (pods.size() == limit) return false;
  for (PastRun& run : RunsOfEndedPods(search)) add(std::move(run), true);
  return true;
}

std::vector<PastRun> Ledger::RunsOfEndedPods(RunSearch& search) const {
  // A pod that has gone since the gap ran to its end. It may have ended too late to be among those that were listed.
  for (const auto& [seen, pod] : gone_) {
    if (pod.As<MemberPod>()->stopped_at > 0 || seen > search.until) search.ended.push_back(pod);
  }
  std::vector<PastRun> runs;
  std::set<std::pair<std::string, std::string>> counted;
  for (const Object& pod : search.ended) {
    const MemberPod& ended = *pod.As<MemberPod>();
    const std::optional<Object> stored = ended.stopped_at > search.since ? tables_.GetPod(pod) : std::nullopt;
    const bool still_stored = stored && stored->uid == pod.uid && !stored->As<MemberPod>()->Use().empty();
    if (!still_stored && counted.emplace(pod.source.cluster, pod.uid).second)
      runs.push_back({pod.ns, ended.Use(), {ended.bound_at, ended.stopped_at}});
  }
  return runs;
}

std::optional<ActiveRun> Ledger::RunOf(const EntryKey& key, const Entry& entry) const {
  const std::optional<TimedRun> timed =
      entry.charge.empty() && entry.holds.empty() ? std::nullopt : ConsumerOf(key).RunOf(entry, nullptr);
  if (!timed) return std::nullopt;
  ActiveRun run{timed->time, timed->started, OfPods(entry.Posted())};
  if (!entry.holds.empty()) {
    for (const Charge& outcome : limits_.StateOf(key.ns).totals.exposures.at(key))
      run.charge = AtLeast(std::move(run.charge), OfPods(outcome));
  }
  return run.charge.empty() ? std::nullopt : std::optional(std::move(run));
}

void Ledger::IndexRun(const EntryKey& key, const Entry& entry) {
  std::optional<ActiveRun> run = RunOf(key, entry);
  if (run.has_value() != (limits_.StateOf(key.ns).runs.Find(key.name) != nullptr))
    tables_.PutMark(Tables::Mark::kRuns, key, run.has_value());
  limits_.SetRun(key, std::move(run));
}

}  // namespace fedquota::quota
