// `check` against quota files. tests/e2e/query_test.cpp has it against a cluster.

#include <gmock/gmock.h>

#include "tests/support/budgets.h"
#include "tests/support/kind_fixtures.h"
#include "tests/support/objects.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

std::string Stream(const std::vector<Json>& objects) {
  std::string text;
  for (const Json& object : objects) text += object.dump() + '\n';
  return text;
}

struct Checked : Outcome {
  Json report;
};

Checked Check(const std::vector<Json>& stored, const std::vector<Json>& manifests) {
  const TempDir dir;
  const Outcome outcome = RunFedquota(
      {"check", "-f", "-", "--quota", dir.Write("quota.json", Stream(stored)), "-o", "json"}, Stream(manifests));
  return {outcome, Json::parse(outcome.out.empty() ? "{}" : outcome.out)};
}

const Json kTen = Quota({{"cpu", "10"}});

TEST(Check, WhatFillsTheLimitExactlyFits) {
  Checked checked = Check({kTen}, {Deployment("a", 6), Deployment("b", 4)});
  EXPECT_EQ(checked.code, 0) << checked.err;
  EXPECT_EQ(checked.report["totals"][0]["needed"], "10");
}

TEST(Check, ObjectsThatFitAloneMayNotFitTogether) {
  Checked checked = Check({kTen}, {Deployment("a", 5), Deployment("b", 4, "2"), Deployment("c", 1)});
  EXPECT_EQ(checked.code, 3);
  Json& items = checked.report["items"];
  EXPECT_EQ(items[1]["message"].get<std::string>().substr(0, 22), "exceeded quota: budget");
  EXPECT_EQ(items[1]["replicas"], Yaml("{component: '', fitting: 2, wanted: 4}"));
  EXPECT_EQ(items[2]["result"], "fits");
  EXPECT_EQ(checked.report["totals"][0]["over"], "4");
}

TEST(Check, AnObjectCountsOnceWithItsBindingAndItsEarlierVersions) {
  const Json web = Deployment("web", 8);
  Checked checked = Check({kTen}, {web, web, BindingOf(web, {{"m1", 8}})});
  EXPECT_EQ(checked.code, 0) << checked.out;
  EXPECT_EQ(checked.report["totals"][0]["needed"], "8");
}

TEST(Check, GeneratedNamesAreSeparateObjects) {
  const Json job = With(Job("", 6), "metadata: {name: null, generateName: run-}");
  EXPECT_EQ(Check({kTen}, {job, job}).report["totals"][0]["over"], "2");
}

TEST(Check, AnUpdateKeepsItsPlacementAndItsAutoscaledCount) {
  const Json web = Deployment("web", 3);
  const std::vector<Json> stored = {kTen, web, BindingOf(web, {{"m1", 3}, {"m2", 3}}, "Duplicated")};
  EXPECT_EQ(Check(stored, {Deployment("web", 7)}).report["items"][0]["replicas"]["fitting"], 5);
  Json total = Check(stored, {With(Deployment("web", 1, "2"), "spec: {replicas: null}")}).report["totals"][0];
  EXPECT_EQ(total["used"], "6");
  EXPECT_EQ(total["needed"], "12");
}

TEST(Check, AQuotaAmongTheManifestsAppliesFirst) {
  EXPECT_EQ(Check({kTen}, {Deployment("web", 15), Quota({{"cpu", "20"}})}).code, 0);
  EXPECT_EQ(Check({kTen}, {Deployment("web", 5), Quota({{"cpu", "4"}})}).code, 3);
}

const std::vector<Json> kLab = {Budget("lab", "{}"), Budget("vision", "{parent: lab, nominal: {cpu: 4}}", "vision"),
                                Budget("speech", "{parent: lab, nominal: {cpu: 6}}", "speech")};

TEST(Check, ABudgetSelectsByANamespaceInEitherFile) {
  const Json ns = TeamNamespace("default", "vision");
  EXPECT_EQ(Check(kLab, {Deployment("web", 10), ns}).code, 0);
  Checked checked = Check({kLab[0], kLab[1], kLab[2], ns}, {Deployment("web", 11)});
  EXPECT_EQ(checked.code, 3);
  EXPECT_EQ(checked.report["items"][0]["shortfalls"][0]["bound"], "ancestor");
  EXPECT_EQ(checked.report["items"][0]["replicas"]["fitting"], 10);
  EXPECT_EQ(checked.report["totals"], Yaml("[{namespace: '', quota: Budget/lab, cluster: '', resource: cpu, used: '0', "
                                           "needed: '11', limit: '10', over: '1'}]"));
  EXPECT_THAT(Check(kLab, {Deployment("web", 1)}).err, HasSubstr("selects by the labels of a Namespace"));
}

TEST(Check, ABudgetsSavedStatusStandsForItsOtherNamespaces) {
  const std::vector<Json> stored = {With(kLab[0], "status: {used: {cpu: 7}}"), kLab[1],
                                    With(kLab[2], "status: {used: {cpu: 7}}"), TeamNamespace("default", "vision")};
  EXPECT_EQ(Check(stored, {Deployment("web", 3)}).code, 0);
  EXPECT_EQ(Check(stored, {Deployment("web", 4)}).report["totals"][0]["over"], "1");
}

TEST(Check, ItKnowsFlavorsAndRefusesACycle) {
  const std::vector<Json> stored = {Flavor("h100"), Flavor("t4"), Quota({{"flavor.fedquota.io/h100", "1"}})};
  EXPECT_EQ(Check(stored, {GpuDeployment("web", 2, "nodeSelector: {gpu: t4}")}).code, 0);
  EXPECT_THAT(Check(stored, {GpuDeployment("web", 2)}).report["items"][0]["message"].get<std::string>(),
              HasSubstr("nodeSelector gpu=t4"));
  EXPECT_EQ(Check(kLab, {Budget("lab", "parent: vision")}).report["items"][0]["result"], "invalid");
}

TEST(Check, AuditModeDoesNotMakeItFit) {
  Checked checked = Check({Annotated(kTen, "fedquota.io/mode", "audit")}, {Deployment("web", 11)});
  EXPECT_EQ(checked.code, 3);
  EXPECT_EQ(checked.report["items"][0]["replicas"]["fitting"], 10);
}

TEST(Check, TheWorkersOfAJobAreWhatIsCounted) {
  const Outcome outcome =
      RunFedquota({"check", "-f", SourcePath("manifests/examples/flink.yaml"), "--quota", "-", "-n", "team-a"},
                  Quota({{"cpu", "8"}}).dump());
  EXPECT_THAT(outcome.out, HasSubstr("3 of 4 taskmanager replicas would fit"));
}

const Clusters kBoth = {{"m1", 1}, {"m2", 1}};

Json Member(const std::string& name, const std::string& region) {
  return With(Named("cluster.karmada.io/v1alpha1", "Cluster", name), "metadata: {labels: {region: " + region + "}}");
}

TEST(Check, ADuplicatedPolicyMultipliesWhereverItIs) {
  const Json four = Quota({{"cpu", "4"}});
  const Json web = Deployment("web", 3);
  const Json policy = PolicyFor(web, kBoth, "Duplicated");
  for (Checked checked : {Check({four}, {web, policy}), Check({four, policy}, {web}), Check({four, web}, {policy}),
                          Check({four}, {With(policy, "kind: ClusterPropagationPolicy"), web})}) {
    EXPECT_EQ(checked.code, 3) << checked.err;
    EXPECT_EQ(checked.report["items"][0]["message"],
              "exceeded quota: budget, requested: cpu=6, used: cpu=0, limited: cpu=4 (with " +
                  std::string(checked.out.find("ClusterPropagationPolicy") != std::string::npos ? "Cluster" : "") +
                  "PropagationPolicy web on 2 clusters)");
    EXPECT_EQ(checked.report["totals"][0]["over"], "2");
  }
  EXPECT_EQ(Check({four}, {web, PolicyFor(web, kBoth)}).code, 0);
}

TEST(Check, ThePolicyIsChosenAsKarmadaChoosesIt) {
  const Json web = With(Deployment("web", 6), "metadata: {labels: {tier: front}}");
  const Json by_name = PolicyFor(web, kBoth);
  const Json by_label = With(PolicyFor(web, kBoth, "Duplicated"), R"(
    metadata: {name: all}
    spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {tier: front}}}]})");
  EXPECT_EQ(Check({kTen}, {web, by_label}).code, 3);
  EXPECT_EQ(Check({kTen}, {Deployment("web", 6), by_label}).code, 0);
  EXPECT_EQ(Check({kTen}, {web, by_label, by_name}).code, 0);
  EXPECT_EQ(Check({kTen}, {web, With(by_label, "spec: {priority: 1}"), by_name}).code, 3);
  EXPECT_EQ(Check({kTen, Annotated(web, "propagationpolicy.karmada.io/name", "all")}, {web, by_label, by_name}).code, 3)
      << "it is claimed";
}

TEST(Check, ClustersAreChosenByTheirLabelsOrSaidToBeUnknown) {
  const Json web = Deployment("web", 4);
  const Json policy =
      With(PolicyFor(web, kBoth, "Duplicated"),
           "spec: {placement: {clusterAffinity: {clusterNames: null, labelSelector: {matchLabels: {region: eu}}}}}");
  Checked unsure = Check({kTen}, {web, policy});
  EXPECT_EQ(unsure.code, 4);
  EXPECT_THAT(unsure.report["items"][0]["unknown"].dump(),
              HasSubstr("how many clusters PropagationPolicy web selects"));
  EXPECT_EQ(Check({kTen, Member("a", "eu"), Member("b", "eu"), Member("c", "us")}, {web, policy}).code, 0);
  const std::vector<Json> three = {kTen, Member("a", "eu"), Member("b", "eu"), Member("c", "eu")};
  EXPECT_EQ(Check(three, {web, policy}).code, 3);
  EXPECT_EQ(
      Check(three,
            {web, With(policy, "spec: {placement: {spreadConstraints: [{spreadByField: cluster, maxGroups: 2}]}}")})
          .code,
      0);
}

TEST(Check, OverridesAreAppliedToEachClustersCopy) {
  const Json web = Deployment("web", 4);
  const Json policy = PolicyFor(web, {{"m1", 3}, {"m2", 1}});
  EXPECT_EQ(Check({kTen}, {web, policy, OverrideFor(web, "m2", kCpuPath, "7")}).code, 0);
  Checked checked = Check({kTen, policy, OverrideFor(web, "m1", kCpuPath, "7")}, {web});
  EXPECT_EQ(checked.code, 3);
  EXPECT_THAT(checked.report["items"][0]["message"].get<std::string>(),
              HasSubstr("on cluster m1 with OverridePolicy/web"));
  EXPECT_EQ(checked.report["totals"][0]["needed"], "22");
  EXPECT_EQ(Check({kTen, policy, web}, {OverrideFor(web, "", "/spec/replicas", 6)}).code, 3)
      << "of what is stored already";

  const Json by_room = With(policy,
                            "spec: {placement: {replicaScheduling: {weightPreference: {staticWeightList: null, "
                            "dynamicWeight: AvailableReplicas}}}}");
  EXPECT_EQ(Check({kTen}, {web, by_room}).code, 0);
  EXPECT_EQ(Check({kTen}, {web, by_room, OverrideFor(web, "m1", kCpuPath, "3")}).code, 4);
  EXPECT_EQ(Check({kTen}, {web, policy, OverrideFor(web, "m1", "/spec/missing/path", 1)}).code, 4);
}

TEST(Check, ServicesAndConfigMapsAreCountedOnEachCluster) {
  const Json service = With(Named("v1", "Service", "s"), "spec: {ports: [{port: 80}]}");
  const Json settings = Named("v1", "ConfigMap", "c");
  const auto everywhere = [](const Json& object) { return PolicyFor(object, kBoth, "Duplicated"); };
  EXPECT_EQ(Check({Quota({{"count/services", "0"}})}, {service}).code, 3);
  EXPECT_EQ(Check({Quota({{"services", "1"}})}, {service}).code, 0);
  EXPECT_EQ(Check({Quota({{"services", "1"}})}, {service, everywhere(service)}).code, 3);
  EXPECT_EQ(Check({Quota({{"configmaps", "0"}})}, {settings}).code, 3);
  EXPECT_EQ(Check({Quota({{"configmaps", "1"}})}, {settings, everywhere(settings)}).code, 3);
  EXPECT_EQ(Check({Quota({{"configmaps", "2"}})}, {settings, everywhere(settings)}).code, 0);
}

TEST(Check, TheStoredStatusCountsAndAManifestsDoesNot) {
  const Json job = Job("batch", 12);
  const Json done = With(job, "status: {conditions: [{type: Complete, status: 'True'}]}");
  EXPECT_EQ(Check({kTen}, {done}).code, 3);
  EXPECT_EQ(Check({kTen, done, BindingOf(job, {{"m1", 12}})}, {job}).code, 0);
}

TEST(Check, AnyKindKeepsACountThatItsManifestLeavesOut) {
  const auto rollout = [](const char* cpu) {
    return With(Deployment("web", 6, cpu), "{apiVersion: argoproj.io/v1alpha1, kind: Rollout}");
  };
  EXPECT_EQ(
      Check({kTen, rollout("1"), BindingOf(rollout("1"), {{"m1", 6}})}, {With(rollout("2"), "spec: {replicas: null}")})
          .code,
      3);
}

TEST(Check, AnOwnerThatPaysForLessDoesNotCoverAnObject) {
  const Json owned =
      With(Deployment("big", 11),
           "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: small, uid: u}]}");
  EXPECT_EQ(Check({kTen}, {Deployment("small", 1), owned}).code, 3);
}

TEST(Check, OverflowAndPreemptionAreNotTakenForKnown) {
  const Json web = Deployment("web", 2);
  const Json overflowing = With(PolicyFor(web, kBoth), R"(
    spec: {placement: {clusterAffinity: null, clusterAffinities: [{clusterNames: [m1], overflowAffinities: [{clusterNames: [m2]}]}]}})");
  EXPECT_EQ(Check({kTen}, {web, overflowing, OverrideFor(web, "m2", kCpuPath, "8")}).code, 4);
  const Json rival =
      With(PolicyFor(web, kBoth, "Duplicated"), "{metadata: {name: rival}, spec: {priority: 9, preemption: Always}}");
  EXPECT_EQ(
      Check({kTen, Annotated(web, "propagationpolicy.karmada.io/name", "web"), PolicyFor(web, kBoth)}, {web, rival})
          .code,
      4);
}

TEST(Check, ADividedRayServiceSharesItsWorkers) {
  const Json service = KindFixtureNamed("RayService/service");
  EXPECT_EQ(Check({Quota({{"nvidia.com/gpu", "32"}})}, {service, PolicyFor(service, kBoth)}).code, 0);
  EXPECT_EQ(Check({Quota({{"nvidia.com/gpu", "32"}})}, {service, PolicyFor(service, kBoth, "Duplicated")}).code, 3);
}

TEST(Check, AnUnknownKindWithPodsGoesByTheQuotasAnnotation) {
  Json widget = Named("example.com/v1", "Widget", "w");
  widget["spec"]["template"]["spec"] = PodSpec("1");
  Checked checked = Check({Lenient(kTen)}, {widget});
  EXPECT_EQ(checked.code, 0);
  EXPECT_THAT(checked.report["items"][0]["warnings"].dump(), HasSubstr("uncounted by quota: budget"));
  EXPECT_EQ(Check({kTen}, {widget}).code, 3);
}

TEST(Check, AKustomizeFolderNeverPassesOnItsUnrenderedFiles) {
  const TempDir dir;
  const TempDir other;
  dir.Write("patch.yaml", Deployment("web", 1).dump());
  const std::string file = dir.Write("kustomization.yaml", "resources: [../base]\n");
  for (const std::string& input : {dir.path(), file}) {
    const Outcome outcome = RunFedquota({"check", "-f", input, "--quota", other.Write("q.json", kTen.dump())});
    EXPECT_EQ(outcome.code, 1);
    EXPECT_THAT(outcome.err, HasSubstr("pipe in `kubectl kustomize " + dir.path()));
  }
}

TEST(Check, AMistakeInThePipelineDoesNotPass) {
  const auto error = [](const Checked& checked) { return checked.code == 1 ? checked.err : ""; };
  EXPECT_THAT(error(Check({kTen}, {})), HasSubstr("no object"));
  EXPECT_THAT(error(Check({Deployment("a", 1)}, {Deployment("b", 1)})), HasSubstr("has no FederatedResourceQuota"));
  EXPECT_THAT(error(Check({kTen}, {With(Deployment("a", 1), "metadata: {namespace: other}")})),
              HasSubstr("no quota is given for namespace other"));
  EXPECT_THAT(error(Check({kTen}, {Deployment("a", 1, "lots")})), HasSubstr("requests.cpu"));
  EXPECT_THAT(error(Check({Quota({{"cpus", "1"}})}, {Deployment("a", 1)})), HasSubstr("unknown resource name"));
}

TEST(Check, ACycleAmongTheStoredBudgetsIsAnError) {
  const Checked checked =
      Check({Budget("a", "{parent: b, nominal: {cpu: 9}}"), Budget("b", "parent: a")}, {Deployment("web", 1)});
  EXPECT_EQ(checked.code, 1);
  EXPECT_THAT(checked.err, HasSubstr("(Budget a): spec.parent: makes a cycle: a -> b -> a"));
}

}  // namespace
}  // namespace fedquota::test
