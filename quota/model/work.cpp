#include "quota/model/work.h"

#include <algorithm>

#include "base/text.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {

Charge Work::Shipped() const {
  if (remaining == 0) return OnCluster(leftover, cluster);
  return OnCluster(each, cluster, std::min({replicas, most_running.value_or(replicas), remaining.value_or(replicas)}));
}

Charge Work::Reported() const {
  const bool earlier = HeldUp() && !earlier_each.empty();
  const int64_t count = earlier ? std::max(reported, earlier_replicas) : reported;
  return OnCluster(earlier ? earlier_each : each, cluster, std::min(count, remaining.value_or(count)));
}

Charge Work::Runs(bool unmanaged) const {
  return unmanaged || HeldUp() || member_counts ? AtLeast(Reported(), Shipped()) : Shipped();
}

std::string Work::PodVersion() const {
  std::string text = rollout.version;
  for (const auto& [bucket, amount] : Pod()) text += bucket.resource + amount.ToNanos();
  return Digest(text);
}

Charge Work::OldPods() const { return OnCluster(rollout.earlier.pod, cluster, rollout.OldPods(WantedPods())); }

Charge Work::WithOldPods() const {
  const int64_t old = std::min(rollout.OldPods(WantedPods()), WantedPods());
  if (old == 0 || rollout.update == Update::kRecreates) return {};
  Charge pods = OnCluster(rollout.earlier.pod, cluster, old);
  pods.Add(OnCluster(Pod(), cluster, WantedPods() - old));
  return pods;
}

Charge Work::Shown() const {
  const int64_t fresh = rollout.NewPods();
  Charge pods = OldPods();
  pods.Add(OnCluster(Pod(), cluster, std::min(fresh, remaining.value_or(fresh))));
  return AtLeast(std::move(pods), WithOldPods());
}

bool Work::ShowsMore() const {
  return (rollout.pods > WantedPods() || rollout.OldPods(WantedPods()) > 0) && !Runs().Covers(Shown());
}

void Work::Follow(const Work& before) {
  EarlierPods& earlier = rollout.earlier;
  const Rollout& was = before.rollout;
  // A store of format 1 may have a Work with no version, which says nothing of a change.
  if (was.version.empty() && !rollout.version.empty()) return;
  if (rollout.version == was.version && Pod() == before.Pod()) {
    // The annotation knows better only of versions that came and went while no watch ran.
    if (earlier.template_generation <= was.earlier.template_generation) earlier = was.earlier;
  } else {
    const bool startable = was.reverts || (was.update == Update::kStartsOld && !was.Finished());
    const bool outlast =
        !was.earlier.pod.empty() && (before.HeldUp() || startable || was.OldPods(before.WantedPods()) > 0);
    // A version that was made while dispatching was suspended has never reached the member.
    const bool dispatched = !before.paused || was.earlier.pod.empty() || was.earlier.shown;
    if (outlast) earlier.pod.Raise(was.earlier.pod);
    if (dispatched) earlier.pod.Raise(before.Pod());
    earlier.count = std::max(dispatched ? before.WantedPods() : 0, outlast ? was.earlier.count : 0);
    earlier.template_generation = rollout.template_generation;
    const bool by_override = rollout.template_generation == was.template_generation && rollout.version != was.version;
    earlier.member_generation = by_override ? was.member_generation : 0;
    earlier.shown = false;
  }
  if (earlier.pod.empty()) return;
  earlier.shown |= !HeldUp() && rollout.ShowsChange();
  if (earlier.shown) earlier.count = std::min(earlier.count, rollout.pods);
}

bool Override::Selects(const ObjectName& object) const {
  return selected.empty() || std::ranges::any_of(selected, [&](const ObjectName& one) {
           return one.group == object.group && one.kind == object.kind && (one.name.empty() || one.name == object.name);
         });
}

bool ChangesCost(std::string_view spec) {
  return spec.find("\"plaintext\"") != std::string::npos || spec.find("\"annotationsOverrider\"") != std::string::npos;
}

Override ReadOverride(const Field& policy) {
  constexpr size_t kMaxSelectors = 64;
  const std::vector<Field> selectors = policy["spec"]["resourceSelectors"].Items();
  Override read;
  if (const std::string spec = policy["spec"].Dump(); ChangesCost(spec)) read.version = Digest(spec);
  if (selectors.size() > kMaxSelectors) return read;
  for (const Field& one : selectors) {
    read.selected.push_back(
        {Shortened(GroupOf(one["apiVersion"].Text())), Shortened(one["kind"].Text()), Shortened(one["name"].Text())});
  }
  return read;
}

std::string ClusterOfWork(const Field& work) {
  const std::string ns = work["metadata"]["namespace"].Text();
  return ns.starts_with(kWorkNamespacePrefix) ? ns.substr(kWorkNamespacePrefix.size()) : "";
}

}  // namespace fedquota::quota
