#include "tests/simulation/members.h"

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/pods.h"

namespace fedquota::test {
namespace {

constexpr int kPaidOnEach = 2;

Json Web() { return InNamespace(Deployment("web", kPaidOnEach), MemberModel::kNamespace); }

}  // namespace

MemberModel::MemberModel(Network& network) : api_(network.api), chance_(network.timeline) {
  api_.Put(TeamNamespace(kNamespace, "none"));
  api_.Put(InNamespace(WithPods(Quota({{"cpu", std::to_string(kLimit)}})), kNamespace));
  api_.Put(Web());
  api_.Put(InNamespace(BindingOf(Web(), {{"m1", kPaidOnEach}, {"m2", kPaidOnEach}}, "Duplicated"), kNamespace));
  for (const char* cluster : {"m1", "m2"}) api_.TableOf(ModelApi::On(cluster, Pod("p", PodSpec("1"))));
}

Json MemberModel::RandomPod() {
  const std::string cluster = chance_.OneIn(2) ? "m1" : "m2";
  const int number = chance_.Below(8);
  const Json pod = ModelApi::On(
      cluster, InNamespace(Pod("p" + std::to_string(number), PodSpec(number % 2 == 0 ? "1" : "2")), kNamespace));
  return number < 4 ? OwnedBy(pod, api_.CopyOn(cluster, Web())) : pod;
}

void MemberModel::NoteUnchecked(const Json& pod) { unchecked_.insert(pod["metadata"]["uid"]); }

int MemberModel::Cpu(bool all) const {
  Clusters web;
  int strays = 0;
  for (const Json& pod : api_.All("Pod")) {
    const Json& metadata = pod["metadata"];
    if (!all && unchecked_.contains(metadata["uid"])) continue;
    (metadata.contains("ownerReferences") ? web[metadata["clusterName"]] : strays) +=
        std::stoi(TextAt(pod["spec"]["containers"][0], {"resources", "requests", "cpu"}));
  }
  return strays + std::max(web["m1"], kPaidOnEach) + std::max(web["m2"], kPaidOnEach);
}

}  // namespace fedquota::test
