#include "quota/cost/member_pod.h"

#include "quota/cost/kinds/kinds.h"
#include "quota/cost/narrowing.h"
#include "quota/cost/workload.h"
#include "quota/model/claim.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

// A StatefulSet's name is part of its pods' host names.
constexpr size_t kLongestSetName = 63;
// A kubelet kills a pod at the end of its grace period, and needs a moment to say so.
constexpr int64_t kSecondsToReportEnd = 10;

std::optional<MemberPod> ReadAsOwnRoot(const Source& source, const Field& object, const Field& status) {
  Findings findings;
  Workload priced;
  FindKind(source.group, source.kind)->rule({object, status, {}}, priced, findings);
  if (priced.finished) return std::nullopt;
  NarrowSets(object["spec"].Or(object), priced.sets);
  const Field metadata = object["metadata"];
  MemberPod read{OnCluster(CostOf(priced.sets), source.cluster),
                 {source.group, source.kind, metadata["name"].Text()},
                 ReadOwnerReference(metadata)};
  read.traced = read.owner.uid.empty();
  read.terminating = static_cast<bool>(metadata["deletionTimestamp"]);
  read.unstated = std::move(priced.sets.front().unstated);
  return read;
}

// The deletion's timestamp is the end of the grace period. A pod whose kubelet has reported a start since then runs on.
int64_t OverdueAt(const Field& pod) {
  int64_t last = pod["metadata"]["deletionTimestamp"].Seconds();
  if (last == 0) return 0;
  for (const Field& container : pod["status"]["containerStatuses"].Items())
    last = std::max(last, container["state"]["running"]["startedAt"].Seconds());
  for (const Field& condition : pod["status"]["conditions"].Items()) {
    if (condition["type"].Text() == "Ready" && condition["status"].Text() == "True")
      last = std::max(last, condition["lastTransitionTime"].Seconds());
  }
  return last + kSecondsToReportEnd;
}

// A pod is Pending while its init containers run, and those may take hours.
bool IsPending(const Field& status) {
  const auto has_run = [](const Field& container) {
    return container["state"]["running"] || container["state"]["terminated"]["exitCode"].Text() == "0";
  };
  const bool initialises = std::ranges::any_of(status["initContainerStatuses"].Items(), [](const Field& container) {
    return static_cast<bool>(container["state"]["running"]);
  });
  return status["phase"].Text("Pending") == "Pending" && !initialises &&
         std::ranges::none_of(status["containerStatuses"].Items(), has_run);
}

// A pod that is created with its node has no such condition until its kubelet reports.
int64_t BoundAt(const Field& pod) {
  if (pod["spec"]["nodeName"].Text().empty()) return 0;
  int64_t bound = pod["metadata"]["creationTimestamp"].Seconds();
  for (const Field& condition : pod["status"]["conditions"].Items()) {
    if (condition["type"].Text() == "PodScheduled") bound = std::max(bound, condition["lastTransitionTime"].Seconds());
  }
  return std::max<int64_t>(bound, 1);
}

// A claim that is to outlive its workload has no owner. A JobSet labels it, and a StatefulSet names it
// TEMPLATE-SET-ORDINAL, where both names may have dashes of their own.
std::vector<OwnerReference> MakersOf(const Field& metadata) {
  if (const Field set = metadata["labels"]["jobset.sigs.k8s.io/jobset-name"])
    return {{"jobset.x-k8s.io/v1alpha2", "JobSet", BoundedName(set), ""}};
  const std::string name = metadata["name"].Text();
  const size_t last = name.find_last_not_of("0123456789");
  std::vector<OwnerReference> makers;
  if (last == std::string::npos || last + 1 == name.size() || name[last] != '-') return makers;
  for (size_t dash = name.find('-'); dash + 1 < last; dash = name.find('-', dash + 1)) {
    const std::string set = name.substr(dash + 1, last - dash - 1);
    if (set.size() > kLongestSetName) continue;
    for (const char* version : {"apps/v1", "apps.kruise.io/v1beta1"})
      makers.push_back({version, "StatefulSet", set, ""});
  }
  return makers;
}

}  // namespace

std::optional<MemberPod> ReadMemberPod(const Source& source, const Field& pod) {
  std::optional<MemberPod> read = ReadAsOwnRoot(source, pod, pod["status"]);
  if (!read) return read;
  read->node = pod["spec"]["nodeName"].Text();
  read->pending = IsPending(pod["status"]);
  read->gated = std::ranges::any_of(pod["spec"]["schedulingGates"].Items(),
                                    [](const Field& gate) { return gate["name"].Text() == kGate; });
  read->overdue_at = OverdueAt(pod);
  read->bound_at = BoundAt(pod);
  if (const Field metadata = pod["metadata"]; read->terminating)
    read->stopped_at =
        metadata["deletionTimestamp"].Seconds() - metadata["deletionGracePeriodSeconds"].Count().value_or(0);
  return read;
}

std::optional<MemberPod> ReadEndedPod(const Source& source, const Field& pod) {
  std::optional<MemberPod> read = ReadAsOwnRoot(source, pod, pod.Absent());
  if (!read) return read;
  read->traced = true;
  read->node = pod["spec"]["nodeName"].Text();
  read->bound_at = BoundAt(pod);
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Field& container : pod["status"][list].Items())
      read->stopped_at = std::max(read->stopped_at, container["state"]["terminated"]["finishedAt"].Seconds());
  }
  // A pod that is evicted or has lost its node may have only conditions.
  if (read->stopped_at == 0) {
    for (const Field& condition : pod["status"]["conditions"].Items())
      read->stopped_at = std::max(read->stopped_at, condition["lastTransitionTime"].Seconds());
  }
  return read->bound_at > 0 && read->stopped_at > read->bound_at ? read : std::nullopt;
}

std::optional<MemberPod> ReadMemberVolume(const Source& source, const Field& claim) {
  std::optional<MemberPod> read = ReadAsOwnRoot(source, claim, claim["status"]);
  if (!read) return read;
  const bool propagated = read->traced && claim["metadata"]["labels"][kKarmadaManagedLabel];
  // Only Karmada moves a claim. Any other counts in full until it has gone.
  read->terminating &= propagated;
  if (read->traced && !propagated) read->makers = MakersOf(claim["metadata"]);
  if (read->makers.empty()) return read;
  const OwnerReference& likeliest = read->makers.front();
  read->root = {GroupOf(likeliest.api_version), likeliest.kind, likeliest.name};
  read->traced = false;
  return read;
}

}  // namespace fedquota::quota
