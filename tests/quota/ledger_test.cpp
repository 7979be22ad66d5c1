// The ledger's rules for bindings and quotas. Those that need real races are in e2e/quota_test.cpp.

#include <gmock/gmock.h>

#include "tests/support/waiting.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using quota::Outcome;
using testing::ElementsAre;
using testing::HasSubstr;

class Ledger : public testing::Test {
 protected:
  World world_;
};

TEST_F(Ledger, RoomComesBackAfterTheWriteWindowAndNotBefore) {
  world_.Given({Quota({{"cpu", "4"}})});
  ASSERT_TRUE(world_.Admit(Binding("lost", 3)).verdict.admitted());
  world_.Advance(59s);
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "0 3");
  EXPECT_EQ(world_.Apply(Binding("b", 4)).message,
            "exceeded quota: budget, requested: cpu=4, used: cpu=3, limited: cpu=4 (of used, cpu=3 is only held, for "
            "writes not yet stored or placed)");
  world_.Advance(1s);
  EXPECT_TRUE(world_.Fits(Binding("b", 4)));
}

TEST_F(Ledger, TimeAloneFreesNothingThatLanded) {
  world_.Given({Quota({{"cpu", "4"}})});
  world_.Commit(world_.Admit(Binding("unseen", 3)));
  world_.Advance(10min);
  EXPECT_EQ(world_.Admit(Binding("b", 2)).verdict.outcome, Outcome::kDenied);
}

TEST_F(Ledger, ARefusalADryRunAndARetryHoldNothingMore) {
  world_.Given({Quota({{"cpu", "4"}}), Binding("b", 1)});
  EXPECT_FALSE(world_.Admit(Binding("b", 5)).verdict.admitted());
  EXPECT_TRUE(world_.Admit(Binding("b", 4), true).verdict.admitted());
  EXPECT_EQ(world_.HoldCount(), 0);
  const Flight first = world_.Admit(Binding("b", 4));
  const Flight retry = world_.Admit(Binding("b", 4));
  EXPECT_TRUE(retry.verdict.admitted());
  EXPECT_EQ(world_.Held(), "3");
  const quota::Object object = world_.replica().Read(retry.object);
  world_.service().admissions.Withdraw(object, retry.verdict.hold_id);
  EXPECT_EQ(world_.Held(), "3") << "the first may still land";
  world_.service().admissions.Withdraw(object, first.verdict.hold_id);
  EXPECT_EQ(world_.Held(), "0");
}

TEST_F(Ledger, ItNoticesWhenItsTotalsAreNotTheSumOfItsEntries) {
  world_.Given({Quota({{"cpu", "4"}}), Binding("b", 1)});
  world_.memory.rows.erase("t/team");
  world_.Restart();
  EXPECT_THROW(world_.Sync(), std::logic_error);
  world_.api().Erase(Binding("b", 1));
  world_.replica().Deliver();
  EXPECT_TRUE(world_.service().upkeep.NeedsRecount()) << "more was taken out than was there";
  world_.service().upkeep.Recount();
  EXPECT_EQ(world_.service().upkeep.BrokenInvariant(), std::nullopt);
}

TEST_F(Ledger, ARetryRenewsItsWindow) {
  world_.Given({Quota({{"cpu", "4"}}), Binding("b", 1)});
  world_.Admit(Binding("b", 4));
  const std::vector<service::ExpiredHold> expired = world_.service().upkeep.Expire(world_.now() + 60s);
  world_.Advance(30s);
  world_.Admit(Binding("b", 4));
  ASSERT_EQ(expired.size(), 1);
  EXPECT_FALSE(world_.service().upkeep.Unreserve(expired[0], nullptr));
  EXPECT_EQ(world_.Held(), "3");
}

TEST_F(Ledger, AShrinkFreesNothingUntilItIsSeen) {
  world_.Given({Quota({{"cpu", "4"}}), Binding("b", 4)});
  ASSERT_TRUE(world_.Admit(Binding("b", 1)).verdict.admitted());
  const quota::Verdict verdict = world_.Apply(Binding("new", 3));
  EXPECT_EQ(verdict.outcome, Outcome::kDenied);
  EXPECT_TRUE(verdict.may_clear);
  world_.Advance(5s);
  EXPECT_FALSE(world_.Apply(Binding("new", 3)).may_clear);
}

TEST(LedgerRaces, AnUpdateThatIsReviewedAfterItsObjectHasGoneGivesItsNamesakeNoRoom) {
  const std::vector<std::array<Json, 3>> cases = {
      {Binding("a", 3), Binding("a", 2), Binding("other", 3)},
      {Claim("a", "gpu"), With(Claim("a", "gpu"), "status: {allocation: {}}"), Claim("other", "gpu")},
      {Deployment("a", 3), Deployment("a", 2), Binding("other", 3)}};
  for (const auto& [object, update, other] : cases) {
    World world;
    world.Given({Quota({{"cpu", "3"}, {"count/resourceclaims.resource.k8s.io", "1"}}), object});
    const Flight late = world.Prepare(update);
    world.Delete(object);
    world.Given({other});
    ASSERT_TRUE(world.Review(late).verdict.admitted());
    EXPECT_EQ(world.Apply(update).outcome, Outcome::kDenied) << object["kind"];
  }
}

TEST_F(Ledger, ARefusalByOneQuotaHoldsNothingInAnother) {
  world_.Given({Quota({{"cpu", "10"}}), Quota({{"cpu", "2"}}, "tight")});
  EXPECT_THAT(world_.Apply(Binding("b", 3)).ExceededNames(), ElementsAre("tight"));
  EXPECT_EQ(world_.Held(), "0");
  EXPECT_EQ(world_.HoldCount(), 0);
}

TEST_F(Ledger, OnlyWhatGrowsIsCompared) {
  const auto binding = [](const std::string& cpu, const std::string& gpus) {
    return Binding("b", {{"cpu", cpu}, {"nvidia.com/gpu", gpus}}, {{"m1", 1}});
  };
  world_.Given({binding("10", "16"), Quota({{"cpu", "100"}, {"nvidia.com/gpu", "8"}})});
  EXPECT_TRUE(world_.Fits(Binding("cpu", 2)));
  EXPECT_TRUE(world_.Fits(binding("12", "16")));
  EXPECT_FALSE(world_.Fits(Binding("gpu", {{"nvidia.com/gpu", "1"}}, {{"m1", 1}})));
}

TEST_F(Ledger, WhatIsPlacedCounts) {
  const auto binding = [](const std::string& cpu) {
    return With(Binding("b", {{"cpu", cpu}}, {{"m1", 2}, {"m2", 2}}), "spec: {replicas: 3}");
  };
  world_.Given({Quota({{"cpu", "3"}})});
  EXPECT_FALSE(world_.Fits(binding("1")));
  world_.Given({Quota({{"cpu", "7"}}), binding("1")});
  EXPECT_EQ(world_.Used(), "4");
  EXPECT_FALSE(world_.Fits(binding("2")));
}

TEST_F(Ledger, ComponentsGoWholeToEachCluster) {
  const auto binding = [](const Clusters& clusters) {
    return With(Binding("b", {}, clusters), R"(
      spec:
        components:
          - {name: a, replicas: 1, replicaRequirements: {resourceRequest: {cpu: 1}}}
          - {name: b, replicas: 3, replicaRequirements: {resourceRequest: {cpu: 2}}}
          - {name: c, replicas: 1})");
  };
  world_.Given({Lenient(Quota({{"cpu", "10"}})), binding({})});
  EXPECT_EQ(world_.Used(), "0");
  world_.Given({binding({{"m1", 0}})});
  EXPECT_EQ(world_.Used(), "7");
  EXPECT_FALSE(world_.Fits(binding({{"m1", 0}, {"m2", 0}})));
}

TEST_F(Ledger, HugeAmountsNeitherWrapNorAreMisread) {
  world_.Given({Lenient(Quota({{"memory", "1Gi"}, {"cpu", "1E"}}))});
  EXPECT_THAT(world_.Apply(Binding("b", {{"memory", "4Ei"}}, {{"m1", 4}})).message,
              HasSubstr("requested: memory=16Ei"));
  EXPECT_TRUE(world_.Fits(Binding("b", 1)));
  world_.Given({Quota({{"cpu", "1e100"}})});
  EXPECT_THAT(world_.Apply(Binding("c", INT32_MAX, "1e100")).message, HasSubstr("requested: cpu=more than"));
  world_.Force(Binding("c", INT32_MAX, "1e100"));
  world_.Delete(Binding("c", 1));
  EXPECT_EQ(world_.Used(), "1");
}

TEST_F(Ledger, NegativeValuesAreRefusedAndNeverLowerUsage) {
  world_.Given({Quota({{"cpu", "4"}}), Binding("b", 4)});
  EXPECT_EQ(world_.Apply(Binding("n", 1, "-4")).outcome, Outcome::kInvalid);
  EXPECT_EQ(world_.Apply(Binding("n", {{"cpu", "1"}}, {{"m1", 5}, {"m2", -5}})).outcome, Outcome::kInvalid);
  world_.Force(Binding("n", 1, "-4"));
  EXPECT_EQ(world_.Used(), "4");
  EXPECT_TRUE(world_.Fits(With(Binding("n", 1, "-4"), "spec: {clusters: []}"))) << "an old fault blocks no other edit";
}

TEST_F(Ledger, SpellingsOfOneAmountAreNoChange) {
  const auto binding = [](const std::string& memory) { return Binding("b", {{"memory", memory}}, {{"m1", 1}}); };
  world_.Given(
      {binding("1Gi"), Lenient(Quota({{"memory", "1Mi"}, {"cpu", "1"}})), binding("1024Mi"), binding("1073741824")});
  EXPECT_EQ(world_.Used("memory"), "1Gi");
  world_.Given({With(Binding("half", 1), "spec: {replicaRequirements: {resourceRequest: {cpu: 0.5}}}")});
  EXPECT_EQ(world_.Used(), "500m");
}

TEST_F(Ledger, ANewQuotaCountsWhatIsThereAndWhatIsInFlight) {
  world_.Given({Binding("a", 2)});
  const Flight flight = world_.Admit(Binding("b", 1));
  world_.Given({Quota({{"cpu", "4"}})});
  EXPECT_FALSE(world_.Fits(Binding("two", 2)));
  world_.Commit(flight);
  world_.Deliver();
  EXPECT_FALSE(world_.Fits(Binding("two", 2)));
  EXPECT_TRUE(world_.Fits(Binding("one", 1)));
}

TEST_F(Ledger, ATerminatingBindingCountsUntilItIsGone) {
  world_.Given({Quota({{"cpu", "4"}}), Binding("b", 4)});
  world_.Force(With(Binding("b", 4), "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: [f]}"));
  EXPECT_FALSE(world_.Fits(Binding("new", 1)));
  world_.Delete(Binding("b", 4));
  EXPECT_TRUE(world_.Fits(Binding("new", 4)));
}

TEST_F(Ledger, ARelistLeavesNoRecordOfANamespaceThatIsGone) {
  const std::vector<Json> objects = {Quota({{"cpu", "9"}}), Binding("b", 4), Deployment("web", 1), Claim("c", "gpu")};
  world_.Given(objects);
  for (const Json& object : objects) world_.Delete(object, false);
  world_.Restart();
  for (const auto& [id, table] : world_.api().tables()) world_.Relist(id);
  for (const auto& [key, value] : world_.memory.rows) EXPECT_THAT(key + value, testing::Not(HasSubstr("team")));
}

TEST_F(Ledger, ADependencyBindingCostsOnlyItsCount) {
  world_.Given({Quota({{"pods", "0"}, {"count/configmaps", "1"}})});
  const auto binding = [](const std::string& name) {
    return With(Named("work.karmada.io/v1alpha2", "ResourceBinding", name),
                "spec: {resource: {apiVersion: v1, kind: ConfigMap, name: c}, requiredBy: [{name: w, clusters: [{name: "
                "m1, replicas: 5}]}]}");
  };
  EXPECT_TRUE(world_.Fits(binding("a")));
  EXPECT_FALSE(world_.Fits(binding("b")));
}

TEST_F(Ledger, AfterAFailedWriteOnlyGrowthIsRefused) {
  world_.Given({Quota({{"cpu", "10"}}), Binding("b", 4)});
  world_.Admit(Binding("in-flight", 5));
  world_.memory.full = true;
  EXPECT_EQ(world_.Admit(Binding("new", 1)).verdict.outcome, Outcome::kUnavailable);
  world_.memory.full = false;
  EXPECT_EQ(world_.Admit(Binding("new", 1)).verdict.outcome, Outcome::kUnavailable);
  EXPECT_TRUE(world_.Admit(Binding("b", 3)).verdict.admitted());
  world_.service().upkeep.Recover(world_.now());
  world_.Sync();
  EXPECT_FALSE(world_.Fits(Binding("other", 2)));
  EXPECT_TRUE(world_.Fits(Binding("new", 1)));
}

TEST_F(Ledger, ADamagedRecordIsFoundAndTheStoreRebuiltWithItsHolds) {
  world_.Given({Quota({{"cpu", "10"}}), Binding("b", 4)});
  world_.Admit(Binding("in-flight", 5));
  world_.memory.rows.at("e/w/team/b") = "[[[";
  EXPECT_EQ(world_.Admit(Binding("b", 5)).verdict.outcome, Outcome::kUnavailable);
  world_.service().upkeep.Recover(world_.now());
  world_.Sync();
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "4 5");
}

TEST_F(Ledger, ARecountRepairsTotalsAndLeavesHolds) {
  world_.Given({Quota({{"cpu", "100"}})});
  for (int i = 0; i < 40; ++i) world_.Given({Binding("b" + std::to_string(i), 1)});
  world_.Admit(Binding("in-flight", 5));
  EXPECT_EQ(world_.service().upkeep.Recount(), 0);
  world_.memory.rows.at("t/team") = quota::Encode(quota::Charge{{{"requests.cpu"}, quota::Quantity::Of(29)}});
  world_.Restart();
  ASSERT_EQ(world_.Used(), "29");
  EXPECT_EQ(world_.service().upkeep.Recount(), 1);
  EXPECT_EQ(world_.Used() + ' ' + world_.Held(), "40 5");
}

TEST(LedgerLimits, TooManyHoldsThrottleOnlyTheirOwnNamespace) {
  World world({.max_holds_per_namespace = 3});
  const auto elsewhere = [](const Json& object) { return With(object, "metadata: {namespace: other}"); };
  world.Given({Quota({{"cpu", "100"}}), elsewhere(Quota({{"cpu", "100"}})), Binding("b", 2)});
  for (const char* name : {"x", "y", "z"}) world.Admit(Binding(name, 1));
  EXPECT_EQ(world.Admit(Binding("more", 1)).verdict.outcome, Outcome::kThrottled);
  EXPECT_TRUE(world.Fits(Binding("b", 1)));
  EXPECT_TRUE(world.Fits(elsewhere(Binding("more", 1))));
}

TEST(LedgerAudit, TheWholeProcessAdmitsAndWarns) {
  World world({.audit = true});
  world.Given({Quota({{"cpu", "1"}})});
  const quota::Verdict verdict = world.Apply(Binding("b", 2));
  EXPECT_EQ(verdict.outcome, Outcome::kAudited);
  EXPECT_THAT(verdict.warnings, ElementsAre(HasSubstr("exceeded quota: budget")));
  EXPECT_EQ(world.Used(), "2");
  world.Restart();
  EXPECT_TRUE(world.Fits(Binding("unsynced", 2)));
}

TEST_F(Ledger, QuotaRulesBlockOnlyTheEditsThatBreakThem) {
  EXPECT_THAT(world_.Apply(Quota({{"resourcequotas", "1"}})).warnings,
              ElementsAre(HasSubstr("resourcequotas cannot be enforced")));
  for (const char* key : {"gpu", "requests.gpu", "limits.pods", "hugepages-big", "a/b/c", "count/"}) {
    EXPECT_EQ(world_.Apply(Quota({{key, "1"}})).outcome, Outcome::kInvalid) << key;
  }
  world_.Force(Quota({{"cpus", "1"}, {"memory", "-1"}}));
  EXPECT_TRUE(world_.Fits(Quota({{"cpus", "1"}, {"memory", "-1"}, {"cpu", "2"}})));
  EXPECT_FALSE(world_.Fits(Quota({{"cpus", "1"}, {"memory", "-2"}, {"cpu", "2"}})));
  EXPECT_FALSE(world_.Fits(Binding("b", {{"memory", "1"}}, {{"m1", 1}}))) << "a negative limit admits nothing";
}

Json Assigned(const std::string& assignments) {
  return With(Quota({{"cpu", "10"}}), "spec: {staticAssignments: " + assignments + '}');
}

TEST_F(Ledger, StaticAssignmentsAreValidated) {
  const std::string slices = "[{clusterName: m1, hard: {cpu: 6}}, {clusterName: m2, hard: {cpu: 4}}]";
  EXPECT_THAT(
      world_.Apply(Assigned("[{clusterName: m1, hard: {cpu: 6}}, {clusterName: m2, hard: {requests.cpu: 5}}]")).message,
      HasSubstr("add up to 11, above the overall 10"));
  EXPECT_THAT(world_.Apply(Assigned("[{clusterName: m1, hard: {}}, {clusterName: m1, hard: {}}]")).message,
              HasSubstr("spec.staticAssignments[1].clusterName: cluster \"m1\" is assigned twice"));
  world_.Given({Quota({{"cpu", "10"}}), Assigned(slices), Binding("b", 1)});
  EXPECT_THAT(world_.Apply(Quota({{"cpu", "10"}})).message, HasSubstr("while the quota is in use"));
  EXPECT_TRUE(world_.Fits(Assigned("[{clusterName: m1, hard: {cpu: 2}}]")));
  world_.Delete(Binding("b", 1));
  world_.Given({Quota({{"cpu", "10"}}), Binding("b", 1)});
  EXPECT_FALSE(world_.Fits(Assigned(slices)));
}

TEST_F(Ledger, APlacementOverASliceWarnsOrIsDenied) {
  const Json quota = Assigned("[{clusterName: m1, hard: {cpu: 2}}]");
  world_.Given({quota});
  const quota::Verdict warned = world_.Apply(Binding("b", 3));
  EXPECT_EQ(warned.outcome, Outcome::kAdmitted);
  EXPECT_THAT(warned.warnings,
              ElementsAre("exceeded quota: budget, requested: cpu=3, used: cpu=0, limited: cpu=2 on cluster m1"));
  world_.Given({Annotated(quota, "fedquota.io/static-assignments", "enforce"),
                Binding("b", {{"cpu", "1"}}, {{"m1", 2}, {"m2", 1}})});
  EXPECT_FALSE(world_.Fits(Binding("b", 3))) << "a move is growth for the slice";
}

TEST(ExpectedRoom, OneThatNamesNoRevisionOutlastsAnEarlierEdit) {
  quota::ExpectedRoom releases;
  quota::Object pod{{"", "", "v1", "pods", "Pod"}, "team", "p", "", {}, nullptr};
  releases.Expect("team", pod, Instant());
  pod.revision = {"7"};
  releases.Observe("team", pod);
  EXPECT_TRUE(releases.InNamespace("team", Instant()));
  EXPECT_FALSE(releases.InNamespace("team", Instant() + std::chrono::seconds(2)));
}

}  // namespace
}  // namespace fedquota::test
