
#include "tests/support/pods.h"
#include "tests/support/queue_under_karmada.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

class PodsUnderKarmada : public QueueUnderKarmada {
 protected:
  std::string Values() const override { return "webhook: {memberUrl: '" + fedquota_.url() + "'}"; }
  void SetUp() override {
    UnderKarmada::SetUp();
    for (const char* name : {"m1", "m2"})
      Require("the member's registration", [&] { return Probe(karmada_.member(name)) == 422; });
  }
  void GiveDefaults(const std::string& member) const {
    Must(karmada_.member(member).Create(Here(With(Named("v1", "LimitRange", "defaults"),
                                                  "spec: {limits: [{type: Container, defaultRequest: {cpu: '1'}}]}"))));
  }
  void Limit(int cpu) {
    Must(Create(Quota({{"cpu", std::to_string(cpu)}})));
    Require("the pods to be enforced", [&] { return Create(Bare("probe", 1), "?dryRun=All").code == 200; });
  }
};

TEST_F(PodsUnderKarmada, AWorkloadThatComesWithTheFirstLimitIsAdmittedOnlyOnceItsPodsAreHeldToIt) {
  const Json bare = Bare("bare", 20);
  GiveDefaults("m1");
  Must(Create(PolicyFor(bare, {{"m1", 1}})));
  Must(Create(Quota({{"cpu", "5"}})));
  ASSERT_SOON_EQ(Create(bare).code, 200);
  ExpectRunning({{"m1", 5}});
  ExpectNeverAbove(5);
}

TEST_F(PodsUnderKarmada, OneLineServesKarmadasJobsAndDirectOnesInOrder) {
  Must(Create(QueueingQuota(2)));
  const Cluster& member = karmada_.member("m2");
  Require("the member's queue", [&] {
    return At(member.Create(Here(Job("probe", 1)), "?dryRun=All").object, {"spec", "suspend"}) == true;
  });
  Must(Create(PolicyForJobs({{"m1", 1}})));
  const std::vector<std::string> names = {"karmada-1", "direct-2", "karmada-3", "direct-4", "direct-5", "karmada-6"};
  for (const std::string& name : names) {
    if (name.starts_with("direct")) {
      Must(member.Create(Here(Job(name, 2))));
    } else {
      Submit(Job(name, 2));
    }
  }
  for (const std::string& name : names) {
    ASSERT_SOON_EQ(Running(), Names{name});
    ASSERT_SOON_EQ(karmada_.Cpu(ns_), 2);
    EXPECT_SOON_EQ(Used(), "2");
    ExpectNeverAbove(2);
    Finish(name);
  }
  EXPECT_SOON_EQ(Used(), "0");
  EXPECT_EQ(member.Create(Here(With(Job("forged", 9), "metadata: {labels: {karmada.io/managed: 'true'}}"))).code, 422);
}

TEST_F(PodsUnderKarmada, AMoveAndAFailoverInAFullQuotaStartEveryPod) {
  karmada_.TurnOn({.failover = true});
  const Json web = App("web", 4);
  Limit(4);
  Propagate(web, PolicyFor(web, {{"m1", 1}}));
  ExpectRunning({{"m1", 4}});
  Replace(PolicyFor(web, {{"m2", 1}}));
  ExpectRunning({{"m2", 4}});
  Replace(PolicyFor(web, kBoth));
  ExpectRunning({{"m1", 2}, {"m2", 2}});
  karmada_.SetTainted("m2", true);
  EXPECT_SOON_EQ(karmada_.CpuByMember(ns_)["m1"], 4);
}

TEST_F(PodsUnderKarmada, WhatIsPreservedStaysChargedAndALimitRangeIsHeldToTheRest) {
  const Json web = App("web", 3);
  Limit(5);
  Propagate(web, With(PolicyFor(web, {{"m1", 1}}), "spec: {preserveResourcesOnDeletion: true}"));
  ExpectRunning({{"m1", 3}});
  Must(Delete(web));
  ASSERT_SOON_EQ(api_.List(Here(Binding("", 0))).size(), 0U);
  EXPECT_EQ(Create(App("next", 3)).code, 403);

  GiveDefaults("m2");
  const Json bare = Bare("bare", 20);
  Propagate(bare, PolicyFor(bare, {{"m2", 1}}));
  ExpectRunning({{"m1", 3}, {"m2", 2}});
  Must(Delete(bare));
  ExpectRunning({{"m1", 3}});
  Must(karmada_.member("m1").Delete(Here(web)));
}

TEST_F(PodsUnderKarmada, APreservedCopyNeedsItsOwnRoomInAMoveAndCountsOnceThoughItsWorkStays) {
  const Json web = App("web", 3);
  const auto policy = [&](const char* member) {
    return With(PolicyFor(web, {{member, 1}}), "spec: {preserveResourcesOnDeletion: true}");
  };
  Limit(5);
  Propagate(web, policy("m1"));
  ExpectRunning({{"m1", 3}});
  const std::vector<Json> works = api_.List(WorkOf(web, "m1"));
  const auto work = std::ranges::find(works, ns_, [](const Json& one) {
    return TextAt(one, {"metadata", "annotations", "resourcebinding.karmada.io/namespace"});
  });
  ASSERT_NE(work, works.end());
  Must(api_.Patch(*work, Yaml("metadata: {finalizers: [karmada.io/execution-controller, example.com/stuck]}")));

  Replace(policy("m2"));
  ASSERT_SOON_EQ(Refusals("binding") > 0, true);
  ExpectNeverAbove(3);
  Must(Edit(Quota({{"cpu", "6"}})));
  ExpectRunning({{"m1", 3}, {"m2", 3}});
  const auto label = [&] {
    return TextAt(karmada_.member("m1").Get(Here(web)).object, {"metadata", "labels", "karmada.io/managed"});
  };
  ASSERT_SOON_EQ(label(), "");
  Must(karmada_.member("m1").Delete(Here(web)));
  ExpectRunning({{"m2", 3}});

  Must(api_.Patch(*work, Yaml("metadata: {finalizers: []}")));
  Must(Delete(web));
  ASSERT_SOON_EQ(api_.List(Here(Binding("", 0))).size(), 0U);
  Must(karmada_.member("m2").Delete(Here(web)));
}

TEST_F(PodsUnderKarmada, TheClaimsThatAStatefulSetLeavesStayChargedAndAreThereWhenItComesBack) {
  const auto set = [](int replicas) { return StatefulSet("db", replicas, "my-data"); };
  const auto storage = [&] { return Used("requests.storage"); };
  const Json other = StatefulSet("other", 1);
  Must(Create(Quota({{"cpu", "9"}, {"requests.storage", "3Gi"}})));
  Propagate(set(3), PolicyFor(set(3), {{"m1", 1}}));
  ExpectRunning({{"m1", 3}});
  for (const int replicas : {1, 3}) {
    Must(Patch(set(3), fmt::format("spec: {{replicas: {}}}", replicas)));
    ExpectRunning({{"m1", replicas}});
    EXPECT_EQ(storage(), "3Gi");
    EXPECT_EQ(Create(other).code, 403);
  }
  Must(Delete(set(3)));
  ExpectRunning({});
  EXPECT_EQ(Create(other).code, 403);
  Must(Create(set(3)));
  ExpectRunning({{"m1", 3}});
  EXPECT_EQ(storage(), "3Gi");

  Must(Delete(set(3)));
  ExpectRunning({});
  EXPECT_EQ(karmada_.member("m1").Kubectl({"delete", "pvc", "--all", "-n", ns_}).code, 0);
  EXPECT_SOON_EQ(storage(), "0");
}

TEST_F(PodsUnderKarmada, DoctorFailsForAPullMemberWithNoEndpointAndOneThatHasOneIsEnforced) {
  Limit(8);
  EXPECT_EQ(Run({"doctor"}).code, 0) << Run({"doctor"}).out;
  karmada_.JoinPull("edge");
  const Outcome doctor = Run({"doctor"});
  EXPECT_EQ(doctor.code, 3);
  EXPECT_THAT(doctor.out, testing::ContainsRegex("failed +pods +[^\n]*no pod is counted or refused on edge"));
  const Json bare = Bare("bare", 16);
  EXPECT_SOON_EQ(Create(bare, "?dryRun=All").code, 422) << "it could go to a member where nothing holds its pods";

  karmada_.Unjoin("edge");
  karmada_.JoinPull("near", true);
  karmada_.AwaitNamespace(ns_);
  ASSERT_SOON_EQ(karmada_.member("near").Create(Here(Pod("large", PodSpec("9"))), "?dryRun=All").code, 403);
  EXPECT_EQ(Run({"doctor"}).code, 0) << Run({"doctor"}).out;
}

TEST_F(PodsUnderKarmada, NoWriteIsBlockedOnAMemberThatHasLeftOrAfterAnUninstall) {
  karmada_.Join("passing");
  ASSERT_SOON_EQ(Probe(karmada_.member("passing")), 422);
  const auto left = karmada_.Unjoin("passing");
  EXPECT_SOON_EQ(left->Get(Registration()).code, 404);
  fedquota_.Uninstall();
  for (const char* name : {"m1", "m2"}) EXPECT_SOON_EQ(Probe(karmada_.member(name)), 200);
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_KARMADA_BIN");

}  // namespace

}  // namespace fedquota::test
