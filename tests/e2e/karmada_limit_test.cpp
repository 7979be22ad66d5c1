// What a tenant with the stock edit role might do to run more than its limit. The oracle is the pods on the members.

#include "tests/support/budgets.h"
#include "tests/support/pods.h"
#include "tests/support/under_karmada.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

const Clusters kFirst = {{"m1", 1}};

class PastTheLimit : public UnderKarmada {
 protected:
  // The members' pods do not count, as on a member that is not followed.
  void LimitByWorks(int cpu) const { Must(Create(WithPods(Quota({{"cpu", std::to_string(cpu)}}), "off"))); }
  // Until the Work on m1 has the member's count of pods, and of those that are updated.
  void AwaitStatus(int pods, int updated) const {
    Require(
        "the Work's status",
        [&] {
          return std::ranges::any_of(api_.List(WorkOf(App("web", 0), "m1")), [&](const Json& work) {
            const Json& statuses = ItemsAt(work, {"status", "manifestStatuses"});
            if (statuses.empty() || At(statuses[0], {"identifier", "namespace"}) != ns_) return false;
            const Json& status = At(statuses[0], {"status"});
            return At(status, {"replicas"}) == pods && status.value("updatedReplicas", 0) == updated &&
                   At(status, {"generation"}) == At(status, {"observedGeneration"});
          });
        },
        30s);
  }
};

TEST_F(PastTheLimit, AResizeWhileSchedulingIsSuspendedShipsNothingUntilTheSchedulerHasFollowed) {
  const Json web = App("web", 10);
  Must(Create(Quota({{"cpu", "10"}})));
  Propagate(web, PolicyFor(web, kFirst));
  ExpectRunning({{"m1", 10}});
  Must(Patch(BindingOf(web, {}), "spec: {suspension: {scheduling: true}}"));
  Must(Edit(App("web", 1, "10")));
  ASSERT_SOON_EQ(RefusedWorks(), 1U);
  ExpectNeverAbove(10);
  EXPECT_EQ(karmada_.Pods(ns_).size(), 10U);
  ExpectUsed(10);
  Must(Patch(BindingOf(web, {}), "spec: {suspension: null}"));
  ASSERT_SOON_EQ(karmada_.Pods(ns_).size(), 1U);
  ExpectRunning({{"m1", 10}});
}

TEST_F(PastTheLimit, APausedOrStalledRolloutFreesNothingUntilItsOldPodsHaveGone) {
  const Json web = Deployment("web", 2, "4");
  LimitByWorks(10);
  Propagate(web, PolicyFor(web, kFirst));
  ExpectRunning({{"m1", 8}});
  AwaitStatus(2, 2);
  Must(Edit(With(Deployment("web", 2, "1"), "spec: {paused: true}")));
  EXPECT_EQ(Create(App("more", 2, "4")).code, 403);
  AwaitStatus(2, 0);
  ExpectRunning({{"m1", 8}});
  EXPECT_EQ(Create(App("more", 2, "4")).code, 403);

  Must(Patch(web, "spec: {paused: false}"));
  AwaitStatus(3, 1);
  ExpectRunning({{"m1", 9}});
  EXPECT_EQ(Create(App("more", 2, "4")).code, 403);

  const std::jthread kubelet = karmada_.KeepReady(ns_);
  ExpectRunning({{"m1", 2}});
  EXPECT_EQ(Create(App("more", 2, "4")).code, 200);
}

TEST_F(PastTheLimit, OldPodsCountForALeaderThatNeverSawThem) {
  const Json web = Deployment("web", 2, "4");
  LimitByWorks(10);
  Propagate(web, PolicyFor(web, kFirst));
  AwaitStatus(2, 2);
  Must(Edit(With(Deployment("web", 2, "1"), "spec: {paused: true}")));
  AwaitStatus(2, 0);
  fedquota_.KillPods();
  fedquota_.StartPods();
  EXPECT_EQ(fedquota_.Metric("fedquota_quota_used", Mine()), 8);
  EXPECT_EQ(Create(App("more", 2, "4")).code, 403);
}

TEST_F(PastTheLimit, APartitionStartsNoPodsOfAnEarlierAndDearerVersion) {
  const auto set = [](int replicas, const char* cpu, int partition) {
    return With(
        Deployment("web", replicas, cpu),
        "{kind: StatefulSet, spec: {podManagementPolicy: Parallel, updateStrategy: {rollingUpdate: {partition: " +
            std::to_string(partition) + "}}}}");
  };
  LimitByWorks(10);
  Propagate(set(1, "10", 0), PolicyFor(set(1, "10", 0), kFirst));
  ExpectRunning({{"m1", 10}});
  karmada_.MakeReady(ns_);
  Must(Edit(set(1, "1", 0)));
  ExpectRunning({{"m1", 1}});
  Must(Edit(set(10, "1", 10)));
  ASSERT_SOON_EQ(RefusedWorks(), 1U);
  ExpectNeverAbove(10);
}

TEST_F(PastTheLimit, ASurgeCountsWhileItLasts) {
  Json web = With(Deployment("web", 5, "2"), "spec: {strategy: {rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}}}");
  LimitByWorks(10);
  Propagate(web, PolicyFor(web, kFirst));
  ExpectRunning({{"m1", 10}});
  web["spec"]["template"]["spec"]["containers"][0]["image"] = "next";
  Must(Edit(web));
  ExpectRunning({{"m1", 20}});
  const std::jthread kubelet = karmada_.KeepReady(ns_);
  ExpectRunning({{"m1", 10}});
  EXPECT_EQ(Refusals("work"), 0);
}

TEST_F(PastTheLimit, ReplicasThatMoveOffAClusterWhoseWorkIsRefusedNeedRoom) {
  const Json web = App("web", 8);
  Must(Create(Quota({{"cpu", "8"}})));
  Propagate(web, PolicyFor(web, {{"m1", 3}, {"m2", 1}}));
  ExpectRunning({{"m1", 6}, {"m2", 2}});
  Must(Create(OverrideFor(web, "m1", kCpuPath, "8")));
  ASSERT_SOON_EQ(RefusedWorks(), 1U);
  Replace(PolicyFor(web, {{"m1", 1}, {"m2", 3}}));
  ExpectNeverAbove(8);
  Must(Delete(OverrideFor(web, "m1", kCpuPath, "8")));
  ExpectRunning({{"m1", 2}, {"m2", 6}});
}

TEST_F(PastTheLimit, AnEvictionTaskOfATenantsKeepsNoSecondCopy) {
  const Json web = App("web", 4);
  Must(Create(Quota({{"cpu", "4"}})));
  Propagate(web, PolicyFor(web, kFirst));
  ExpectRunning({{"m1", 4}});
  EXPECT_THAT(
      Patch(BindingOf(web, {}),
            "spec: {clusters: [{name: m2, replicas: 4}], gracefulEvictionTasks: [{fromCluster: m1, replicas: 4, "
            "producer: p, reason: r, creationTimestamp: '2099-01-01T00:00:00Z'}]}")
          .message,
      HasSubstr("writing gracefulEvictionTasks needs"));
}

// No operator runs here, so a Rollout has no pods.
TEST_F(PastTheLimit, AnEditOfWhatARolloutRefersToIsJudgedForIt) {
  const Json pods = App("pods", 1);
  const Json rollout = RolloutOf("web", 10, pods);
  Must(Create(Quota({{"cpu", "20"}})));
  Propagate(pods, PolicyFor(pods, kFirst, "Duplicated"));
  Propagate(rollout, PolicyFor(rollout, kFirst, "Duplicated"));
  ASSERT_SOON_EQ(karmada_.member("m1").Get(Here(rollout)).code, 200);
  ExpectUsed(11);
  EXPECT_THAT(Edit(App("pods", 1, "8")).message, HasSubstr("it sets the size of Rollout"));
  Must(Create(OverrideFor(pods, "", kCpuPath, "8")));
  ASSERT_SOON_EQ(
      Refusals("work") + fedquota_.Count("fedquota_admission_decisions_total", "kind=\"work\",outcome=\"invalid\"") > 0,
      true);
  EXPECT_EQ(CpuOf(Must(karmada_.member("m1").Get(Here(pods)))["spec"]["template"]), 1);
}

TEST_F(PastTheLimit, ADeletedFlavorLetsNothingIn) {
  const Json flavor = With(Flavor(ns_), "spec: {resource: cpu}");
  Must(api_.Create(flavor));
  Must(Create(Quota({{"cpu", "100"}, {"flavor.fedquota.io/" + ns_, "2"}})));
  EXPECT_EQ(Create(App("web", 50)).code, 403);
  Must(api_.Delete(flavor));
  ASSERT_SOON_EQ(Create(App("web", 50)).code, 422);
  EXPECT_THAT(Create(App("web", 50)).message, HasSubstr("Flavor " + ns_ + " does not exist"));
}

TEST_F(PastTheLimit, ACountThatAScriptRetainsIsCharged) {
  const Json web = App("web", 1);
  const Json script = Customization(
      "apps/v1", "Deployment",
      {{"retention",
        "function Retain(desired, observed) desired.spec.replicas = observed.spec.replicas return desired end"}});
  Must(api_.Create(script));
  LimitByWorks(4);
  Propagate(web, PolicyFor(web, kFirst));
  ExpectRunning({{"m1", 1}});
  Must(karmada_.member("m1").Patch(Here(web), Yaml("spec: {replicas: 9}")));
  ExpectRunning({{"m1", 9}});
  EXPECT_EQ(Create(App("more", 1)).code, 403);
  Must(api_.Delete(script));
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_KARMADA_BIN");

}  // namespace
}  // namespace fedquota::test
