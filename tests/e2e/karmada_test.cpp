// fedquota under Karmada's real controllers. The oracle is the pods on the members.

#include <fmt/format.h>

#include "tests/support/kind_fixtures.h"
#include "tests/support/members.h"
#include "tests/support/pods.h"
#include "tests/support/under_karmada.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

TEST_F(UnderKarmada, AnOverrideOfTheReplicasIsRefusedAndExplained) {
  const Json web = App("web", 2);
  Must(Create(Quota({{"cpu", "4"}})));
  Propagate(web, PolicyFor(web, kBoth));
  ExpectRunning(kBoth);

  Must(Create(OverrideFor(web, "", "/spec/replicas", 10)));
  ASSERT_SOON_EQ(RefusedWorks(), 2U);
  ExpectRunning(kBoth);
  EXPECT_EQ(fedquota_.Metric("fedquota_works_refused", Mine()), 2);
  const std::string cause = "exceeded quota: budget, requested: cpu=9, used: cpu=2, limited: cpu=4";
  EXPECT_THAT(
      api_.Kubectl({"describe", "deployment", "web", "-n", ns_}).out,
      HasSubstr("web on cluster m2 with OverridePolicy/web is refused, so the member keeps what it had: " + cause));
  const std::string refusal = "on m1 with OverridePolicy/web, asking for pods=10, requests.cpu=10: " + cause;
  for (const Arguments& command : {Arguments{"explain", "deploy/web"}, Arguments{"usage"}, Arguments{"doctor"}}) {
    EXPECT_THAT(Run(command).out, HasSubstr(refusal));
  }

  Must(Edit(OverrideFor(web, "m1", "/spec/replicas", 3)));
  ExpectRunning({{"m1", 3}, {"m2", 1}});
  EXPECT_SOON_EQ(RefusedWorks(), 0U) << "Karmada has nothing to write for m2";
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_works_refused", Mine()), -1);
  EXPECT_THAT(Run({"explain", "deploy/web"}).out,
              testing::ContainsRegex(R"(m1 +1 \(requests.cpu=1\) +3 \(requests.cpu=3\) +3 +OverridePolicy/web)"));
  EXPECT_THAT(Run({"doctor"}).out, HasSubstr("web-deployment on m1 is placed as 1 (requests.cpu=1), shipped as 3"));
}

TEST_F(UnderKarmada, AnOverrideOfTheRequestLetsNothingPastTheLimitRun) {
  const Json web = App("web", 2);
  Must(Create(Quota({{"cpu", "4"}})));
  Must(Create(OverrideFor(web, "", kCpuPath, "16")));
  Propagate(web, PolicyFor(web, kBoth));
  ASSERT_SOON_EQ(RefusedWorks(), 2U);
  EXPECT_EQ(karmada_.Cpu(ns_), 0);
  Must(Edit(Quota({{"cpu", "32"}})));
  ExpectRunning({{"m1", 16}, {"m2", 16}});
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_works_refused", Mine()), -1);
}

TEST_F(UnderKarmada, RetainedReplicasAreChargedAndTheSyncerIsAdmitted) {
  karmada_.TurnOn({.replica_syncer = true});
  const Json web = With(App("web", 6), "metadata: {labels: {resourcetemplate.karmada.io/retain-replicas: 'true'}}");
  Must(Create(WithPods(Quota({{"cpu", "6"}}), "off")));
  Propagate(web, PolicyFor(web, kBoth));
  ExpectRunning({{"m1", 3}, {"m2", 3}});
  Must(karmada_.member("m1").Patch(Here(web), Yaml("spec: {replicas: 22}")));
  ExpectRunning({{"m1", 22}, {"m2", 3}});
  EXPECT_SOON_EQ(At(api_.Get(Here(BindingOf(web, {}))).object, {"spec", "clusters"}).dump().find("\"replicas\":13") !=
                     std::string::npos,
                 true);
  ExpectRunning({{"m1", 22}, {"m2", 3}});
  EXPECT_EQ(Refusals("binding") + Refusals("work"), 0);
}

TEST_F(UnderKarmada, AShrinkFreesNothingWhileDispatchingIsPaused) {
  const Json web = App("web", 10);
  const Json policy = PolicyFor(web, kBoth);
  Must(Create(Quota({{"cpu", "10"}})));
  Propagate(web, policy);
  ExpectRunning({{"m1", 5}, {"m2", 5}});
  Must(Patch(policy, "spec: {suspension: {dispatching: true}}"));
  const auto explains = [&](const std::string& text) {
    return Run({"explain", "deploy/web"}).out.find(text) != std::string::npos;
  };
  ASSERT_SOON_EQ(explains("paused"), true);
  Must(Edit(App("web", 2)));
  ASSERT_SOON_EQ(explains("m2        1 (requests.cpu=1)   1 (requests.cpu=1)   5"), true);
  ExpectRunning({{"m1", 5}, {"m2", 5}});
  EXPECT_EQ(Create(App("other", 8)).code, 403);
  Must(Patch(policy, "spec: {suspension: null}"));
  ExpectRunning(kBoth);
}

TEST_F(UnderKarmada, ACopyThatFailsOverAndIsNeverPurgedCountsOnTop) {
  karmada_.TurnOn({.failover = true});
  const Json web = App("web", 4);
  Must(Create(Quota({{"cpu", "8"}})));
  Propagate(web, With(PolicyFor(web, kBoth, "Duplicated"), R"(
    spec:
      propagateDeps: true
      failover: {application: {purgeMode: Never, decisionConditions: {tolerationSeconds: 2}}}
      placement: {spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]})"));
  ExpectRunning({{"m1", 4}, {"m2", 4}});
  EXPECT_THAT(Run({"explain", "deploy/web"}).out, HasSubstr("never purged"));
}

TEST_F(UnderKarmada, AJobThatFailsGivesItsRoomBack) {
  const Json job = With(Job("batch", 4, "2"), "spec: {backoffLimit: 0}");
  Must(Create(Quota({{"cpu", "8"}})));
  Propagate(job, PolicyFor(job, {{"m1", 1}}));
  ExpectRunning({{"m1", 8}});
  karmada_.SetStatus(karmada_.Pods(ns_).front(), "phase: Failed");
  ExpectRunning({});
  EXPECT_EQ(Create(App("next", 8)).code, 200);
}

TEST_F(UnderKarmada, AJobGivesItsRoomBackAsItFinishes) {
  const Json job = With(Job("batch", 4), "spec: {completions: 3}");
  Must(Create(Quota({{"cpu", "3"}})));
  Propagate(job, PolicyFor(job, kBoth));
  for (int left = 3; left > 0; --left) {
    ASSERT_SOON_EQ(karmada_.Cpu(ns_), left);
    ExpectUsed(left);
    karmada_.SetStatus(karmada_.Pods(ns_).front(), "phase: Succeeded");
  }
  ExpectRunning({});
  EXPECT_EQ(Refusals("work"), 0);
}

// No operator runs here, so the test reports for it and there are no pods.
TEST_F(UnderKarmada, ATrainingJobThatFailsOnOneMemberStillCountsOnTheOther) {
  Json job =
      With(Named("kubeflow.org/v1", "PyTorchJob", "train"), "spec: {pytorchReplicaSpecs: {Worker: {replicas: 4}}}");
  job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]["containers"] = {
      Container("pytorch", {{"cpu", "1"}}, {{"nvidia.com/gpu", "2"}})};
  Must(Create(Quota({{"cpu", "8"}, {"nvidia.com/gpu", "16"}})));
  Propagate(job, PolicyFor(job, kBoth, "Duplicated"));
  Report("m2", job, "conditions: [{type: Running, status: 'True'}]");
  ExpectUsed(8);
  Report("m1", job, "conditions: [{type: Failed, status: 'True'}]");
  ASSERT_SOON_EQ(At(api_.Get(Here(job)).object, {"status"}).dump().find("Failed") != std::string::npos, true);
  ExpectUsed(4);
  EXPECT_EQ(Used("nvidia.com/gpu"), "8");
}

TEST_F(UnderKarmada, OfTwoWorkloadsThatDoNotFitTogetherOneRunsAtOnce) {
  Must(Create(Quota({{"cpu", "8"}})));
  for (const char* name : {"a", "b"}) Must(Create(App(name, 3)));
  Must(Create(With(PolicyFor(App("a", 3), kBoth, "Duplicated"),
                   "spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}]}")));
  ExpectRunning({{"m1", 3}, {"m2", 3}});
}

TEST_F(UnderKarmada, APolicyThatLeavesCopiesBehindIsUncounted) {
  const Json web = App("web", 4);
  const Json policy = With(PolicyFor(web, kBoth), "spec: {preserveResourcesOnDeletion: true}");
  Must(Create(Quota({{"cpu", "4"}})));
  EXPECT_THAT(Create(policy).message, HasSubstr("preserveResourcesOnDeletion"));
  Must(Edit(Lenient(Quota({{"cpu", "4"}}))));
  EXPECT_THAT(tenant_.Kubectl({"create", "--validate=false", "-f", "-"}, Here(policy).dump()).err,
              HasSubstr("Warning: uncounted by quota: budget"));
  Must(Patch(Quota({}), "metadata: {annotations: null}"));
  EXPECT_THAT(Create(With(policy, "metadata: {name: second}")).message, HasSubstr("preserveResourcesOnDeletion"));

  // The first policy is there already, so it is the binding that is refused.
  Must(Create(web));
  EXPECT_SOON_EQ(fedquota_.Count("fedquota_admission_decisions_total", "kind=\"binding\",outcome=\"invalid\"") > 0,
                 true);
  EXPECT_EQ(karmada_.Cpu(ns_), 0);
  Must(Patch(policy, "spec: {preserveResourcesOnDeletion: false}"));
  ExpectRunning({{"m1", 2}, {"m2", 2}});
}

TEST_F(UnderKarmada, PodsThatAMemberWouldGiveDefaultsAreUncounted) {
  const Json web = Deployment("web", 20, Yaml("containers: [{name: app, image: app}]"));
  Must(karmada_.member("m1").Create(Here(
      With(Named("v1", "LimitRange", "defaults"), "spec: {limits: [{type: Container, defaultRequest: {cpu: '1'}}]}"))));
  Must(Create(Quota({{"cpu", "4"}})));
  Must(Create(PolicyFor(web, {{"m1", 1}})));
  EXPECT_THAT(Create(web).message, HasSubstr("add resources.requests.cpu to every container"));
  Must(Edit(Annotated(Quota({{"cpu", "4"}}), "fedquota.io/uncounted", "warn")));
  ASSERT_SOON_EQ(
      api_.Kubectl({"create", "-f", "-"}, Here(web).dump()).err.find("Warning: uncounted") != std::string::npos, true);
  EXPECT_SOON_EQ(karmada_.Cpu(ns_), 20);
  EXPECT_SOON_EQ(Used(), "20");
  EXPECT_SOON_EQ(
      api_.Kubectl({"get", "events", "-n", ns_, "--field-selector", "reason=Uncounted", "-o", "name"}).out.empty(),
      false);
}

TEST_F(UnderKarmada, AResizeARebalanceAndAMoveNeedNoSpareRoom) {
  const Json web = App("web", 8);
  Must(Create(Quota({{"cpu", "8"}})));
  Propagate(web, PolicyFor(web, {{"m1", 3}, {"m2", 1}}));
  ExpectRunning({{"m1", 6}, {"m2", 2}});
  Replace(PolicyFor(web, {{"m1", 1}, {"m2", 3}}));
  ExpectRunning({{"m1", 2}, {"m2", 6}});
  Replace(PolicyFor(web, {{"m1", 1}}));
  ExpectRunning({{"m1", 8}});
  EXPECT_EQ(Refusals("work"), 0);
  // The Work that has the old count and the new pod waits for the scheduler.
  Must(Edit(App("web", 2, "4")));
  ExpectNeverAbove(8);
  ASSERT_SOON_EQ(karmada_.Pods(ns_).size(), 2U);
  ExpectRunning({{"m1", 8}});
  EXPECT_EQ(Refusals("binding"), 0);
  EXPECT_EQ(Edit(App("web", 3, "4")).code, 403);
}

TEST_F(UnderKarmada, AnOverriddenWorkloadMovesAndFailsOverInAFullQuota) {
  karmada_.TurnOn({.failover = true});
  const Json web = App("web", 2);
  Must(Create(Quota({{"cpu", "8"}})));
  Must(Create(OverrideFor(web, "", kCpuPath, "4")));
  Propagate(web, PolicyFor(web, {{"m1", 1}}));
  ExpectRunning({{"m1", 8}});
  Replace(PolicyFor(web, {{"m2", 1}}));
  ExpectRunning({{"m2", 8}});
  EXPECT_EQ(Refusals("work"), 0);
  // Under an override, the new Work waits until the old one has shrunk.
  Replace(PolicyFor(web, kBoth));
  ExpectRunning({{"m1", 4}, {"m2", 4}});
  EXPECT_SOON_EQ(RefusedWorks(), 0U);
  const double waits = Refusals("work");
  karmada_.SetTainted("m2", true);
  ExpectRunning({{"m1", 8}});
  EXPECT_EQ(Refusals("binding") + Refusals("work"), waits);
}

TEST_F(UnderKarmada, AFlinkDeploymentIsChargedWithItsOverride) {
  const Json flink = Yaml(Slurp(SourcePath("manifests/examples/flink.yaml")));
  Must(Create(Quota({{"cpu", "13"}})));
  Propagate(flink, PolicyFor(flink, {{"m1", 1}}, "Duplicated"));
  Report("m1", flink, "lifecycleState: STABLE");
  ExpectUsed(9);
  Must(Create(OverrideFor(flink, "m1", "/spec/job/parallelism", 12)));
  ExpectUsed(13);
  Must(Edit(OverrideFor(flink, "m1", "/spec/job/parallelism", 14)));
  ASSERT_SOON_EQ(RefusedWorks(), 1U);
  EXPECT_EQ(At(karmada_.member("m1").Get(Here(flink)).object, {"spec", "job", "parallelism"}), 12);
}

TEST_F(UnderKarmada, StaticAssignmentsReachTheMembersAndHoldForOverrides) {
  const Json web = App("web", 2);
  Must(Create(
      With(Annotated(Quota({{"cpu", "8"}}), "fedquota.io/static-assignments", "enforce"),
           "spec: {staticAssignments: [{clusterName: m1, hard: {cpu: '2'}}, {clusterName: m2, hard: {cpu: '6'}}]}")));
  const Json slice = Here(Named("v1", "ResourceQuota", "budget"));
  // As the member's quota controller would, without which it admits no pod.
  Report("m1", slice, "{hard: {cpu: '2'}, used: {cpu: '0'}}");
  Report("m2", slice, "{hard: {cpu: '6'}, used: {cpu: '0'}}");
  Propagate(web, PolicyFor(web, kBoth));
  ExpectRunning(kBoth);
  Must(Create(OverrideFor(web, "", "/spec/replicas", 3)));
  ExpectRunning({{"m1", 1}, {"m2", 3}});
  EXPECT_SOON_EQ(Run({"usage"}).out.find("limited: cpu=2 on cluster m1") != std::string::npos, true);
  const Json reported = Yaml(
      "[{clusterName: m1, hard: {cpu: '2'}, used: {cpu: '1'}}, {clusterName: m2, hard: {cpu: '6'}, used: {cpu: '3'}}]");
  EXPECT_SOON_EQ(At(api_.Get(Here(Quota({}))).object, {"status", "aggregatedStatus"}), reported);
}

TEST_F(UnderKarmada, CheckGivesTheAnswerThatKarmadasWritesGet) {
  const Json web = App("web", 3);
  const auto check = [&](const std::vector<Json>& objects) {
    return RunFedquota({"check", "-f", "-", "-n", ns_, "--kubeconfig", api_.kubeconfig()}, Json(objects).dump());
  };
  Must(Create(Quota({{"cpu", "4"}})));
  Must(Create(With(PolicyFor(web, kBoth, "Duplicated"),
                   "spec: {placement: {clusterAffinity: {clusterNames: null, exclude: [m3]}}}")));
  const std::string cause = "exceeded quota: budget, requested: cpu=6, used: cpu=0, limited: cpu=4";
  EXPECT_THAT(check({web}).out, HasSubstr(cause));
  Must(Create(web));
  EXPECT_SOON_EQ(api_.Get(Here(BindingOf(web, {}))).object.dump().find(cause) != std::string::npos, true);

  const Outcome fitting = check({App("web", 1), OverrideFor(web, "m2", kCpuPath, "3")});
  EXPECT_EQ(fitting.code, 0) << fitting.out << fitting.err;
  Must(Edit(App("web", 1)));
  Must(Create(OverrideFor(web, "m2", kCpuPath, "3")));
  ExpectRunning({{"m1", 1}, {"m2", 3}});
  EXPECT_EQ(check({OverrideFor(web, "m2", kCpuPath, "4")}).code, 3);
  Must(Edit(OverrideFor(web, "m2", kCpuPath, "4")));
  EXPECT_SOON_EQ(RefusedWorks(), 1U);
}

TEST_F(UnderKarmada, DependenciesAndServicesAreCountedOnEachMemberThatHasThem) {
  Json web = App("web", 2);
  web["spec"]["template"]["spec"]["volumes"] =
      Yaml("[{name: a, configMap: {name: settings}}, {name: b, persistentVolumeClaim: {claimName: data}}]");
  const Json claim = With(Named("v1", "PersistentVolumeClaim", "data"),
                          "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}");
  const Json service = With(Named("v1", "Service", "front"), "spec: {ports: [{port: 80}]}");
  Must(Create(Quota({{"cpu", "2"}, {"configmaps", "2"}, {"requests.storage", "10Gi"}, {"services", "2"}})));
  for (const Json& object : {Named("v1", "ConfigMap", "settings"), claim}) Must(Create(object));
  Propagate(web, With(PolicyFor(web, kBoth), "spec: {propagateDeps: true}"));
  Propagate(service, PolicyFor(service, kBoth, "Duplicated"));
  ExpectRunning(kBoth);
  for (const char* member : {"m1", "m2"}) {
    for (const Json& object : {claim, service}) EXPECT_SOON_EQ(karmada_.member(member).Get(Here(object)).code, 200);
  }
  EXPECT_SOON_EQ(Used("configmaps") + ' ' + Used("requests.storage") + ' ' + Used("services"), "2 10Gi 2");
  EXPECT_EQ(Refusals("binding") + Refusals("work"), 0);
  EXPECT_EQ(Create(With(service, "metadata: {name: second}")).code, 403);
  Must(Patch(claim, "metadata: {finalizers: null}"));
  for (const Json& object : {Named("v1", "ConfigMap", "settings"), claim}) Must(Delete(object));
}

TEST_F(UnderKarmada, ARayServiceIsChargedAsKarmadaDividesIt) {
  const Json service = KindFixtureNamed("RayService/service");
  Must(Create(Quota({{"cpu", "33"}, {"nvidia.com/gpu", "32"}})));
  Propagate(service, PolicyFor(service, kBoth));
  int workers = 0;
  for (const char* member : {"m1", "m2"}) {
    Report(member, service, "serviceStatus: Running");
    workers += karmada_.member(member)
                   .Get(Here(service))
                   .object["spec"]["rayClusterConfig"]["workerGroupSpecs"][0]["replicas"]
                   .get<int>();
  }
  EXPECT_SOON_EQ(Used() + ' ' + Used("nvidia.com/gpu"), fmt::format("{} {}", 2 + 8 * workers, 8 * workers));
}

TEST_F(UnderKarmada, ADuplicatedServiceAtItsLimitScalesDownAfterAThirdClusterJoins) {
  const Json web = App("web", 4);
  Must(Create(Quota({{"cpu", "8"}})));
  Propagate(web, With(PolicyFor(web, kBoth, "Duplicated"), "spec: {placement: {clusterAffinity: null}}"));
  ExpectRunning({{"m1", 4}, {"m2", 4}});
  karmada_.Join("m3");
  EXPECT_EQ(Edit(App("web", 3)).code, 200);
  ASSERT_SOON_EQ(Refusals("binding") > 0, true) << "three copies of 3 do not fit";
  ExpectRunning({{"m1", 4}, {"m2", 4}});
  EXPECT_EQ(Edit(App("web", 2)).code, 200);
  ExpectRunning({{"m1", 2}, {"m2", 2}, {"m3", 2}});
}

TEST_F(UnderKarmada, AMemberIsDiscoveredAsItJoinsAndDroppedAsKarmadaRemovesIt) {
  const std::string claims = "count/resourceclaims.resource.k8s.io";
  Must(Create(Quota({{"cpu", "1"}, {claims, "1"}})));
  karmada_.Join("passing");
  ASSERT_SOON_EQ(karmada_.member("passing").Create(Here(Claim("a", "nic"))).code, 200) << "Karmada makes the namespace";
  EXPECT_SOON_EQ(Used(claims), "1");
  const auto left = karmada_.Unjoin("passing");
  EXPECT_SOON_EQ(Used(claims), "0");
}

TEST_F(UnderKarmada, WhatAPullMemberRunsIsChargedThoughItReportsNoEndpoint) {
  const Json web = App("web", 3);
  karmada_.JoinPull("edge");
  Must(Create(Quota({{"cpu", "4"}})));
  Propagate(web, PolicyFor(web, {{"edge", 1}}));
  ExpectRunning({{"edge", 3}});
  EXPECT_EQ(Create(App("more", 2)).code, 403);
  Must(Delete(web));
  ExpectRunning({});
}

TEST_F(UnderKarmada, ATenantCanWriteNeitherItsQuotaNorAWork) {
  Must(Create(Quota({{"cpu", "4"}})));
  EXPECT_EQ(tenant_.Patch(Here(Quota({})), Yaml("spec: {overall: {cpu: '5'}}")).code, 403);
  EXPECT_EQ(tenant_.Create(WorkOf(App("web", 1), "m1", ns_)).code, 403);
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_KARMADA_BIN");

}  // namespace
}  // namespace fedquota::test
