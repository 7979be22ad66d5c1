#include "quota/consumer/pod_sums.h"

#include <algorithm>
#include <functional>

namespace fedquota::quota {

namespace {

Charge& SumWith(std::vector<Running>& pods, const Object& pod) {
  Running& sums = SumsOf(pods, pod);
  if (pod.As<MemberPod>()->terminating) return sums.terminating;
  return pod.source.IsMemberVolumes() ? sums.volumes : sums.live;
}

}  // namespace

// The sums are kept in order, so that an entry does not depend on the order of events.
Running& SumsOf(std::vector<Running>& pods, const Running& wanted) {
  const auto order = [](const Running& one) {
    return std::tie(one.cluster, one.root.group, one.root.kind, one.root.name);
  };
  const auto place = std::ranges::find_if(pods, [&](const Running& one) { return order(one) >= order(wanted); });
  return place != pods.end() && order(*place) == order(wanted) ? *place : *pods.insert(place, wanted);
}

Running& SumsOf(std::vector<Running>& pods, const Object& pod) {
  return SumsOf(pods, Running{pod.source.cluster, pod.As<MemberPod>()->root});
}

void AddPod(Entry& entry, const Object& pod) {
  const MemberPod& read = *pod.As<MemberPod>();
  if (read.cost.empty()) return;
  if (read.Waits()) return void(++SumsOf(entry.running, pod).gated);
  SumWith(entry.running, pod).Add(read.cost);
  if (read.pending && !read.terminating) ++SumsOf(entry.running, pod).pending;
}

bool SubtractPod(Entry& entry, const Object& pod) {
  const MemberPod& read = *pod.As<MemberPod>();
  if (read.cost.empty()) return true;
  const bool covered =
      read.Waits() ? SumsOf(entry.running, pod).gated-- > 0 : SumWith(entry.running, pod).Subtract(read.cost);
  if (read.pending && !read.terminating && !read.Waits()) --SumsOf(entry.running, pod).pending;
  std::erase_if(entry.running, std::mem_fn(&Running::empty));
  return covered;
}

void KeepRoot(Object& pod, const std::optional<Object>& stored) {
  const auto* now = pod.As<MemberPod>();
  if (now == nullptr || now->traced || !stored || stored->uid != pod.uid) return;
  const MemberPod& before = *stored->As<MemberPod>();
  if (!before.traced || before.owner != now->owner) return;
  MemberPod kept = *now;
  kept.root = before.root;
  kept.traced = true;
  pod.content = std::make_shared<const Content>(std::move(kept));
}

Charge OnNode(const Charge& cost, const std::string& node) {
  Charge bound;
  for (const auto& [bucket, amount] : cost) {
    Bucket placed = bucket;
    if (bucket.scope.pod) placed.scope.nodes += node;
    bound.Add(placed, amount);
  }
  return bound;
}

}  // namespace fedquota::quota
