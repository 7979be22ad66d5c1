// The ledger's rules for templates with their bindings.

#include <gmock/gmock.h>

#include "tests/support/waiting.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

class Templates : public testing::Test {
 protected:
  void Limit(const std::string& cpu) { world_.Given({Quota({{"cpu", cpu}})}); }
  void Run(const Json& workload, const Clusters& clusters, const std::string& scheduling = "Divided") {
    world_.Given({workload, BindingOf(workload, {}, scheduling), BindingOf(workload, clusters, scheduling)});
  }

  World world_;
};

Json DeploymentOf(int replicas, const Strings& requests, const Strings& limits) {
  return Deployment("web", replicas, {{"containers", Json::array({Container("app", requests, limits)})}});
}

TEST_F(Templates, LimitsAreCharged) {
  world_.Given({Quota({{"limits.cpu", "5"}})});
  EXPECT_THAT(world_.Apply(DeploymentOf(2, {{"cpu", "1"}}, {{"cpu", "3"}})).message,
              HasSubstr("requested: limits.cpu=6"));
}

TEST_F(Templates, HugepagesOfOneSizeTouchNothingElse) {
  for (const char* key : {"hugepages-2Mi", "requests.hugepages-2Mi"}) {
    World world;
    world.Given({Lenient(Quota({{key, "1Gi"}, {"memory", "0"}, {"hugepages-1Gi", "0"}}))});
    EXPECT_TRUE(world.Fits(DeploymentOf(2, {}, {{"hugepages-2Mi", "512Mi"}})));
    EXPECT_FALSE(world.Fits(DeploymentOf(3, {}, {{"hugepages-2Mi", "512Mi"}})));
  }
}

TEST_F(Templates, AResizeIsJudgedByWhereItIsGoingAndRecordedAsItIs) {
  Limit("10");
  Run(Deployment("web", 10), {{"m1", 5}, {"m2", 5}});
  world_.Given({Deployment("web", 2, "4")});
  EXPECT_EQ(world_.Used(), "40");
  EXPECT_FALSE(world_.Fits(Deployment("web", 10, "4"))) << "the passing 40 is no entitlement";
  EXPECT_FALSE(world_.Fits(Deployment("web", 3, "4")));
  world_.Given({BindingOf(Deployment("web", 2), {{"m1", 5}, {"m2", 5}}),
                BindingOf(Deployment("web", 2), {{"m1", 1}, {"m2", 1}})});
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "8 0");
}

TEST_F(Templates, ABindingAloneResizesInTheSameWay) {
  Limit("10");
  world_.Given({Binding("b", 10), With(Binding("b", 10, "4"), "spec: {replicas: 2}")});
  EXPECT_FALSE(world_.Fits(Binding("b", 10, "4")));
  world_.Given({Binding("b", 2, "4")});
  EXPECT_EQ(world_.Used(), "8");
}

TEST_F(Templates, AnEditToMoreSmallerReplicasKeepsItsRoom) {
  Limit("8");
  Run(Deployment("web", 2, "4"), {{"m1", 2}});
  world_.Given({Deployment("web", 8)});
  EXPECT_FALSE(world_.Fits(Binding("other", 1)));
  EXPECT_TRUE(world_.Fits(BindingOf(Deployment("web", 8), {{"m1", 8}})));
}

TEST_F(Templates, DearerPodsAreDeniedAtApply) {
  Limit("4");
  Run(Deployment("web", 2), {{"m1", 2}});
  EXPECT_FALSE(world_.Fits(Deployment("web", 2, "3")));
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "2 0");
}

TEST_F(Templates, DuplicatedPlacementMultipliesTheProjection) {
  Limit("8");
  Run(Deployment("web", 2), {{"m1", 2}, {"m2", 2}}, "Duplicated");
  EXPECT_FALSE(world_.Fits(Deployment("web", 5)));
  world_.Given({Deployment("web", 4)});
  EXPECT_FALSE(world_.Fits(Binding("other", 1)));
  world_.Given({BindingOf(Deployment("web", 4), {{"m1", 4}, {"m2", 4}}, "Duplicated")});
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "8 0");
}

TEST_F(Templates, ATemplateAndItsBindingInFlightTogetherAreJudgedAsAPair) {
  Limit("6");
  Run(Deployment("web", 2), {{"m1", 2}}, "Duplicated");
  ASSERT_TRUE(world_.Admit(Deployment("web", 2, "2")).verdict.admitted());
  EXPECT_FALSE(world_.Fits(BindingOf(Deployment("web", 2), {{"m1", 2}, {"m2", 2}}, "Duplicated")));
}

TEST_F(Templates, APromiseEndsWhenItShrinksGoesOrRunsOut) {
  Limit("10");
  world_.Given({Deployment("a", 5), Deployment("b", 3), Deployment("c", 2)});
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "0 10");
  world_.Given({Deployment("a", 1)});
  world_.Delete(Deployment("b", 3));
  EXPECT_EQ(world_.Held(), "3");
  world_.Advance(5min);
  EXPECT_EQ(world_.Held(), "0");
  world_.Given({Binding("other", 10)});
  EXPECT_TRUE(world_.Fits(Deployment("c", 1))) << "a shrink needs no room";
  EXPECT_FALSE(world_.Fits(BindingOf(Deployment("c", 1), {{"m1", 1}}))) << "the binding is the backstop";
}

TEST_F(Templates, ATemplateThatReplacesItsNamesakeKeepsItsRoomUntilItsOwnBindingIsPlaced) {
  const Json web = Deployment("web", 4);
  const auto binding = [&] {
    Json bound = BindingOf(web, {{"m1", 4}});
    bound["spec"]["resource"]["uid"] = world_.Stored(web)["metadata"]["uid"];
    return bound;
  };
  Limit("4");
  world_.Given({web});
  world_.Given({binding()});
  EXPECT_EQ(world_.HoldCount(), 0);
  world_.Delete(web);
  world_.Given({web});
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "4 0") << "it shares the old binding's room";
  world_.Delete(binding());
  EXPECT_FALSE(world_.Fits(Binding("other", 1)));
  world_.Given({binding()});
  EXPECT_EQ(world_.Used(), "4");
  EXPECT_EQ(world_.HoldCount(), 0);
}

TEST_F(Templates, ATemplateInheritsNoRoomFromTheBindingOfAFinishedNamesake) {
  const Json job = Job("job", 4);
  Limit("4");
  world_.Given({job});
  Json binding = BindingOf(job, {{"m1", 4}});
  binding["spec"]["resource"]["uid"] = world_.Stored(job)["metadata"]["uid"];
  world_.Given({binding});
  world_.Force(With(job, "status: {conditions: [{type: Complete, status: 'True'}]}"));
  world_.Given({Binding("other", 3)});
  world_.Delete(job);
  ASSERT_EQ(world_.Used(), "7") << "with no template, the binding's own figures count";
  EXPECT_THAT(world_.Apply(job).message, HasSubstr("requested: cpu=4, used: cpu=3"));
  EXPECT_TRUE(world_.Fits(Job("job", 1)));
}

TEST_F(Templates, WhatWasAcceptedAtApplyPassesAtItsBindingEvenUnderALoweredLimit) {
  Limit("4");
  world_.Given({Deployment("web", 4)});
  Limit("1");
  EXPECT_TRUE(world_.Fits(BindingOf(Deployment("web", 4), {{"m1", 4}})));
}

TEST_F(Templates, ABindingDoesNotGrowBackPastALoweredLimitBeforeTheWatchShowsItsShrink) {
  Limit("10");
  world_.Given({Binding("b", 10)});
  Limit("4");
  ASSERT_TRUE(world_.Commit(world_.Admit(Binding("b", 8))));
  const quota::Verdict early = world_.Admit(Binding("b", 9)).verdict;
  EXPECT_EQ(early.outcome, quota::Outcome::kUnavailable);
  EXPECT_TRUE(early.awaits_reading) << "the review waits for the watch";
  world_.Advance(std::chrono::seconds(5));
  EXPECT_FALSE(world_.Admit(Binding("b", 9)).verdict.admitted()) << "the review's old version shows the shrink";
  EXPECT_TRUE(world_.Admit(Binding("b", 7), true).verdict.admitted());
  world_.Deliver();
  EXPECT_THAT(world_.Apply(Binding("b", 9)).message, HasSubstr("requested: cpu=1, used: cpu=8, limited: cpu=4"));
}

TEST_F(Templates, ABindingGrowsBackWithinItsLimitWithoutWaitingForTheWatch) {
  Limit("10");
  world_.Given({Binding("b", 10)});
  ASSERT_TRUE(world_.Commit(world_.Admit(Binding("b", 8))));
  EXPECT_TRUE(world_.Admit(Binding("b", 10)).verdict.admitted());
}

TEST_F(Templates, ATemplateDoesNotGrowBackPastALoweredLimitBeforeTheWatchShowsItsShrink) {
  Limit("10");
  Run(Deployment("web", 10), {{"m1", 10}});
  Limit("4");
  ASSERT_TRUE(world_.Commit(world_.Admit(Deployment("web", 8))));
  EXPECT_EQ(world_.Admit(Deployment("web", 9)).verdict.outcome, quota::Outcome::kUnavailable);
  world_.Deliver();
  EXPECT_EQ(world_.Apply(Deployment("web", 9)).outcome, quota::Outcome::kDenied);
}

TEST_F(Templates, ABindingDoesNotGrowBackIntoAHoldThatTheWatchHasYetToSettle) {
  Limit("10");
  world_.Given({Binding("b", 8)});
  ASSERT_TRUE(world_.Commit(world_.Admit(Binding("b", 10))));
  ASSERT_TRUE(world_.Commit(world_.Admit(Binding("b", 8))));
  ASSERT_TRUE(world_.Commit(world_.Admit(Quota({{"cpu", "4"}}))));
  EXPECT_EQ(world_.Admit(Binding("b", 9)).verdict.outcome, quota::Outcome::kUnavailable);
}

TEST_F(Templates, ANamesakeDoesNotPassALoweredLimitBeforeTheWatchShowsTheDelete) {
  Limit("10");
  world_.Given({Binding("b", 10)});
  Limit("4");
  world_.Delete(Binding("b", 10), false);
  EXPECT_EQ(world_.Admit(Binding("b", 9)).verdict.outcome, quota::Outcome::kUnavailable);
  world_.Deliver();
  EXPECT_THAT(world_.Apply(Binding("b", 9)).message, HasSubstr("requested: cpu=9, used: cpu=0, limited: cpu=4"));
}

TEST_F(Templates, ADaemonSetsReportedCountIsAlreadyOfAllClusters) {
  Limit("100");
  Json daemons = With(Deployment("agent", 1), "{kind: DaemonSet, spec: {replicas: null}}");
  Run(daemons, {{"m1", 0}, {"m2", 0}}, "Duplicated");
  world_.Force(With(daemons, "status: {desiredNumberScheduled: 7}"));
  EXPECT_EQ(world_.Used(), "7");
}

TEST_F(Templates, KindsOfOneNameInTwoGroupsDoNotBorrowEachOthersCost) {
  Limit("10");
  Run(Job("x", 2, "3"), {{"m1", 2}});
  world_.Given({With(Named("batch.volcano.sh/v1alpha1", "Job", "x"), "spec: {tasks: []}")});
  EXPECT_EQ(world_.Used(), "6");
}

TEST_F(Templates, AnOwnedObjectIsFreeOnlyIfItsOwnerPaysForIt) {
  Limit("2");
  Run(Deployment("web", 2), {{"m1", 2}});
  const auto owned = [&](const Json& object, const Json& owner, const std::string& uid = "") {
    Json child = object;
    child["metadata"]["ownerReferences"] = {
        {{"apiVersion", owner["apiVersion"]},
         {"kind", owner["kind"]},
         {"name", owner["metadata"]["name"]},
         {"uid", uid.empty() ? world_.Stored(owner)["metadata"]["uid"].get<std::string>() : uid},
         {"controller", true}}};
    return child;
  };
  const Json set = With(Deployment("web-1", 2), "kind: ReplicaSet");
  EXPECT_TRUE(world_.Fits(owned(set, Deployment("web", 2))));
  EXPECT_TRUE(world_.Fits(owned(Pod("p", PodSpec("1")), set)));
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "2 0");
  EXPECT_FALSE(world_.Fits(owned(Pod("forged", PodSpec("1")), set, "another-uid")));
  EXPECT_FALSE(world_.Fits(owned(Pod("large", PodSpec("3")), set)));
  EXPECT_FALSE(world_.Fits(BindingOf(Pod("p", PodSpec("1")), {{"m1", 1}}))) << "propagated on its own, it runs as well";
}

TEST_F(Templates, AnAutoscalerNeedsABoundOnlyUnderAnEnforcedQuota) {
  const auto spark = [](const std::string& name) {
    return With(Named("sparkoperator.k8s.io/v1beta2", "SparkApplication", name),
                "spec: {dynamicAllocation: {enabled: true}}");
  };
  world_.Given({Annotated(Quota({{"cpu", "100"}}), "fedquota.io/mode", "audit")});
  EXPECT_TRUE(world_.Fits(spark("before")));
  Limit("100");
  EXPECT_THAT(world_.Apply(spark("after")).message, HasSubstr("spec.dynamicAllocation.maxExecutors: must be set"));
  EXPECT_TRUE(world_.Fits(With(spark("before"), "spec: {driver: {cores: 2}}")));
}

Json Evicted(Json binding, const std::string& from, int replicas, int wanted) {
  binding["spec"]["replicas"] = wanted;
  binding["spec"]["gracefulEvictionTasks"] = {{{"fromCluster", from}, {"replicas", replicas}}};
  return binding;
}

TEST_F(Templates, AFailoverNeedsNoMoreAndLosesNothing) {
  Limit("40");
  world_.Given({Binding("b", 40)});
  for (const Clusters& placed : {Clusters{}, Clusters{{"m2", 15}}, Clusters{{"m2", 40}}}) {
    EXPECT_TRUE(world_.Fits(Evicted(Binding("b", {{"cpu", "1"}}, placed), "m1", 40, 40)));
    EXPECT_FALSE(world_.Fits(Binding("other", 1)));
    EXPECT_EQ(world_.Used(), "40");
  }
}

TEST_F(Templates, ADuplicatedFailoverKeepsItsRoomToo) {
  Limit("4");
  const Json web = Deployment("web", 2);
  Run(web, {{"m1", 2}, {"m2", 2}}, "Duplicated");
  world_.Given({Evicted(BindingOf(web, {{"m2", 2}}, "Duplicated"), "m1", 2, 2)});
  EXPECT_FALSE(world_.Fits(Binding("other", 1)));
  world_.Given({Evicted(BindingOf(web, {{"m2", 2}, {"m3", 2}}, "Duplicated"), "m1", 2, 2)});
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "4 0");
  world_.Given({BindingOf(web, {{"m2", 2}, {"m3", 2}}, "Duplicated"),
                Evicted(BindingOf(web, {{"m2", 2}}, "Duplicated"), "m3", 2, 2),
                BindingOf(web, {{"m2", 2}}, "Duplicated")});
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "2 0") << "with no successor, the room goes when the task does";
}

TEST_F(Templates, ASecondFailoverWhileTheFirstIsPendingIsStillOneCopy) {
  Limit("2");
  const Json web = Deployment("web", 2);
  Run(web, {{"m1", 2}}, "Duplicated");
  for (const Clusters& placed : {Clusters{}, Clusters{{"m3", 2}}}) {
    Json binding = Evicted(BindingOf(web, placed, "Duplicated"), "m1", 2, 2);
    binding["spec"]["gracefulEvictionTasks"].push_back({{"fromCluster", "m2"}, {"replicas", 2}});
    EXPECT_TRUE(world_.Fits(binding));
    EXPECT_EQ(world_.Used(), "2");
  }
}

TEST(TemplateLimits, PromisesDoNotKeepOutTheWritesThatEndThem) {
  World world({.max_holds_per_namespace = 2});
  world.Given({Quota({{"cpu", "1000"}}), Deployment("a", 1), Deployment("b", 1)});
  for (int replicas = 2; replicas < 9; ++replicas) world.Given({Deployment("b", replicas)});
  EXPECT_EQ(world.HoldCount(), 2);
  EXPECT_EQ(world.Apply(Deployment("c", 1)).outcome, quota::Outcome::kThrottled);
  EXPECT_TRUE(world.Fits(BindingOf(Deployment("a", 1), {{"m1", 1}})));
  EXPECT_TRUE(world.Fits(Deployment("c", 1)));
}

Json Scoped(const Strings& limits, const std::string& name, const std::string& term) {
  return Annotated(Quota(limits, name), "fedquota.io/scope-selector", Yaml("matchExpressions: [" + term + ']').dump());
}

Json InClass(const std::string& name, int replicas, const std::string& priority_class) {
  return With(Deployment(name, replicas), "spec: {template: {spec: {priorityClassName: " + priority_class + "}}}");
}

TEST_F(Templates, EachPriorityClassHasItsOwnQuotaAndAMoveIsChargedInFull) {
  world_.Given({Scoped({{"cpu", "4"}}, "high", "{scopeName: PriorityClass, operator: In, values: [high]}"),
                Scoped({{"cpu", "2"}}, "low", "{scopeName: PriorityClass, operator: In, values: [low]}"),
                Quota({{"cpu", "5"}})});
  Run(InClass("a", 3, "high"), {{"m1", 3}});
  EXPECT_THAT(world_.Apply(InClass("b", 3, "low")).ExceededNames(), testing::Contains("low"));
  Run(InClass("b", 2, "low"), {{"m1", 2}});
  EXPECT_THAT(world_.Apply(InClass("b", 2, "high")).message,
              HasSubstr("exceeded quota: high, requested: cpu=2, used: cpu=3"));
  world_.Given({InClass("a", 2, "high"), BindingOf(Deployment("a", 2), {{"m1", 2}}), Binding("fill", 1),
                InClass("b", 2, "high")});
  EXPECT_EQ(world_.Used("cpu", "high") + ' ' + world_.Used("cpu", "low") + ' ' + world_.Used(), "4 0 5");
}

TEST_F(Templates, EveryScopeSelectsItsPods) {
  Run(InClass("high", 1, "high"), {{"m1", 1}});
  Run(Deployment("idle", 2, "0"), {{"m1", 2}});
  Run(With(Job("timed", 4), "spec: {template: {spec: {activeDeadlineSeconds: 9, priorityClassName: low}}}"),
      {{"m1", 4}});
  const Strings pods = {
      {"{scopeName: PriorityClass, operator: In, values: [high, low]}", "5"},
      {"{scopeName: PriorityClass, operator: NotIn, values: [high]}", "6"},
      {"{scopeName: PriorityClass, operator: Exists}", "5"},
      {"{scopeName: PriorityClass, operator: DoesNotExist}", "2"},
      {"{scopeName: BestEffort, operator: Exists}", "2"},
      {"{scopeName: NotBestEffort, operator: Exists}", "5"},
      {"{scopeName: Terminating, operator: Exists}", "4"},
      {"{scopeName: NotTerminating, operator: Exists}, {scopeName: NotBestEffort, operator: Exists}", "1"}};
  for (const auto& [term, expected] : pods) {
    world_.Given({Scoped({{"pods", "99"}}, "budget", term)});
    EXPECT_EQ(world_.Used("pods"), expected) << term;
  }
  for (const char* term : {"{scopeName: Urgent, operator: Exists}", "{scopeName: PriorityClass, operator: In}",
                           "{scopeName: BestEffort, operator: DoesNotExist}",
                           "{scopeName: BestEffort, operator: Exists}, {scopeName: NotBestEffort, operator: Exists}"}) {
    EXPECT_THAT(world_.Apply(Scoped({}, "bad", term)).message,
                HasSubstr("metadata.annotations.fedquota.io/scope-selector: "))
        << term;
  }
}

}  // namespace
}  // namespace fedquota::test
