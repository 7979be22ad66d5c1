#include "tests/simulation/members.h"

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/pods.h"

namespace fedquota::test {
namespace {

constexpr int kPaidOnEach = 2;

Json Web() { return InNamespace(Deployment("web", kPaidOnEach), MemberModel::kNamespace); }
Json Database() {
  return InNamespace(With(StatefulSet("db", 1), "spec: {template: {spec: {containers: [{name: db}]}}}"),
                     MemberModel::kNamespace);
}

}  // namespace

MemberModel::MemberModel(Network& network) : api_(network.api), chance_(network.timeline) {
  api_.Put(TeamNamespace(kNamespace, "none"));
  api_.Put(
      InNamespace(WithPods(Quota({{"cpu", std::to_string(kLimit)}, {"persistentvolumeclaims", "99"}})), kNamespace));
  api_.Put(Web());
  api_.Put(InNamespace(BindingOf(Web(), {{"m1", kPaidOnEach}, {"m2", kPaidOnEach}}, "Duplicated"), kNamespace));
  api_.Put(Database());
  api_.Put(InNamespace(BindingOf(Database(), {{"m1", 1}}, "Divided", "0"), kNamespace));
  for (const char* cluster : {"m1", "m2"}) {
    for (const Json& object : {Pod("p", PodSpec("1")), Volume("v")}) api_.TableOf(ModelApi::On(cluster, object));
  }
}

void MemberModel::ToggleVolume() {
  const std::string name = (chance_.OneIn(2) ? "data-db-" : "p") + std::to_string(chance_.Below(2));
  const Json claim = ModelApi::On(chance_.OneIn(2) ? "m1" : "m2", InNamespace(Volume(name), kNamespace));
  return api_.Stored(claim).is_null() ? api_.Put(claim) : api_.Erase(claim);
}

int MemberModel::Volumes() const {
  const std::vector<Json> claims = api_.All("PersistentVolumeClaim");
  const auto paid = [](const Json& claim) {
    return claim["metadata"]["clusterName"] == "m1" && TextAt(claim, {"metadata", "name"}).starts_with("data-db-");
  };
  return static_cast<int>(claims.size()) + (std::ranges::any_of(claims, paid) ? 0 : 1);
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
    if (metadata["namespace"] != kNamespace || (!all && unchecked_.contains(metadata["uid"]))) continue;
    (metadata.contains("ownerReferences") ? web[metadata["clusterName"]] : strays) +=
        std::stoi(TextAt(pod["spec"]["containers"][0], {"resources", "requests", "cpu"}));
  }
  return strays + std::max(web["m1"], kPaidOnEach) + std::max(web["m2"], kPaidOnEach);
}

}  // namespace fedquota::test
