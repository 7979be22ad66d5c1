#include <gmock/gmock.h>

#include <random>

#include "tests/support/budgets.h"
#include "tests/support/pods.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

constexpr const char* kTerminating = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}";

Json Stray(const std::string& name, const char* cpu = "1", const std::string& cluster = "m1") {
  return World::On(cluster, Pod(name, PodSpec(cpu)));
}

class MemberPods : public testing::Test, public World {
 protected:
  void Limit(int cpu, const char* mode = "enforce") { Given({WithPods(Quota({{"cpu", std::to_string(cpu)}}), mode)}); }

  // Deployment web, with pods of 1 CPU.
  void Ship(const Clusters& clusters) {
    int replicas = 0;
    for (const auto& [cluster, count] : clusters) replicas += count;
    Given({Deployment("web", replicas), BindingOf(Deployment("web", replicas), clusters)});
    for (const auto& [cluster, count] : clusters) Given({WorkOf(Deployment("web", count), cluster)});
  }

  Json PodOf(const Json& workload, int number, const Json& spec, const std::string& cluster = "m1") {
    return On(cluster, OwnedBy(Pod(TextAt(workload, {"metadata", "name"}) + '-' + std::to_string(number), spec),
                               api().CopyOn(cluster, workload)));
  }
  Json WebPod(int number, const char* cpu = "1", const std::string& cluster = "m1") {
    return PodOf(Deployment("web", 1), number, PodSpec(cpu), cluster);
  }

  void RunWeb(int count, const std::string& cluster = "m1") {
    for (int i = 0; i < count; ++i) Given({WebPod(i, "1", cluster)});
  }
};

TEST_F(MemberPods, AWorkloadCountsTheGreaterOfPaidAndRunningOnEachCluster) {
  Limit(4, "count");
  Ship({{"m1", 2}, {"m2", 2}});
  RunWeb(2);
  EXPECT_EQ(Used(), "4");
  EXPECT_TRUE(Fits(WebPod(2, "3"))) << "count refuses no pod";
  EXPECT_EQ(Used(), "7") << "what m2 has paid for is no room on m1";
  EXPECT_FALSE(Fits(Binding("other", 1)));
  Delete(WebPod(2));
  EXPECT_EQ(Used(), "4");
}

TEST_F(MemberPods, PodsCountOnlyWhileALimitAsksForThem) {
  Limit(4, "off");
  Force(Stray("a", "3"));
  EXPECT_EQ(Used(), "0");
  Limit(4, "count");
  EXPECT_EQ(Used(), "3");
  EXPECT_TRUE(Fits(Stray("b", "3")));
  Limit(4, " Enforce");
  EXPECT_FALSE(Fits(Stray("c")));
  Limit(4, "off");
  EXPECT_EQ(Used(), "0");
  EXPECT_THAT(Apply(WithPods(Quota({{"cpu", "4"}}), "yes")).message, HasSubstr("none of off, count and enforce"));
}

TEST_F(MemberPods, TwoMembersCannotBothTakeTheLastRoom) {
  Limit(3);
  Given({Stray("a", "2")});
  const Flight first = Admit(Stray("b", "1", "m1"));
  EXPECT_TRUE(first.verdict.admitted());
  EXPECT_THAT(Admit(Stray("c", "1", "m2")).verdict.message,
              HasSubstr("exceeded quota: budget, requested: cpu=1, used: cpu=3"));
  Advance(11s);
  EXPECT_TRUE(Fits(Stray("c", "1", "m2"))) << "the first was never stored";
  EXPECT_EQ(HoldCount(), 0U);
}

TEST_F(MemberPods, PaidPodsStartInAnOverdrawnQuotaAndNoOthers) {
  Limit(4);
  Ship({{"m1", 4}});
  Force(Stray("slipped-in", "5"));
  std::vector<Flight> burst;
  burst.reserve(5);
  for (int i = 0; i < 5; ++i) burst.push_back(Admit(WebPod(i)));
  EXPECT_EQ(std::ranges::count_if(burst, [&](const Flight& one) { return Commit(one); }), 4);
  Deliver();
  EXPECT_EQ(Used(), "9");
  EXPECT_FALSE(Fits(WebPod(0, "1", "m2")));
}

TEST_F(MemberPods, ATerminatingPodCountsButDoesNotBlockItsReplacement) {
  Limit(2);
  Ship({{"m1", 2}});
  RunWeb(2);
  Force(With(WebPod(0), kTerminating));
  EXPECT_FALSE(Fits(Stray("neighbour")));
  EXPECT_TRUE(Fits(WebPod(2)));
  EXPECT_FALSE(Fits(WebPod(3)));
  EXPECT_EQ(Used(), "3");
  Delete(WebPod(0));
  EXPECT_EQ(Used(), "2");
}

TEST_F(MemberPods, PodsThatAreAboutToGoCannotBeTurnedIntoPaidRoom) {
  Limit(2);
  Ship({{"m1", 2}});
  RunWeb(2);
  for (int i = 0; i < 2; ++i) Force(With(WebPod(i), kTerminating));
  Given({WebPod(2), WebPod(3)});
  EXPECT_FALSE(Fits(Deployment("web", 4)));
  EXPECT_TRUE(Fits(BindingOf(Deployment("web", 2), {{"m2", 2}}))) << "a move pays for no more";
  Limit(6);
  EXPECT_TRUE(Fits(Deployment("web", 4)));
}

TEST_F(MemberPods, PodsOfAnEarlierTemplateDoNotHideWhatThePresentOneHasPaidFor) {
  const char* high = R"({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]})";
  const Json web = WithPriority(Deployment("web", 2), "high");
  Given({Annotated(WithPods(Quota({{"cpu", "2"}})), "fedquota.io/scope-selector", high), Quota({{"cpu", "9"}}, "all"),
         web, BindingOf(web, {{"m1", 2}})});
  RunWeb(2);
  EXPECT_EQ(Used(), "2");
  EXPECT_EQ(Used("cpu", "all"), "2");
}

TEST_F(MemberPods, TwoResizesThatTheWatchHasNotShownAddUp) {
  Limit(3);
  Given({Stray("a", "1")});
  ASSERT_TRUE(Commit(Admit(Stray("a", "3"))));
  EXPECT_FALSE(Admit(Stray("a", "5")).verdict.admitted());
}

TEST_F(MemberPods, AQuotaThatIsNeverStoredDoesNotSwitchTheReviewOff) {
  Limit(3);
  Given({Stray("a", "1")});
  Sync();
  Deliver();
  ASSERT_TRUE(Admit(Quota({{"cpu", "9"}}, "blind")).verdict.admitted());
  EXPECT_EQ(service().admissions.StandingOf("team", "m1"), service::PodStanding::kReviewed);
}

TEST_F(MemberPods, NoPodIsAdmittedBetweenAStoredLimitAndItsMode) {
  Limit(3, "count");
  Given({Stray("a", "3")});
  api().Put(WithPods(Quota({{"cpu", "3"}})));
  ASSERT_TRUE(replica().Step("federatedresourcequotas.policy.karmada.io"));
  EXPECT_EQ(service().admissions.StandingOf("team", "m1"), service::PodStanding::kReviewed);
  EXPECT_EQ(replica().Review(api().Prepare(Stray("b"))).verdict.outcome, quota::Outcome::kUnavailable);
}

TEST_F(MemberPods, AMadeUpOwnerOrALabelBorrowsNoRoom) {
  Limit(2);
  Ship({{"m1", 2}});
  Json forged = WebPod(0);
  forged["metadata"]["ownerReferences"][0]["uid"] = "made-up";
  forged["metadata"]["labels"]["app"] = "web";
  EXPECT_FALSE(Fits(forged));
  Force(forged);
  EXPECT_EQ(Used(), "3");
}

TEST_F(MemberPods, ADenialWaitsForTheOwnersOfANewPodButNotForAStray) {
  Limit(4);
  Ship({{"m1", 2}});
  Force(Stray("a", "1"));
  const quota::Verdict beside_stray = Admit(Binding("other", 2)).verdict;
  EXPECT_FALSE(beside_stray.admitted() || beside_stray.may_clear || beside_stray.awaits_reading);

  Json unread = WebPod(0);
  unread["metadata"]["ownerReferences"][0]["uid"] = "not read yet";
  Force(unread);
  const quota::Verdict beside_unread = Admit(Binding("other", 1)).verdict;
  EXPECT_FALSE(beside_unread.admitted());
  EXPECT_TRUE(beside_unread.may_clear && beside_unread.awaits_reading);
  Advance(3s);
  const quota::Verdict later = Admit(Binding("other", 1)).verdict;
  EXPECT_FALSE(later.may_clear || later.awaits_reading);
}

TEST_F(MemberPods, TheDenialOfAWorkWaitsForTheOwnersOfANewPodToo) {
  Limit(4, "count");
  Ship({{"m1", 1}, {"m2", 1}});
  Json unread = WebPod(0);
  unread["metadata"]["ownerReferences"][0]["uid"] = "not read yet";
  Force(unread);
  const quota::Verdict verdict = Admit(WorkOf(Deployment("web", 10), "m1")).verdict;
  EXPECT_THAT(verdict.message, HasSubstr("used: cpu=3"));
  EXPECT_TRUE(verdict.awaits_reading);
}

TEST_F(MemberPods, OnlyTheGrowthOfAResizeIsJudged) {
  Limit(4);
  Given({Stray("a", "2"), Stray("b", "1")});
  EXPECT_THAT(Apply(Stray("a", "4")).message, HasSubstr("requested: cpu=2"));
  EXPECT_TRUE(Fits(Stray("a", "3")));
  Limit(1);
  EXPECT_TRUE(Fits(Stray("a", "2")));
  EXPECT_EQ(Used(), "3");
}

TEST_F(MemberPods, APodPastItsGracePeriodIsFreeUntilItShowsThatItRuns) {
  Limit(4);
  const auto in = [&](Duration time) { return FormatSeconds((now() + time).time_since_epoch() / 1s); };
  const Json dying = With(Stray("a", "2"), "metadata: {deletionTimestamp: '" + in(30s) + "'}");
  Force(dying);
  Advance(39s);
  EXPECT_EQ(Used(), "2");
  Restart();
  Sync();
  Advance(1s);
  EXPECT_EQ(Used(), "0");
  Relist("m1/pods");
  EXPECT_EQ(Used(), "0");
  Force(With(dying, "status: {containerStatuses: [{state: {running: {startedAt: '" + in(0s) + "'}}}]}"));
  EXPECT_EQ(Used(), "2");
  Delete(dying);
  Advance(1min);
  EXPECT_EQ(Used(), "0");
}

TEST_F(MemberPods, ARolloutAtAFullLimitMayOverdrawByOnePodAClusterWhileOldPodsAreLeft) {
  Limit(4);
  Ship({{"m1", 2}, {"m2", 2}});
  for (const char* cluster : {"m1", "m2"}) RunWeb(2, cluster);
  EXPECT_FALSE(Fits(WebPod(2))) << "nothing rolls yet";
  const auto work = [](const char* cluster) {
    return OfGeneration(WorkOf(With(Deployment("web", 2), "spec: {template: {metadata: {labels: {v: '2'}}}}"), cluster),
                        2);
  };
  for (const char* cluster : {"m1", "m2"}) Given({work(cluster)});
  EXPECT_FALSE(Fits(WebPod(2, "2"))) << "that is no pod of the rollout";
  for (const char* cluster : {"m1", "m2"}) {
    EXPECT_TRUE(Fits(WebPod(2, "1", cluster)));
    EXPECT_FALSE(Fits(WebPod(3, "1", cluster)));
  }
  EXPECT_EQ(Used(), "6");
  Delete(WebPod(0));
  EXPECT_TRUE(Fits(WebPod(3)));
  Delete(WebPod(1));
  Force(ShowingPods(work("m1"), 2, 2, 2));
  EXPECT_FALSE(Fits(WebPod(4))) << "no old pod is left";
}

TEST_F(MemberPods, APodThatHasEndedIsFreeAndOtherStatusWritesNothing) {
  Limit(4);
  Given({Stray("a", "2")});
  Force(With(Stray("a", "2"), "status: {phase: Running}"));
  const int64_t writes = memory.writes;
  Force(With(Stray("a", "2"), "status: {phase: Running, podIP: 10.0.0.1}"));
  Force(With(Stray("a", "2"), "{metadata: {labels: {a: b}}, status: {phase: Running, conditions: [{type: Ready}]}}"));
  EXPECT_EQ(memory.writes, writes);
  Force(With(Stray("a", "2"), "status: {phase: Succeeded}"));
  EXPECT_EQ(Used(), "0");
}

TEST_F(MemberPods, WhatADeletedWorkloadLeavesBehindStaysCharged) {
  Limit(4);
  Ship({{"m1", 3}});
  RunWeb(3);
  for (const Json& object :
       {Deployment("web", 3), BindingOf(Deployment("web", 3), {}), WorkOf(Deployment("web", 3), "m1")})
    Delete(object);
  EXPECT_EQ(Used(), "3");
  EXPECT_FALSE(Fits(Deployment("next", 2)));
  Restart();
  Sync();
  EXPECT_EQ(Used(), "3");
  Restart(true);
  Sync();
  EXPECT_EQ(Used(), "3");
}

TEST_F(MemberPods, AMoveNeedsNoSpareRoom) {
  Limit(3);
  Ship({{"m1", 3}});
  RunWeb(3);
  EXPECT_TRUE(Fits(BindingOf(Deployment("web", 3), {{"m2", 3}})));
  EXPECT_TRUE(Fits(WorkOf(Deployment("web", 3), "m2")));
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(Fits(WebPod(i, "1", "m2")));
  EXPECT_EQ(Used(), "3");
  Delete(WorkOf(Deployment("web", 3), "m1"));
  for (int i = 0; i < 3; ++i) Delete(WebPod(i));
  EXPECT_EQ(Used(), "3");
}

TEST_F(MemberPods, ScopesAssignmentsAndAuditModeApply) {
  const Json assigned = With(Quota({{"cpu", "9"}}), "spec: {staticAssignments: [{clusterName: m1, hard: {cpu: '2'}}]}");
  Given({WithPods(Annotated(assigned, "fedquota.io/static-assignments", "enforce")),
         Annotated(WithPods(Quota({{"cpu", "1"}}, "watching")), "fedquota.io/mode", "audit"),
         Annotated(WithPods(Quota({{"pods", "0"}}, "no-deadlines")), "fedquota.io/scope-selector",
                   R"({"matchExpressions": [{"scopeName": "Terminating", "operator": "Exists"}]})")});
  EXPECT_THAT(Apply(Stray("a", "3")).message, HasSubstr("m1"));
  EXPECT_EQ(Apply(Stray("a", "3", "m2")).outcome, quota::Outcome::kAudited);
  EXPECT_THAT(Apply(With(Stray("b"), "spec: {activeDeadlineSeconds: 5}")).message, HasSubstr("no-deadlines"));
}

TEST_F(MemberPods, ABudgetHoldsThePodsOfAllItsNamespaces) {
  Given({TeamNamespace("team", "a"), TeamNamespace("lab", "a"), WithPods(Budget("all", "{}")),
         Budget("a", "{parent: all, nominal: {cpu: 3}}", "a")});
  Given({Stray("a", "2")});
  EXPECT_FALSE(Fits(With(Stray("b", "2"), "metadata: {namespace: lab}")));
  EXPECT_TRUE(Fits(With(Stray("b", "1"), "metadata: {namespace: lab}")));
  EXPECT_EQ(replica().Figure(&quota::BudgetUsage::Row::used, "a"), "3");
}

TEST_F(MemberPods, ABoundPodCountsForItsNodesFlavorAlone) {
  const std::string h100 = "flavor.fedquota.io/h100";
  const std::string t4 = "flavor.fedquota.io/t4";
  api().nodes["n"] = {{"gpu", "t4"}};
  const Json train = GpuDeployment("train", 1);
  Given(
      {Flavor("h100"), Flavor("t4"), WithPods(Quota({{h100, "1"}, {t4, "1"}})), train, BindingOf(train, {{"m1", 1}})});
  const Json pod = PodOf(train, 0, train["spec"]["template"]["spec"]);
  Given({pod});
  EXPECT_EQ(Used(h100) + Used(t4), "11");
  Force(With(pod, "spec: {nodeName: 'n'}"));
  EXPECT_EQ(Used(h100) + Used(t4), "01");
}

TEST_F(MemberPods, UnderEnforceAnElasticWorkloadPaysForItsMinimumAndThenForWhatRuns) {
  Json ray = Named("ray.io/v1", "RayCluster", "ray");
  const Json pods = {{"spec", PodSpec("1")}};
  ray["spec"] = {
      {"enableInTreeAutoscaling", true},
      {"autoscalerOptions", Yaml("resources: {requests: {cpu: '1'}}")},
      {"headGroupSpec", {{"template", pods}}},
      {"workerGroupSpecs",
       {{{"groupName", "w"}, {"replicas", 1}, {"minReplicas", 1}, {"maxReplicas", 50}, {"template", pods}}}}};
  Limit(5, "count");
  EXPECT_THAT(Apply(ray).message, HasSubstr("requested: cpu=52"));
  Limit(5);
  Given({ray, BindingOf(ray, {{"m1", 0}})});
  EXPECT_EQ(Used(), "3");
  for (int i = 0; i < 5; ++i) Given({PodOf(ray, i, PodSpec("1"))});
  EXPECT_FALSE(Fits(PodOf(ray, 5, PodSpec("1"))));
  EXPECT_EQ(Used(), "5");
  Limit(5, "count");
  EXPECT_EQ(Used(), "52");
}

TEST_F(MemberPods, NothingIsPricedAtItsMinimumOnAMemberThatIsNotGuarded) {
  Json cron = Named("batch/v1", "CronJob", "nightly");
  cron["spec"] = {
      {"schedule", "@daily"}, {"concurrencyPolicy", "Forbid"}, {"jobTemplate", {{"spec", Job("j", 3)["spec"]}}}};
  const auto guard = [&](const std::set<std::string>& members) {
    service().upkeep.SetGuarded({members, false});
    service().upkeep.FollowPodModes();
  };
  Limit(4);
  guard({"m1"});
  Given({cron, BindingOf(cron, {{"m1", 0}, {"m2", 0}}, "Duplicated"), WorkOf(cron, "m1"), WorkOf(cron, "m2")});
  EXPECT_EQ(Used(), "3");
  EXPECT_FALSE(Fits(BindingOf(cron, {{"m1", 0}, {"m2", 0}, {"m3", 0}}, "Duplicated")));
  guard({"m1", "m2"});
  EXPECT_EQ(Used(), "0");
  guard({});
  EXPECT_EQ(Used(), "6");
}

TEST(MemberPodsByDefault, ALimitThatDoesNotSayHasTheModeOfServe) {
  World world({.member_pods = quota::PodMode::kCount});
  world.Force(Stray("a", "3"));
  world.Given({TeamNamespace("team", "lab"), Budget("lab", "nominal: {cpu: 4}", "lab")});
  EXPECT_EQ(world.replica().Figure(&quota::BudgetUsage::Row::used, "lab"), "3");
  world.Given({WithPods(Budget("lab", "nominal: {cpu: 4}", "lab"), "off"), WithPods(Quota({{"cpu", "4"}}), "off")});
  EXPECT_EQ(world.Used(), "0");
  world.Given({Quota({{"cpu", "4"}})});
  EXPECT_EQ(world.Used(), "3");
}

TEST_F(MemberPods, UnderEnforceACronJobCostsNothingUntilItRuns) {
  Json cron = Named("batch/v1", "CronJob", "nightly");
  cron["spec"] = {
      {"schedule", "@daily"}, {"concurrencyPolicy", "Forbid"}, {"jobTemplate", {{"spec", Job("j", 3)["spec"]}}}};
  Limit(2);
  Given({cron, BindingOf(cron, {{"m1", 0}})});
  EXPECT_EQ(Used(), "0");
  Given({PodOf(cron, 0, PodSpec("1")), PodOf(cron, 1, PodSpec("1"))});
  EXPECT_FALSE(Fits(PodOf(cron, 2, PodSpec("1"))));
  Given({Quota({{"cpu", "9"}}, "blind")});
  EXPECT_EQ(Used(), "3") << "a limit that refuses no pod has to be paid in full";
}

TEST_F(MemberPods, InAnyOrderOfWritesAndEventsWhatRunsStaysWithinTheLimit) {
  constexpr int kLimit = 9;
  Limit(kLimit);
  Ship({{"m1", 2}, {"m2", 2}});
  std::mt19937 random(1);
  std::vector<Flight> flights;
  const auto counted = [&] {
    Clusters web = {{"m1", 0}, {"m2", 0}};
    int cpu = 0;
    for (const Json& pod : api().All("Pod"))
      (pod["metadata"].contains("ownerReferences") ? web[pod["metadata"]["clusterName"]] : cpu) +=
          std::stoi(TextAt(pod["spec"]["containers"][0], {"resources", "requests", "cpu"}));
    return cpu + std::max(web["m1"], 2) + std::max(web["m2"], 2);
  };
  int most = 0;
  for (int step = 0; step < 1500; ++step) {
    const std::string cluster = random() % 2 == 0 ? "m1" : "m2";
    const char* cpu = random() % 2 == 0 ? "1" : "2";
    const int number = static_cast<int>(random() % 4);
    const Json pod =
        random() % 2 == 0 ? WebPod(number, cpu, cluster) : Stray("s" + std::to_string(number), cpu, cluster);
    const unsigned choice = random() % 10;
    if (choice < 4) flights.push_back(Admit(pod));
    if (choice >= 4 && choice < 7 && !flights.empty()) Commit(flights.at(random() % flights.size()));
    if (choice == 7) Delete(pod, false);
    if (choice == 8) Deliver();
    if (step % 25 == 0) {
      flights.clear();
      Deliver();
      Advance(11s);
      ASSERT_EQ(Used(), std::to_string(counted())) << "step " << step;
    }
    std::erase_if(flights, [&](const Flight& one) {
      return TextAt(Stored(one.object), {"metadata", "uid"}) == TextAt(one.object, {"metadata", "uid"}) &&
             one.old.is_null();
    });
    ASSERT_LE(counted(), kLimit) << "step " << step;
    most = std::max(most, counted());
  }
  EXPECT_EQ(most, kLimit);
}

}  // namespace

}  // namespace fedquota::test
