#include "tests/support/budgets.h"

#include <gmock/gmock.h>

#include "tests/support/cluster.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using quota::Outcome;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using Row = quota::BudgetUsage::Row;

// A lab of two teams with 10 CPU each. Vision has the namespaces v1 and v2, and speech has s1.
class Lab : public testing::Test {
 protected:
  Lab() {
    world_.Given({Budget("lab", "{}"), Vision(), Budget("speech", "{parent: lab, nominal: {cpu: 10}}", "speech"),
                  TeamNamespace("v1", "vision"), TeamNamespace("v2", "vision"), TeamNamespace("s1", "speech")});
  }

  static Json Vision(const std::string& more = "{}") {
    return With(Budget("vision", "{parent: lab, nominal: {cpu: 10}}", "vision"), "spec: " + more);
  }
  quota::Verdict Run(const std::string& ns, int cpu, const std::string& name = "b") {
    return world_.Apply(InNamespace(Binding(name, cpu), ns));
  }
  quota::Verdict Ask(const std::string& ns, int cpu) {
    return world_.Admit(InNamespace(Binding("probe", cpu), ns), true).verdict;
  }
  // The most that fits.
  int Room(const std::string& ns) {
    int room = 0;
    while (room < 99 && Ask(ns, room + 1).admitted()) ++room;
    return room;
  }
  std::string Figure(quota::Quantity Row::*which, const std::string& budget) {
    return world_.replica().Figure(which, budget);
  }
  std::string Reason(const std::string& budget, const std::string& type) {
    world_.WriteBudgetStatus();
    const Json stored = world_.Stored(Budget(budget, "{}"));
    for (const Json& condition : stored["status"]["conditions"]) {
      if (condition["type"] == type) return condition["reason"];
    }
    return "no such condition";
  }

  World world_;
};

TEST_F(Lab, ATeamBorrowsIdleRoomAndTheTreeSaysWhose) {
  EXPECT_TRUE(Run("v1", 9).admitted());
  EXPECT_TRUE(Run("v2", 5).admitted());
  EXPECT_EQ(Figure(&Row::used, "vision") + ' ' + Figure(&Row::borrowed, "vision") + ' ' + Figure(&Row::free, "vision"),
            "14 4 6");
  EXPECT_EQ(Figure(&Row::lent, "speech") + ' ' + Figure(&Row::used, "lab") + ' ' + Figure(&Row::owned, "lab"),
            "4 14 20");
  EXPECT_EQ(Room("s1"), 6);
}

TEST_F(Lab, LentRoomIsSharedOutByIdleRoom) {
  world_.Given({Budget("text", "{parent: lab, nominal: {cpu: 40}, lendingLimit: {cpu: 30}}")});
  Run("v1", 18);
  EXPECT_EQ(Figure(&Row::lent, "speech") + ' ' + Figure(&Row::lent, "text") + ' ' + Figure(&Row::lent, "vision"),
            "2 6 0");
}

TEST_F(Lab, ADenialNamesTheBoundAndNoWorkload) {
  Run("s1", 8, "secret");
  EXPECT_EQ(Ask("v1", 13).message,
            "exceeded quota: Budget/lab, requested: cpu=13, used: cpu=8, limited: cpu=20 by its total, as an ancestor "
            "of Budget vision");
  world_.Given({Vision("{borrowingLimit: {cpu: 1}}")});
  EXPECT_EQ(Ask("v1", 12).message,
            "exceeded quota: Budget/vision, requested: cpu=12, used: cpu=0, limited: cpu=11 by its nominal and its "
            "borrowing limit");
  world_.Given({Vision("{borrowingLimit: {cpu: 0}}")});
  EXPECT_THAT(Ask("v1", 11).message, testing::EndsWith("limited: cpu=10 by its own nominal"));
  world_.Given({Vision("{namespaceLimit: {cpu: 3}}")});
  EXPECT_THAT(Ask("v1", 4).message, testing::EndsWith("limited: cpu=3 by its namespaceLimit"));
}

TEST_F(Lab, KeptRoomIsThereEvenWhenTheTreeIsOver) {
  Run("s1", 20);
  world_.Given({Vision("{lendingLimit: {cpu: 6}}")});
  EXPECT_EQ(Figure(&Row::over, "lab"), "4");
  EXPECT_EQ(Room("v1"), 4);
  EXPECT_EQ(Ask("s1", 1).outcome, Outcome::kDenied);
  EXPECT_TRUE(Run("s1", 19).admitted());
}

TEST_F(Lab, HoldsOfAllNamespacesCountAndComeBack) {
  for (const char* ns : {"v1", "v2"}) ASSERT_TRUE(world_.Admit(InNamespace(Binding("lost", 8), ns)).verdict.admitted());
  EXPECT_THAT(Ask("s1", 5).message, HasSubstr("of used, cpu=16 is only held"));
  world_.Restart();
  world_.Sync();
  EXPECT_EQ(Room("s1"), 4);
  world_.Advance(61s);
  EXPECT_EQ(Room("s1"), 20);
}

TEST_F(Lab, AWorkloadItsBindingAndItsRetryCountOnce) {
  const Json web = InNamespace(Deployment("web", 20), "v1");
  ASSERT_TRUE(world_.Admit(web).verdict.admitted());
  world_.Given({web, InNamespace(BindingOf(web, {{"m1", 20}}), "v1")});
  EXPECT_EQ(Figure(&Row::used, "lab") + ' ' + Figure(&Row::held, "lab"), "20 0");
}

TEST_F(Lab, AnOverrideAndADeviceAreJudged) {
  const Json web = InNamespace(Deployment("web", 2), "v1");
  world_.Given({web, InNamespace(BindingOf(web, {{"m1", 2}}), "v1")});
  EXPECT_EQ(world_.Apply(WorkOf(Deployment("web", 21), "m1", "v1")).outcome, Outcome::kDenied);
  world_.Given({WorkOf(Deployment("web", 7), "m1", "v1"),
                Budget("lab", "nominal: {nic.deviceclass.resource.k8s.io/devices: 3}")});
  EXPECT_EQ(Figure(&Row::used, "vision"), "7");
  EXPECT_TRUE(world_.Fits(World::On("m1", InNamespace(Claim("c", "nic", 2), "v1"))));
  EXPECT_FALSE(world_.Fits(World::On("m2", InNamespace(Claim("c", "nic", 2), "s1"))));
  EXPECT_TRUE(world_.Fits(World::On("m2", InNamespace(Claim("c", "nic", 2), "only-on-the-member"))));
}

TEST_F(Lab, AWriteMustFitItsQuotaAndEveryTree) {
  world_.Given(
      {InNamespace(Quota({{"cpu", "7"}}), "v1"), Budget("all", "{namespaceSelector: {}, nominal: {cpu: 12}}")});
  EXPECT_EQ(Room("v1"), 7);
  Run("s1", 9);
  EXPECT_EQ(Room("v1"), 3);
}

TEST_F(Lab, WhatNoNominalNamesIsNotLimitedAndWhatOneNamesIsZeroForTheOthers) {
  const Json large = InNamespace(Binding("b", {{"cpu", "1"}, {"memory", "1Ti"}}, {{"m1", 1}}), "v1");
  EXPECT_TRUE(world_.Admit(large, true).verdict.admitted());
  world_.Given({Budget("text", "{parent: lab, nominal: {memory: 2Ti}, lendingLimit: {memory: 0}}")});
  EXPECT_EQ(world_.Admit(large, true).verdict.outcome, Outcome::kDenied);
}

TEST_F(Lab, ANamespaceIsUnderItsBudgetBeforeTheWatchShowsIt) {
  world_.Given({Vision("{namespaceLimit: {cpu: 3}}")});
  EXPECT_TRUE(Ask("v3", 1).awaits_reading);
  EXPECT_EQ(Ask("v3", 1).outcome, Outcome::kUnavailable);
  world_.Commit(world_.Admit(TeamNamespace("v3", "vision")));
  EXPECT_EQ(Room("v3"), 3);
  world_.Given({TeamNamespace("x", "other")});
  EXPECT_EQ(Room("x"), 99);
}

TEST_F(Lab, LabelsThatAreNeverStoredHoldAnotherTeamsRoomOnlyForAMoment) {
  world_.Given({TeamNamespace("x", "other")});
  Run("x", 50);
  world_.Admit(TeamNamespace("x", "vision"));
  EXPECT_EQ(Room("v1"), 0);
  world_.Advance(1s);
  EXPECT_EQ(Room("v1"), 20);
  Json huge = TeamNamespace("huge", "vision");
  for (int i = 0; i < 1000; ++i) huge["metadata"]["labels"]["label-" + std::to_string(i)] = "x";
  EXPECT_EQ(world_.Admit(huge).verdict.hold_id, 0);
}

TEST_F(Lab, ANamespaceThatIsMadeAgainHasItsNewLabelsWhileTheWatchLags) {
  world_.Given({TeamNamespace("x", "other")});
  world_.api().Erase(TeamNamespace("x", "other"));
  world_.Commit(world_.Admit(TeamNamespace("x", "vision")));
  world_.Advance(5s);
  EXPECT_EQ(Room("x"), 20);
}

TEST_F(Lab, ABudgetAndItsEditsAreInForceBeforeTheWatchShowsThem) {
  const Flight tighter = world_.Admit(Vision("{borrowingLimit: {cpu: 2}}"));
  EXPECT_EQ(Room("v1"), 12);
  world_.Advance(61s);
  EXPECT_EQ(Room("v1"), 20) << "it was never stored";
  world_.Commit(world_.Admit(Budget("lab", "nominal: {cpu: 5}")));
  EXPECT_TRUE(Ask("v1", 25).may_clear);
  world_.Deliver();
  EXPECT_EQ(Room("v1"), 25);
}

TEST_F(Lab, EachOfSeveralEditsInFlightIsInForceSinceAnyMayWin) {
  const Flight tightest = world_.Admit(Vision("{borrowingLimit: {cpu: 2}}"));
  world_.Admit(Vision("{borrowingLimit: {cpu: 7}}"));
  EXPECT_EQ(Room("v1"), 12);
  ASSERT_TRUE(world_.Commit(tightest));
  world_.Deliver();
  EXPECT_EQ(Room("v1"), 12);
}

TEST_F(Lab, ABudgetHasOnlyAFewEditsInFlight) {
  const auto edit = [&](int cpu) { return Vision("{borrowingLimit: {cpu: " + std::to_string(cpu) + "}}"); };
  for (int cpu = 1; cpu <= 7; ++cpu) EXPECT_TRUE(world_.Admit(edit(cpu)).verdict.admitted()) << cpu;
  EXPECT_EQ(world_.Admit(edit(8)).verdict.outcome, quota::Outcome::kThrottled);
  world_.Advance(61s);
  EXPECT_TRUE(world_.Admit(edit(8)).verdict.admitted());
}

TEST_F(Lab, AnEditOutOfAuditModeDeniesBeforeTheWatchShowsIt) {
  world_.Given({Annotated(Budget("lab", "{}"), "fedquota.io/mode", "audit")});
  EXPECT_EQ(Ask("v1", 21).outcome, quota::Outcome::kAudited);
  world_.Admit(Budget("lab", "{}"));
  EXPECT_EQ(Ask("v1", 21).outcome, quota::Outcome::kDenied);
}

TEST_F(Lab, RelabellingAndEditsMoveUsageAndRefuseOnlyGrowth) {
  Run("v1", 8);
  Run("s1", 9);
  world_.Given({Budget("speech", "{parent: lab, nominal: {cpu: 10}, borrowingLimit: {cpu: 0}}", "speech")});
  world_.Commit(world_.Admit(TeamNamespace("v1", "speech")));
  EXPECT_EQ(Room("s1"), 0);
  world_.Deliver();
  EXPECT_EQ(Figure(&Row::used, "speech") + ' ' + Figure(&Row::used, "vision"), "17 0");
  EXPECT_TRUE(Run("v1", 7).admitted());
  EXPECT_FALSE(Run("v1", 8).admitted());
  world_.Given({Budget("speech", "{nominal: {cpu: 10}}", "vision")});
  EXPECT_EQ(Figure(&Row::used, "speech") + ' ' + Figure(&Row::used, "lab") + ' ' + Figure(&Row::owned, "lab"),
            "0 0 10");
}

TEST_F(Lab, ADenialWaitsForADeleteInItsTreeAndForNoOther) {
  world_.Given({TeamNamespace("x", "other")});
  for (const char* ns : {"s1", "x"}) Run(ns, 20);
  world_.Delete(InNamespace(Binding("b", 1), "x"), false);
  EXPECT_FALSE(Ask("v1", 1).may_clear);
  world_.Delete(InNamespace(Binding("b", 1), "s1"), false);
  EXPECT_TRUE(Ask("v1", 1).may_clear);
}

TEST_F(Lab, OfTwoBudgetsInOneTreeTheOlderHasTheNamespace) {
  const auto born = [](const Json& budget, const std::string& year) {
    return With(budget, "metadata: {creationTimestamp: '" + year + "-01-01T00:00:00Z'}");
  };
  world_.Given({born(Vision(), "2020")});
  EXPECT_THAT(world_.Apply(born(Budget("also", "{parent: lab}", "vision"), "2021")).warnings,
              Contains(HasSubstr("both select namespace v1")));
  EXPECT_THAT(world_.Apply(TeamNamespace("v3", "vision")).warnings, Contains(HasSubstr("both select namespace v3")));
  EXPECT_THAT(world_.Apply(Budget("apart", "{}", "vision")).warnings, IsEmpty());
  Run("v1", 3);
  EXPECT_EQ(Figure(&Row::used, "vision") + ' ' + Figure(&Row::used, "also") + ' ' + Figure(&Row::used, "lab"), "3 0 3");
  EXPECT_EQ(Reason("also", "NamespacesOwned"), "Overlap");
}

TEST_F(Lab, BadInputIsRefusedWithItsField) {
  const std::map<std::string, std::string> cases = {
      {"{parent: vision}", "spec.parent: makes a cycle: lab -> vision -> lab"},
      {"{parent: lab}", "spec.parent: makes a cycle: lab -> lab"},
      {"{nominal: {cpu: -1}}", "spec.nominal.cpu"},
      {"{lendingLimit: {cpus: 1}}", "spec.lendingLimit.cpus: unknown resource name"},
      {"{nominal: {cpu: 1, requests.cpu: 2}}", "is the same resource as cpu"},
      {"{nomnal: {cpu: 1}}", "did you mean nominal?"},
      {"{whenFull: Wait}", "spec.whenFull"},
      {"{weight: 0}", "spec.weight"},
      {"{namespaceSelector: {team: a}}", "spec.namespaceSelector.team"},
      {"{namespaceSelector: {matchLabels: {team: 'a b'}}}", "is not a label value"},
      {"{namespaceSelector: {matchExpressions: [{key: a, operator: In}]}}", "matchExpressions[0]: In needs values"}};
  for (const auto& [spec, cause] : cases) {
    const quota::Verdict verdict = world_.Apply(Budget("lab", spec));
    EXPECT_EQ(verdict.outcome, Outcome::kInvalid) << spec;
    EXPECT_THAT(verdict.message, HasSubstr(cause));
  }
}

TEST_F(Lab, TwoWritesAtOnceCannotMakeACycle) {
  EXPECT_TRUE(world_.Admit(Budget("a", "{parent: b}")).verdict.admitted());
  EXPECT_THAT(world_.Admit(Budget("b", "{parent: a}")).verdict.message, HasSubstr("cycle"));
}

TEST_F(Lab, ATreeIsAtMostEightDeepWhereverItGrows) {
  for (int i = 1; i < 8; ++i)
    world_.Given({Budget("d" + std::to_string(i), i == 1 ? "{}" : "{parent: d" + std::to_string(i - 1) + '}')});
  EXPECT_THAT(world_.Apply(Budget("lab", "{parent: d7}")).message,
              HasSubstr("spec.parent: makes a tree 9 Budgets deep; the limit is 8"));
  world_.Given({Budget("lab", "{parent: d6}"), Budget("d1", "{parent: top}")});
  EXPECT_EQ(world_.Apply(Budget("top", "{}")).outcome, Outcome::kInvalid);
  EXPECT_EQ(world_.Apply(Budget("leaf", "{parent: vision}")).outcome, Outcome::kInvalid);
}

TEST_F(Lab, WhatADeletedParentLimitedStaysLimitedAlsoOnANewDisk) {
  world_.Given({Budget("lab", "nominal: {nvidia.com/gpu: 4}")});
  world_.WriteBudgetStatus();
  world_.Delete(Budget("lab", "{}"));
  EXPECT_EQ(Reason("vision", "Ready"), "ParentMissing");
  world_.Restart(true);
  world_.Sync();
  EXPECT_EQ(Room("v1"), 10);
  EXPECT_THAT(
      world_.Apply(InNamespace(Binding("b", {{"cpu", "1"}, {"nvidia.com/gpu", "1"}}, {{"m1", 1}}), "v1")).message,
      HasSubstr("limited: nvidia.com/gpu=0"));
  world_.Given({Budget("lab", "{}")});
  EXPECT_EQ(Room("v1"), 20);
  EXPECT_EQ(Reason("vision", "Ready"), "AsExpected");
}

TEST_F(Lab, ABudgetThatOnlyBorrowsFromAMissingParentAdmitsNoPod) {
  world_.Given({TeamNamespace("x", "guest")});
  EXPECT_THAT(world_.Apply(Budget("guest", "{parent: typo}", "guest")).warnings, Contains(HasSubstr("does not exist")));
  world_.WriteBudgetStatus();
  EXPECT_EQ(Room("x"), 0);
  world_.Given({Budget("guest", "{parent: typo, nominal: {cpu: 2}}", "guest")});
  EXPECT_EQ(Room("x"), 2);
}

TEST_F(Lab, AStoredCycleIsCutAndStillLimits) {
  world_.Force(Budget("lab", "{parent: vision}"));
  EXPECT_EQ(Room("v1"), 20);
  EXPECT_EQ(Reason("speech", "ParentFound"), "Cycle");
  EXPECT_TRUE(world_.Fits(Budget("lab", "{}")));
}

TEST_F(Lab, AuditModeCoversABudgetAndThoseBelowItButNoAncestor) {
  const auto audited = [](const Json& budget) { return Annotated(budget, "fedquota.io/mode", "audit"); };
  world_.Given({audited(Vision("{borrowingLimit: {cpu: 0}}"))});
  EXPECT_EQ(Ask("v1", 11).outcome, Outcome::kAudited);
  EXPECT_EQ(Ask("v1", 21).outcome, Outcome::kDenied);
  world_.Given({Vision("{borrowingLimit: {cpu: 0}}"), audited(Budget("lab", "{}"))});
  EXPECT_EQ(Ask("v1", 21).outcome, Outcome::kAudited);
  EXPECT_TRUE(Ask("unseen", 1).admitted());
}

TEST_F(Lab, WhatCannotBeCountedIsRefusedUnlessTheBudgetOrAnAncestorOnlyWarns) {
  const Json bare = InNamespace(Deployment("bare", 1, Yaml("containers: [{name: app, image: app}]")), "v1");
  EXPECT_THAT(world_.Admit(bare, true).verdict.message,
              HasSubstr("Budget/vision, because a container does not specify cpu"));
  world_.Given({Annotated(Budget("lab", "{}"), "fedquota.io/uncounted", "warn")});
  const quota::Verdict verdict = world_.Apply(bare);
  EXPECT_TRUE(verdict.admitted());
  EXPECT_THAT(verdict.warnings, Contains(HasSubstr("does not specify cpu")));
}

TEST_F(Lab, ExpressionsSelectAsKubernetesDoes) {
  world_.Given(
      {Budget(
           "rest",
           "{nominal: {cpu: 1}, namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [vision]}, "
           "{key: kubernetes.io/metadata.name, operator: Exists}, {key: free, operator: DoesNotExist}]}}"),
       Named("v1", "Namespace", "bare"), With(TeamNamespace("x", "other"), "metadata: {labels: {free: ''}}")});
  EXPECT_THAT((std::vector{Room("bare"), Room("s1"), Room("v1"), Room("x")}), testing::ElementsAre(1, 1, 20, 99));
}

}  // namespace
}  // namespace fedquota::test
