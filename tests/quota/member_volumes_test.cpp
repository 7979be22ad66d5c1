#include <gmock/gmock.h>

#include "quota/cost/reading.h"
#include "tests/support/pods.h"
#include "tests/support/works.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

class MemberVolumes : public testing::Test, public World {
 protected:
  void Limit(const char* storage, const char* mode = "count") {
    Given({WithPods(Quota({{"cpu", "100"}, {"requests.storage", storage}}), mode)});
  }
  std::string Storage() const { return Used("requests.storage"); }

  // With the claims that the member's controller makes for it.
  void Ship(const std::string& name, int replicas, const std::string& cluster = "m1") {
    const Json set = StatefulSet(name, replicas);
    Given({set, BindingOf(set, {{cluster, replicas}}), WorkOf(set, cluster)});
    api().CopyOn(cluster, set);
    for (int i = 0; i < replicas; ++i) Force(On(cluster, Volume("data-" + name + '-' + std::to_string(i))));
  }
  void Remove(const Json& workload) {
    for (const Json& object : {workload, BindingOf(workload, {}), WorkOf(workload, "m1")}) Delete(object);
  }
};

TEST_F(MemberVolumes, ClaimsThatAScaleDownKeepsCountAndAreThereForTheNextScaleUp) {
  Limit("5Gi");
  Ship("db", 5);
  EXPECT_EQ(Storage(), "5Gi");
  Ship("db", 2);
  EXPECT_EQ(Used(), "2");
  EXPECT_EQ(Storage(), "5Gi");
  EXPECT_FALSE(Fits(StatefulSet("other", 1)));
  Ship("db", 5);
  EXPECT_EQ(Storage(), "5Gi");
  EXPECT_FALSE(Fits(StatefulSet("db", 6)));
}

TEST_F(MemberVolumes, ClaimsOfADeletedSetCountUntilTheyGoAndItsNamesakeGetsThemBack) {
  Limit("3Gi");
  Ship("db", 3);
  Remove(StatefulSet("db", 3));
  for (const bool wipe : {false, true}) {
    Restart(wipe);
    Sync();
    EXPECT_EQ(Storage(), "3Gi");
    EXPECT_FALSE(Fits(StatefulSet("other", 1)));
  }
  Ship("db", 3);
  EXPECT_EQ(Storage(), "3Gi");
  Remove(StatefulSet("db", 3));
  Force(On("m1", With(Volume("data-db-0"), "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}")));
  EXPECT_EQ(Storage(), "3Gi");
  Delete(On("m1", Volume("data-db-0")));
  EXPECT_TRUE(Fits(StatefulSet("other", 1)));
}

TEST_F(MemberVolumes, ANamesakeIsRefusedWhileMoreIsKeptThanTheLimit) {
  Limit("2Gi");
  Ship("db", 2);
  Remove(StatefulSet("db", 2));
  Force(On("m1", Volume("renamed-db-0")));
  EXPECT_FALSE(Fits(StatefulSet("db", 2, "again")));
}

TEST_F(MemberVolumes, AMoveCountsItsLastPodsOnceAndTheClaimsThatStayEvenOverTheLimit) {
  Limit("2Gi");
  Ship("db", 2);
  const Json set = StatefulSet("db", 2);
  Force(On("m1", With(OwnedBy(Pod("db-0", PodSpec("1")), api().CopyOn("m1", set)),
                      "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}")));
  Ship("db", 2, "m2");
  Delete(WorkOf(set, "m1"));
  EXPECT_EQ(Used(), "2");
  EXPECT_EQ(Storage(), "4Gi");
}

TEST_F(MemberVolumes, APropagatedClaimCountsOnceAlsoWhileItMovesAndOneMadeOnTheMemberCountsToo) {
  Limit("9Gi");
  const Json claim = Volume("logs-of-1", 2);
  const Json copy = With(claim, "metadata: {labels: {karmada.io/managed: 'true'}}");
  Given({claim, BindingOf(claim, {{"m1", 0}}, "Duplicated")});
  Force(On("m1", copy));
  EXPECT_EQ(Storage(), "2Gi");
  Given({BindingOf(claim, {{"m2", 0}}, "Duplicated")});
  Force(On("m1", With(copy, "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}")));
  Force(On("m2", copy));
  EXPECT_EQ(Storage(), "2Gi");

  Force(On("m1", Pod("scratch", PodSpec("1"))));
  Force(On("m1", Volume("scratch", 3)));
  EXPECT_EQ(Storage(), "5Gi");
  EXPECT_EQ(Used(), "1") << "a pod and a claim may have one name";
  Limit("9Gi", "off");
  EXPECT_EQ(Storage(), "2Gi");
}

TEST_F(MemberVolumes, AnEphemeralClaimCountsOnceAndAfterItsPodHasEnded) {
  Limit("9Gi");
  Json pod = Pod("once", PodSpec("1"));
  pod["spec"]["volumes"][0] = {{"name", "tmp"}, {"ephemeral", {{"volumeClaimTemplate", Volume("", 2)}}}};
  Force(On("m1", pod));
  EXPECT_EQ(Storage(), "2Gi");
  Force(On("m1", OwnedBy(Volume("once-tmp", 2), api().CopyOn("m1", pod))));
  EXPECT_EQ(Storage(), "2Gi");
  Force(On("m1", With(pod, "status: {phase: Succeeded}")));
  EXPECT_EQ(Used(), "0");
  EXPECT_EQ(Storage(), "2Gi");
}

TEST_F(MemberVolumes, ALoadBalancerMayNotBeLeftBehindEvenWherePodsAreEnforced) {
  const Json service = With(Named("v1", "Service", "front"), "spec: {type: LoadBalancer}");
  const Json set = StatefulSet("db", 1);
  Given({WithPods(Quota({{"services.loadbalancers", "1"}, {"requests.storage", "1Gi"}})), service, set});
  constexpr const char* kPreserving = "spec: {preserveResourcesOnDeletion: true}";
  EXPECT_THAT(Apply(With(BindingOf(service, {{"m1", 0}}, "Duplicated"), kPreserving)).message,
              testing::HasSubstr("preserveResourcesOnDeletion"));
  EXPECT_TRUE(Fits(With(BindingOf(set, {{"m1", 1}}), kPreserving)));
}

std::vector<std::string> MakersOfVolume(const Json& claim) {
  const quota::Object read =
      quota::ReadObject(quota::RunningSources("m1").back(), claim, {}, [] { return Instant(); }).object;
  std::vector<std::string> makers;
  for (const quota::OwnerReference& maker : read.As<quota::MemberPod>()->makers) {
    if (!maker.api_version.starts_with("apps.kruise.io")) makers.push_back(maker.kind + '/' + maker.name);
  }
  return makers;
}

TEST(MemberVolume, NamesWhatMayHaveMadeIt) {
  using testing::ElementsAre;
  EXPECT_THAT(MakersOfVolume(Volume("my-data-db-12")), ElementsAre("StatefulSet/data-db", "StatefulSet/db"));
  EXPECT_THAT(MakersOfVolume(With(Volume("data-run-1"), "metadata: {labels: {jobset.sigs.k8s.io/jobset-name: run-1}}")),
              ElementsAre("JobSet/run-1"));
  EXPECT_THAT(MakersOfVolume(Volume("a-" + std::string(70, 'b') + "-c-0")), ElementsAre("StatefulSet/c"));
  for (const char* name : {"data", "7", "data-0", "data-db", "data-db0", "data--0"})
    EXPECT_THAT(MakersOfVolume(Volume(name)), testing::IsEmpty()) << name;
}

}  // namespace
}  // namespace fedquota::test
