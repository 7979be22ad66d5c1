// What Works add to an entry, and how their writes are judged.

#include "tests/support/works.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/support/kind_fixtures.h"
#include "tests/support/waiting.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kWorks = "works.work.karmada.io";
constexpr const char* kFailed = "conditions: [{type: Failed, status: 'True'}]";
constexpr const char* kRetaining = "metadata: {labels: {resourcetemplate.karmada.io/retain-replicas: 'true'}}";
constexpr const char* kUnapplied = "status: {conditions: [{type: Applied, status: 'False'}]}";
constexpr const char* kLeaving = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: [karmada]}";

Json Web(int replicas, const char* cpu = "1") { return Deployment("web", replicas, cpu); }
Json WebWork(const std::string& cluster, int replicas, const char* cpu = "1") {
  return WorkOf(Web(replicas, cpu), cluster);
}

// On m1, which runs five replicas.
Json Paused(int replicas, const char* cpu) {
  return With(Reporting(WebWork("m1", replicas, cpu), "replicas: 5"), "spec: {suspendDispatching: true}");
}

Json WebBinding(const Clusters& clusters) {
  int replicas = 0;
  for (const auto& [cluster, count] : clusters) replicas += count;
  return BindingOf(Web(replicas), clusters);
}

class Works : public testing::Test, public World {
 protected:
  // A quota, and Deployment web with pods of 1 CPU, placed and shipped.
  void Ship(int limit, const Clusters& clusters) {
    const Json binding = WebBinding(clusters);
    Given({Quota({{"cpu", std::to_string(limit)}}), Web(binding["spec"]["replicas"]), binding});
    for (const auto& [cluster, replicas] : clusters) Given({WebWork(cluster, replicas)});
  }
};

TEST_F(Works, AnOverrideIsChargedAndOnlyItsExcessIsJudged) {
  Ship(6, {{"m1", 1}, {"m2", 1}});
  EXPECT_EQ(HoldCount(), 0U);
  EXPECT_EQ(Apply(Overridden(WebWork("m1", 1), "spec: {replicas: 10}")).message,
            "exceeded quota: budget, requested: cpu=9, used: cpu=2, limited: cpu=6");
  EXPECT_TRUE(Fits(Overridden(WebWork("m1", 1), "spec: {replicas: 5}")));
  EXPECT_EQ(Used(), "6");
  EXPECT_FALSE(Fits(WebWork("m2", 1, "2")));
  EXPECT_TRUE(Fits(WebWork("m1", 1)));
  EXPECT_EQ(Used(), "2");
}

TEST_F(Works, AnOverrideThatLowersACostFreesNothingThatIsPlaced) {
  Ship(4, {{"m1", 4}});
  EXPECT_TRUE(Fits(WebWork("m1", 1, "100m")));
  EXPECT_EQ(Used(), "4");
}

TEST_F(Works, TwoOverridesInFlightCannotBothTakeTheLastRoom) {
  Ship(5, {{"m1", 1}, {"m2", 1}});
  EXPECT_TRUE(Admit(WebWork("m1", 3)).verdict.admitted());
  EXPECT_TRUE(Admit(WebWork("m1", 3)).verdict.admitted()) << "a retry";
  EXPECT_EQ(Held(), "2");
  EXPECT_FALSE(Admit(WebWork("m2", 3)).verdict.admitted());
  EXPECT_FALSE(Admit(Binding("other", 2)).verdict.admitted());
  Restart();
  Sync();
  EXPECT_EQ(Held(), "2");
  Advance(61s);
  EXPECT_EQ(Held(), "0");
}

TEST_F(Works, OneThatAddsNothingPassesOverTheLimitAndWithoutASync) {
  Ship(4, {{"m1", 2}, {"m2", 2}});
  Given({Quota({{"cpu", "1"}})});
  Delete(WebWork("m1", 2));
  Restart();
  EXPECT_TRUE(Admit(WebWork("m1", 2)).verdict.admitted());
  EXPECT_TRUE(Admit(WebWork("m2", 1)).verdict.admitted());
  EXPECT_EQ(Admit(WebWork("m2", 3)).verdict.outcome, quota::Outcome::kUnavailable);
  EXPECT_EQ(HoldCount(), 0U);
}

TEST_F(Works, GrowthBehindAShrinkThatIsNotSeenYetIsStillGrowth) {
  Ship(6, {{"m1", 1}});
  Given({WebWork("m1", 6)});
  ASSERT_TRUE(Commit(Admit(WebWork("m1", 1))));
  EXPECT_TRUE(Admit(WebWork("m1", 6)).verdict.grows) << "so it needs a leader, and reaches the handover";
}

TEST_F(Works, AnOverrideOfTheScopeMovesTheChargeAndDoesNotDoubleIt) {
  Given({Annotated(Quota({{"cpu", "1"}}, "high"), quota::kScopeAnnotation,
                   R"({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]})")});
  Ship(3, {{"m1", 1}, {"m2", 2}});
  const std::string high = "spec: {template: {spec: {priorityClassName: high}}}";
  EXPECT_TRUE(Fits(Overridden(WebWork("m1", 1), high)));
  EXPECT_EQ(Used() + ' ' + Used("cpu", "high"), "3 1");
  EXPECT_THAT(Apply(Overridden(WebWork("m2", 2), high)).message, HasSubstr("quota: high"));
}

TEST_F(Works, ARebalanceWithOverriddenPodsNeedsNoMoreRoomThanItsEnd) {
  for (const bool grower_first : {false, true}) {
    Given({Quota({{"cpu", "8"}}), Web(4), WebBinding({{"m1", 3}, {"m2", 1}}), WebWork("m2", 1, "2"),
           WebWork("m1", 3, "2")});
    std::vector<Json> steps = {WebBinding({{"m1", 1}, {"m2", 3}}), WebWork("m1", 1, "2"), WebWork("m2", 3, "2")};
    if (grower_first) std::swap(steps[1], steps[2]);
    for (const Json& step : steps) {
      EXPECT_TRUE(Fits(step));
      EXPECT_EQ(Used(), "8");
    }
  }
}

TEST_F(Works, OneWithTheOldCountAndTheDearerPodNeedsRoomWhateverTheBindingSaysByThen) {
  Ship(10, {{"m1", 10}});
  Given({With(WebBinding({{"m1", 10}}), "spec: {suspension: {scheduling: true}}"), Web(1, "10")});
  EXPECT_THAT(Apply(WebWork("m1", 10, "10")).message, HasSubstr("requested: cpu=90, used: cpu=10"));
  Advance(10min);
  EXPECT_EQ(Used(), "10");
  EXPECT_FALSE(Fits(WebWork("m1", 10, "10")));
  Given({WebBinding({{"m1", 1}})});
  EXPECT_FALSE(Fits(WebWork("m1", 10, "10")));
  EXPECT_TRUE(Fits(WebWork("m1", 1, "10")));
  EXPECT_EQ(Used(), "10");
}

TEST_F(Works, ThoseOfAResizeShareItsRoomAlsoWhileInFlight) {
  Ship(12, {{"m1", 1}, {"m2", 1}, {"m3", 1}});
  Given({Web(2, "6")});
  EXPECT_TRUE(Admit(WebWork("m1", 1, "6")).verdict.admitted());
  EXPECT_FALSE(Admit(WebWork("m2", 1, "6")).verdict.admitted()) << "6, 6 and 1";
  Given({Quota({{"cpu", "13"}})});
  EXPECT_TRUE(Fits(WebWork("m2", 1, "6")));
  EXPECT_FALSE(Fits(Binding("other", 1)));
}

TEST_F(Works, ANewOneIsNotMadeAtTheOldCountEither) {
  Given({Quota({{"cpu", "10"}}), Web(10), WebBinding({{"m1", 10}}), Web(1, "10")});
  EXPECT_FALSE(Fits(WebWork("m1", 10, "10")));
}

TEST_F(Works, ReplicasThatMoveOffARefusedOneNeedRoom) {
  Ship(10, {{"m1", 8}, {"m2", 2}});
  const auto dear = [](int replicas) { return Overridden(WebWork("m1", replicas, "9"), "{}"); };
  EXPECT_FALSE(Fits(dear(8)));
  EXPECT_THAT(Apply(WebBinding({{"m1", 2}, {"m2", 8}})).message, HasSubstr("requested: cpu=6, used: cpu=10"));
  Advance(2min);
  ASSERT_TRUE(Fits(WebBinding({{"m1", 2}, {"m2", 8}}))) << "Karmada has not tried the override again";
  EXPECT_FALSE(Fits(dear(2)));
  EXPECT_THAT(Apply(WebWork("m2", 8)).message, HasSubstr("requested: cpu=6, used: cpu=10"));
  Given({WebWork("m1", 2)});
  EXPECT_TRUE(Fits(WebWork("m2", 8)));
  EXPECT_EQ(Used(), "10");
}

TEST_F(Works, UnderAnOverridePolicyOneGrowsOnlyAfterTheOthersHaveShrunk) {
  Ship(10, {{"m1", 8}, {"m2", 2}});
  Force(OverrideFor(Web(10), "m1", "/no/such/path", 1));
  Given({WebBinding({{"m1", 2}, {"m2", 8}})});
  EXPECT_FALSE(Fits(WebWork("m2", 8)));
  Given({Quota({{"cpu", "16"}}), WebWork("m2", 8)});
  EXPECT_EQ(Used(), "16");
  Given({WebWork("m1", 2)});
  EXPECT_EQ(Used(), "10");
}

TEST_F(Works, TheRoomOfDescheduledReplicasIsKeptForTheirMove) {
  Ship(10, {{"m1", 10}});
  Given({BindingOf(Web(10), {{"m1", 4}}), WebWork("m1", 4)});
  EXPECT_EQ(Used() + ' ' + Held(), "4 6");
  EXPECT_FALSE(Fits(Binding("other", 1)));
  EXPECT_TRUE(Fits(WebBinding({{"m1", 4}, {"m2", 6}})));
  EXPECT_EQ(Used() + ' ' + Held(), "10 0");

  Given({BindingOf(Web(10), {{"m1", 4}}), Web(5)});
  EXPECT_EQ(Held(), "1") << "only for what the template still wants";
}

TEST_F(Works, ACountThatAnOverrideSetsIsNotExpectedToFollowTheBinding) {
  Ship(4, {{"m1", 3}, {"m2", 1}});
  Given({Overridden(WebWork("m1", 3), "spec: {replicas: 3}")});
  EXPECT_FALSE(Fits(WebBinding({{"m1", 1}, {"m2", 3}})));
}

TEST_F(Works, OneThatIsNeverRewrittenCountsAsItIsAfterTheWindow) {
  Ship(4, {{"m1", 3}, {"m2", 1}});
  Given({WebBinding({{"m1", 1}, {"m2", 3}}), WebWork("m2", 3)});
  Restart();
  Sync();
  Advance(59s);
  EXPECT_EQ(Used(), "4");
  Advance(2s);
  EXPECT_EQ(Used(), "6");
  Given({WebBinding({{"m1", 2}, {"m2", 2}}), WebWork("m2", 2)});
  EXPECT_EQ(Used(), "5") << "another change of the binding does not hide it again";
}

TEST_F(Works, OneWhoseRewriteIsRefusedCountsAsItIsAtOnce) {
  Ship(4, {{"m1", 3}, {"m2", 1}});
  Given({WebBinding({{"m1", 1}, {"m2", 3}}), WebWork("m2", 3)});
  EXPECT_FALSE(Fits(WebWork("m1", 1, "16")));
  EXPECT_EQ(Used(), "6");
}

TEST_F(Works, WhatAnOverrideAddsIsKeptWhileItsWorkloadMoves) {
  Ship(8, {{"m1", 2}});
  Given({WebWork("m1", 2, "4"), WebBinding({{"m2", 2}})});
  EXPECT_EQ(Used(), "8");
  Delete(WebWork("m1", 2));
  EXPECT_EQ(Used() + ' ' + Held(), "2 6");
  EXPECT_FALSE(Fits(Binding("other", 1)));
  EXPECT_TRUE(Fits(WebWork("m2", 2, "4")));
  EXPECT_EQ(Used() + ' ' + Held(), "8 0");
  EXPECT_EQ(HoldCount(), 0U);
}

TEST_F(Works, AGracefulFailoverCountsOnceHoweverLongItTakes) {
  Ship(4, {{"m1", 4}});
  const std::string task = "spec: {replicas: 4, gracefulEvictionTasks: [{fromCluster: m1, replicas: 4}]}";
  for (const Json& step : {With(WebBinding({}), task), With(WebBinding({{"m2", 4}}), task), WebWork("m2", 4)}) {
    EXPECT_TRUE(Fits(step));
    EXPECT_EQ(Used(), "4");
  }
  Advance(10min);
  EXPECT_EQ(Used(), "4");
  Given({WebBinding({{"m2", 4}})});
  EXPECT_EQ(Used(), "4");
  Force(With(WebWork("m1", 4), kLeaving));
  Advance(10min);
  EXPECT_EQ(Used(), "4");
}

TEST_F(Works, ACopyThatIsNeverPurgedCountsOnTop) {
  Ship(7, {{"m1", 4}});
  const std::string task =
      "spec: {replicas: 4, gracefulEvictionTasks: [{fromCluster: m1, replicas: 4, suppressDeletion: true}]}";
  Given({With(WebBinding({}), task)});
  EXPECT_EQ(Used(), "4");
  EXPECT_FALSE(Fits(With(WebBinding({{"m2", 4}}), task)));
  Given({Quota({{"cpu", "8"}}), With(WebBinding({{"m2", 4}}), task), WebWork("m2", 4)});
  EXPECT_EQ(Used(), "8");
  Force(Reporting(WebWork("m1", 4), "replicas: 6"));
  EXPECT_EQ(Used(), "10");
}

TEST_F(Works, ACopyWithALongerGracePeriodThanKarmadasOwnCountsOnTop) {
  Ship(4, {{"m1", 4}});
  const auto moved = [&](int seconds) {
    return With(WebBinding({{"m2", 4}}),
                "spec: {gracefulEvictionTasks: [{fromCluster: m1, replicas: 4, gracePeriodSeconds: " +
                    std::to_string(seconds) + "}]}");
  };
  EXPECT_FALSE(Fits(moved(601)));
  EXPECT_TRUE(Fits(moved(600)));
}

TEST_F(Works, OneThatKarmadaHasLostTrackOfCountsOnTopAfterTheWindow) {
  Ship(4, {{"m1", 4}});
  Given({WebBinding({{"m2", 4}}), WebWork("m2", 4)});
  EXPECT_EQ(Used(), "4");
  Advance(61s);
  EXPECT_EQ(Used(), "8");
}

TEST_F(Works, RoomComesBackWithTheWorksAndNotWithTheBinding) {
  Ship(4, {{"m1", 2}, {"m2", 2}});
  Delete(Web(4));
  Delete(WebBinding({}));
  EXPECT_EQ(Used(), "4");
  EXPECT_TRUE(Admit(Binding("other", 1)).verdict.may_clear);
  Delete(WebWork("m1", 2));
  Delete(WebWork("m2", 2));
  EXPECT_EQ(Used(), "0");
}

TEST_F(Works, RetainedReplicasAreChargedAndCatchingUpWithThemIsAdmitted) {
  Ship(6, {{"m1", 3}, {"m2", 3}});
  const auto retained = [](const std::string& cluster, int replicas, int reported) {
    return Reporting(WorkOf(With(Web(replicas), kRetaining), cluster), "replicas: " + std::to_string(reported));
  };
  Force(retained("m1", 3, 22));
  Force(retained("m2", 3, 3));
  for (const Json& step :
       {Web(25), WebBinding({{"m1", 12}, {"m2", 13}}), retained("m1", 12, 22), retained("m2", 13, 3)}) {
    EXPECT_EQ(Apply(step).message, "");
    EXPECT_EQ(Used() + ' ' + Held(), "25 0");
  }
  EXPECT_THAT(Apply(Web(26)).message, HasSubstr("requested: cpu=1,"));
}

TEST_F(Works, ANewClusterBesideRetainedReplicasIsGrowth) {
  Ship(4, {{"m1", 4}});
  Force(Reporting(WorkOf(With(Web(4), kRetaining), "m1"), "replicas: 4"));
  EXPECT_THAT(Apply(WebBinding({{"m1", 2}, {"m2", 2}})).message, HasSubstr("requested: cpu=2,"));
}

TEST_F(Works, AnyScaleDownIsAdmittedWhileOverridesKeepTheCount) {
  Ship(10, {{"m1", 5}, {"m2", 5}});
  for (const char* cluster : {"m1", "m2"}) Given({Overridden(WebWork(cluster, 5), "spec: {replicas: 5}")});
  for (int replicas = 9; replicas >= 0; --replicas) EXPECT_EQ(Apply(Web(replicas)).message, "");
}

TEST_F(Works, PodsThatTheMemberHasRefusedToReplaceKeepTheirPrice) {
  Given(
      {Quota({{"cpu", "16"}}), Web(4, "4"), WebBinding({{"m1", 4}}), WebWork("m1", 4, "4"), Web(4), WebWork("m1", 4)});
  Force(With(WebWork("m1", 4), kUnapplied));
  Given({Web(4, "10m"), With(WebWork("m1", 4, "10m"), kUnapplied)});
  EXPECT_EQ(Used(), "16");
  Force(WebWork("m1", 4, "10m"));
  EXPECT_EQ(Used(), "40m");
}

TEST_F(Works, AResizeUnderAPauseIsNotMultipliedByTheMembersCount) {
  Ship(5, {{"m1", 5}});
  Given({Paused(5, "1"), Web(1), WebBinding({{"m1", 1}}), Paused(1, "1"), Web(1, "5")});
  EXPECT_TRUE(Fits(Paused(1, "5")));
  EXPECT_EQ(Used(), "5");
}

TEST_F(Works, AnEvictedCopyIsNotOffsetByOneThatDoesNotReplaceIt) {
  Ship(16, {{"m1", 1}, {"m2", 1}});
  Given({WebWork("m1", 1, "8"), WebWork("m2", 1, "8"),
         With(WebBinding({{"m2", 1}, {"m3", 1}}), "spec: {gracefulEvictionTasks: [{fromCluster: m1, replicas: 1}]}"),
         WebWork("m3", 1)});
  Advance(5min);
  EXPECT_EQ(Used(), "16");
  Given({WebBinding({{"m2", 1}, {"m3", 1}})});
  Delete(WebWork("m1", 1));
  EXPECT_EQ(Used(), "9");
}

TEST_F(Works, MoreCompletionsForAJobThatIsPartlyDoneAreJudgedAtApply) {
  const Json job = With(Job("batch", 4), "spec: {completions: 4}");
  Given({Quota({{"cpu", "4"}}), job, BindingOf(job, {{"m1", 4}}, "Duplicated"), WorkOf(job, "m1")});
  Force(Reporting(WorkOf(job, "m1"), "{succeeded: 1, active: 3}"));
  EXPECT_THAT(Apply(With(job, "spec: {parallelism: 10, completions: 10}")).message,
              HasSubstr("requested: cpu=6, used: cpu=3"));
}

TEST_F(Works, OverridesOfTheNameCannotPileThemUp) {
  Ship(4, {{"m1", 1}});
  for (int i = 2; i <= 5; ++i)
    EXPECT_EQ(Fits(With(WebWork("m1", 0), "metadata: {name: n" + std::to_string(i) + '}')), i <= 4);
}

TEST_F(Works, AShrinkThatTheMemberHasRefusedFreesNothing) {
  Ship(4, {{"m1", 4}});
  Given({Web(1), WebBinding({{"m1", 1}})});
  Force(With(Reporting(WebWork("m1", 1), "replicas: 4"), kUnapplied));
  EXPECT_EQ(Used(), "4");
}

TEST_F(Works, WhileDispatchingIsPausedTheMemberKeepsItsCountAndItsPods) {
  Given({Quota({{"cpu", "10"}}), Web(5, "2"), WebBinding({{"m1", 5}}), WebWork("m1", 5, "2")});

  const std::string suspension = "spec: {suspension: {dispatching: true}}";
  Given({With(WebBinding({{"m1", 5}}), suspension), Paused(5, "2"), Web(2), With(WebBinding({{"m1", 2}}), suspension),
         Paused(2, "1")});
  Advance(61s);
  EXPECT_EQ(Used(), "10");
  EXPECT_FALSE(Fits(Deployment("other", 8)));
  Given({WebBinding({{"m1", 2}}), WebWork("m1", 2)});
  EXPECT_EQ(Used(), "2");
}

TEST_F(Works, ReplicasCannotBeMovedOffAClusterThatIsPausedInTheSameWrite) {
  Ship(4, {{"m1", 3}, {"m2", 1}});
  EXPECT_FALSE(Fits(
      With(WebBinding({{"m1", 1}, {"m2", 3}}), "spec: {suspension: {dispatchingOnClusters: {clusterNames: [m1]}}}")));
}

TEST_F(Works, EachCopyOfAJobEndsByItsOwnWorkWhateverTheTemplateSays) {
  const Json job = With(Job("batch", 4, "2"), "spec: {completions: 8}");
  const Json half = With(job, "spec: {parallelism: 2, completions: 4}");
  Given({Quota({{"cpu", "8"}, {"count/jobs.batch", "1"}}), job, BindingOf(job, {{"m1", 2}, {"m2", 2}}),
         WorkOf(half, "m1"), WorkOf(half, "m2")});
  Force(With(job, "status: {conditions: [{type: Complete, status: 'True'}]}"));
  EXPECT_EQ(Used(), "8") << "a tenant may write that status";
  Force(Reporting(WorkOf(half, "m1"), kFailed));
  EXPECT_EQ(Used(), "4");
  Force(Reporting(WorkOf(half, "m2"), "{succeeded: 3, active: 1}"));
  EXPECT_EQ(Used(), "2");
  Force(Reporting(WorkOf(half, "m2"), "{succeeded: 4, conditions: [{type: Complete, status: 'True'}]}"));
  EXPECT_EQ(Used() + ' ' + Used("count/jobs.batch"), "0 0");
}

TEST_F(Works, PodsThatOutliveAJobCountOnTheirOwnCluster) {
  Json job = KindFixtureNamed("TFJob/parameter-servers-outlive-the-job");
  const std::string ended = job["status"].dump();
  job.erase("status");
  Given({Quota({{"cpu", "18"}}), job, BindingOf(job, {{"m1", 0}, {"m2", 0}}, "Duplicated"), WorkOf(job, "m1"),
         WorkOf(job, "m2")});
  Force(Reporting(WorkOf(job, "m1"), ended));
  EXPECT_EQ(Used(), "17");
  Force(Reporting(WorkOf(job, "m2"), ended));
  EXPECT_EQ(Used(), "16");
}

TEST_F(Works, ARayServiceThatIsDividedHasAHeadOnEachClusterAndSharesItsWorkers) {
  const Json service = KindFixtureNamed("RayService/service");
  Given({Quota({{"nvidia.com/gpu", "32"}, {"pods", "5"}}), service,
         With(BindingOf(service, {{"m1", 3}, {"m2", 2}}), "spec: {replicas: 5}")});
  for (const auto& [cluster, workers] : Clusters{{"m1", 2}, {"m2", 1}}) {
    Json copy = service;
    copy["spec"]["rayClusterConfig"]["workerGroupSpecs"][0]["replicas"] = workers;
    EXPECT_TRUE(Fits(WorkOf(copy, cluster)));
  }
  EXPECT_EQ(Used("pods") + ' ' + Used("nvidia.com/gpu"), "5 24");
}

TEST_F(Works, AnEndedJobThatMovesRunsAgainAndIsJudged) {
  const Json job = Job("batch", 4);
  Given({Quota({{"cpu", "4"}}), job, BindingOf(job, {{"m1", 4}}), WorkOf(job, "m1")});
  Force(Reporting(WorkOf(job, "m1"), kFailed));
  Given({Binding("other", 1)});
  EXPECT_FALSE(Fits(BindingOf(job, {{"m2", 4}})));
}

TEST_F(Works, CompletionsThatKarmadaDividesUnevenlyAreNoExcess) {
  const Json job = With(Job("batch", 4), "spec: {completions: 3}");
  Given({Quota({{"cpu", "3"}}), job, BindingOf(job, {{"m1", 2}, {"m2", 2}})});
  for (const auto& [cluster, completions] : Clusters{{"m1", 2}, {"m2", 1}}) {
    EXPECT_TRUE(
        Fits(WorkOf(With(job, "spec: {parallelism: 2, completions: " + std::to_string(completions) + '}'), cluster)));
    EXPECT_EQ(Used(), "3");
  }
}

TEST_F(Works, ASuspendedJobIsJudgedWhenItOrAnOverrideResumesIt) {
  const Json job = With(Job("batch", 4), "spec: {suspend: true}");
  Given({Quota({{"cpu", "3"}}), job, BindingOf(job, {{"m1", 4}}), WorkOf(job, "m1")});
  EXPECT_FALSE(Fits(Job("batch", 4)));
  EXPECT_FALSE(Fits(WorkOf(Job("batch", 4), "m1")));
}

TEST_F(Works, AnEndedSparkApplicationThatIsEditedKeepsItsRoomUntilItRunsAgain) {
  const Json app = With(Named("sparkoperator.k8s.io/v1beta2", "SparkApplication", "pi"),
                        "spec: {driver: {cores: 1}, executor: {cores: 1, instances: 2}}");
  const std::string ended = "applicationState: {state: COMPLETED}";
  Given({Quota({{"cpu", "3"}}), app, BindingOf(app, {{"m1", 0}}, "Duplicated"), WorkOf(app, "m1")});
  Force(Reporting(WorkOf(app, "m1"), ended));
  EXPECT_EQ(Used(), "0");
  const Json edited = WorkOf(With(app, "spec: {arguments: [again]}"), "m1");
  Given({Binding("other", 1)});
  EXPECT_FALSE(Fits(Reporting(edited, ended)));
  Delete(Binding("other", 1));
  EXPECT_TRUE(Fits(Reporting(edited, ended)));
  EXPECT_EQ(Used() + ' ' + Held(), "0 3");
  Force(Reporting(WorkOf(app, "m2"), ended));
  Given({BindingOf(app, {{"m1", 0}, {"m2", 0}}, "Duplicated")});
  EXPECT_FALSE(Fits(Reporting(WorkOf(With(app, "spec: {arguments: [again]}"), "m2"), ended))) << "that room is m1's";
  Force(Reporting(edited, "applicationState: {state: RUNNING}"));
  EXPECT_EQ(Used() + ' ' + Held(), "3 0");
}

TEST_F(Works, ADaemonSetsPodsAreCountedOnceAndAtTheirOverriddenPrice) {
  const Json set = With(Web(1), "{kind: DaemonSet, spec: {replicas: null}}");
  Given({Quota({{"cpu", "9"}}), set, BindingOf(set, {{"m1", 0}, {"m2", 0}}, "Duplicated"), WorkOf(set, "m1"),
         WorkOf(set, "m2")});
  Force(Reporting(WorkOf(set, "m1"), "desiredNumberScheduled: 2"));
  Force(Reporting(WorkOf(set, "m2"), "desiredNumberScheduled: 3"));
  EXPECT_EQ(Used(), "5");
  Force(With(set, "status: {desiredNumberScheduled: 5}"));
  EXPECT_EQ(Used(), "5");
  const Json dearer = With(Web(1, "3"), "{kind: DaemonSet, spec: {replicas: null}}");
  EXPECT_FALSE(Fits(Reporting(WorkOf(dearer, "m2"), "desiredNumberScheduled: 3")));
  EXPECT_TRUE(Fits(Reporting(WorkOf(dearer, "m1"), "desiredNumberScheduled: 2")));
  EXPECT_EQ(Used(), "9");
  EXPECT_TRUE(
      Fits(With(BindingOf(set, {{"m1", 0}, {"m2", 0}}, "Duplicated"), "spec: {suspension: {dispatching: true}}")));
  EXPECT_EQ(Used(), "9");
}

TEST_F(Works, AManifestIsPricedByItsKindsScript) {
  Force(Customization(
      "example.com/v1", "Widget",
      {{"replicaResource", "function GetReplicas(o) return o.spec.size, {resourceRequest = {cpu = '1'}} end"}}));
  const Json widget = With(Named("example.com/v1", "Widget", "w"), "spec: {size: 2}");
  Given({Quota({{"cpu", "4"}}), widget, BindingOf(widget, {{"m1", 2}}, "Duplicated"), WorkOf(widget, "m1")});
  EXPECT_FALSE(Fits(Overridden(WorkOf(widget, "m1"), "spec: {size: 5}")));
  EXPECT_TRUE(Fits(Overridden(WorkOf(widget, "m1"), "spec: {size: 4}")));
  EXPECT_EQ(Used(), "4");
}

TEST_F(Works, OneThatAListFindsGoneOrThatHoldsAnotherKindLeavesItsEntry) {
  Ship(20, {{"m1", 1}, {"m2", 1}});
  Given({WebWork("m1", 5), WebWork("m2", 5)});
  api().Erase(WebWork("m1", 5));
  Relist(kWorks);
  EXPECT_EQ(Used(), "6");
  Force(Overridden(WebWork("m2", 5), "{apiVersion: v1, kind: ConfigMap}"));
  EXPECT_EQ(Used(), "2");
}

TEST_F(Works, NothingOfAManifestIsStored) {
  Ship(4, {{"m1", 1}});
  const std::string secret =
      "spec: {template: {spec: {containers: [{name: c, env: [{name: K, value: hunter2}], resources: {requests: {cpu: "
      "2, memory: hunter2}}}]}}}";
  const quota::Verdict verdict = Apply(Overridden(WebWork("m1", 1), secret));
  Force(WorkOf(With(Named("v1", "Secret", "s"), "stringData: {key: hunter2}"), "m1"));
  EXPECT_EQ(Used(), "2");
  EXPECT_THAT(testing::PrintToString(verdict.warnings) + verdict.message, Not(HasSubstr("hunter2")));
  for (const auto& [key, value] : memory.rows)
    EXPECT_THAT(key + value, Not(testing::AnyOf(HasSubstr("hunter2"), HasSubstr("s-secret"))));
}

TEST_F(Works, TemplatesWhoseBindingsNeedMoreThanWasPromisedDoNotBlockEachOther) {
  const Json a = Deployment("a", 3);
  const Json b = Deployment("b", 3);
  Given({Quota({{"cpu", "8"}}), a, b});
  EXPECT_EQ(Apply(BindingOf(a, {{"m1", 3}, {"m2", 3}}, "Duplicated")).message,
            "exceeded quota: budget, requested: cpu=6, used: cpu=3, limited: cpu=8 (of used, cpu=3 is only held, for "
            "writes not yet stored or placed)");
  EXPECT_TRUE(Fits(BindingOf(b, {{"m1", 3}, {"m2", 3}}, "Duplicated")));
}

TEST_F(Works, AScaleDownOntoMoreClustersIsAdmittedOverTheLimitIfItCostsLess) {
  Given({Quota({{"cpu", "8"}}), Web(4), BindingOf(Web(4), {{"m1", 4}, {"m2", 4}}, "Duplicated"), Quota({{"cpu", "5"}}),
         Web(3)});
  EXPECT_FALSE(Fits(BindingOf(Web(3), {{"m1", 3}, {"m2", 3}, {"m3", 3}}, "Duplicated")));
  Given({Web(2)});
  EXPECT_TRUE(Fits(BindingOf(Web(2), {{"m1", 2}, {"m2", 2}, {"m3", 2}}, "Duplicated")));
  EXPECT_EQ(Used(), "6");
}

// Karmada writes the template, the binding, and then the Works in any order.
TEST_F(Works, EveryStepOfAnyChangeIsAdmittedAndCountsNoMoreThanBeforeOrAfter) {
  constexpr int kLimit = 12;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same changes every time
  Clusters before = {{"m1", 6}, {"m2", 6}};
  Ship(kLimit, before);
  for (int change = 0, used = kLimit; change < 150; ++change) {
    const int replicas = random() % 2 == 0 ? kLimit : 1 + static_cast<int>(random() % kLimit);
    Clusters after;
    for (int i = 0, clusters = 1 + static_cast<int>(random() % 3); i < replicas; ++i) {
      ++after['m' + std::to_string(1 + (change + random() % clusters) % 3)];
    }
    std::vector<std::string> order = {"m1", "m2", "m3"};
    std::ranges::shuffle(order, random);
    SCOPED_TRACE(testing::PrintToString(before) + " to " + testing::PrintToString(after));

    Given({Web(replicas), WebBinding(after)});
    for (const std::string& cluster : order) {
      ASSERT_LE(std::stoi(Used()), std::max(used, replicas));
      ASSERT_GE(std::stoi(Used()), replicas);
      after.contains(cluster) ? Given({WebWork(cluster, after[cluster])}) : Delete(WebWork(cluster, 0));
    }
    ASSERT_EQ(Used(), std::to_string(used = replicas));
    ASSERT_EQ(HoldCount(), 0U);
    before = after;
  }
}

}  // namespace
}  // namespace fedquota::test
