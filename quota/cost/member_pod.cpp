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

std::optional<MemberPod> ReadAsOwnRoot(const Source& source, const Field& object) {
  Findings findings;
  Workload priced;
  FindKind(source.group, source.kind)->rule({object, object["status"], {}}, priced, findings);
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
  std::optional<MemberPod> read = ReadAsOwnRoot(source, pod);
  if (read) read->node = pod["spec"]["nodeName"].Text();
  return read;
}

std::optional<MemberPod> ReadMemberVolume(const Source& source, const Field& claim) {
  std::optional<MemberPod> read = ReadAsOwnRoot(source, claim);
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
