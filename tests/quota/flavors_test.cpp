#include <gmock/gmock.h>

#include "quota/cost/reading.h"
#include "quota/model/nodes.h"
#include "tests/support/budgets.h"
#include "tests/support/works.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using quota::Outcome;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kH100 = "flavor.fedquota.io/h100";
constexpr const char* kT4 = "flavor.fedquota.io/t4";
constexpr const char* kOnH100 = "nodeSelector: {gpu: h100}";
constexpr const char* kOnT4 = "nodeSelector: {gpu: t4}";

std::string Requiring(const std::string& terms) {
  return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: " + terms +
         "}}}";
}

class Gpus : public testing::Test {
 protected:
  Gpus() { world_.Given({Flavor("h100"), Flavor("t4"), Quota({{kH100, "2"}, {kT4, "8"}})}); }

  void Place(const Json& workload, const Clusters& clusters) {
    world_.Given({workload, BindingOf(workload, clusters)});
  }
  std::string Used() const { return world_.Used(kH100) + ' ' + world_.Used(kT4); }

  World world_;
};

TEST_F(Gpus, APodIsChargedToEveryFlavorThatItMayLandOn) {
  const std::map<std::string, std::string> cases = {
      {"{}", "1 1"},
      {kOnH100, "1 0"},
      {kOnT4, "0 1"},
      {"nodeSelector: {gpu: a100}", "0 0"},
      {"nodeSelector: {zone: a}", "1 1"},
      {Requiring("[{matchExpressions: [{key: gpu, operator: NotIn, values: [h100]}]}]"), "0 1"},
      {Requiring("[{matchExpressions: [{key: gpu, operator: In, values: [t4, h100]}]}]"), "1 1"},
      {Requiring("[{matchExpressions: [{key: gpu, operator: DoesNotExist}]}]"), "0 0"},
      {Requiring("[{matchExpressions: [{key: gpu, operator: In, values: [t4]}]}, {matchExpressions: [{key: zone, "
                 "operator: Exists}]}]"),
       "1 1"},
      {Requiring("[{matchExpressions: [{key: gpu, operator: In, values: [t4]}]}, {matchFields: [{key: metadata.name, "
                 "operator: In, values: [n1]}]}]"),
       "1 1"},
      {std::string(kOnH100) + '\n' + Requiring("[{matchExpressions: [{key: gpu, operator: Exists}]}]"), "1 0"},
      {"affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: "
       "{matchExpressions: [{key: gpu, operator: In, values: [t4]}]}}]}}",
       "1 1"},
      {"nodeSelector: {'zone=a;gpu': t4}", "1 1"}};
  for (const auto& [placing, used] : cases) {
    Place(GpuDeployment("web", 1, placing), {{"m1", 1}});
    EXPECT_EQ(Used(), used) << placing;
  }
}

TEST_F(Gpus, ADenialSaysWhichSelectorWouldHelp) {
  EXPECT_THAT(world_.Apply(GpuDeployment("web", 3)).message,
              HasSubstr("to keep them off, set the nodeSelector gpu=t4 for t4"));
  EXPECT_THAT(world_.Apply(GpuDeployment("web", 3, kOnH100)).message, Not(HasSubstr("keep them off")));
  world_.Given({Quota({{kH100, "2"}})});
  world_.Delete(Flavor("t4"));
  EXPECT_THAT(world_.Apply(GpuDeployment("web", 3)).message, HasSubstr("require the node affinity gpu NotIn h100"));
}

TEST_F(Gpus, ChangingOrDroppingTheSelectorIsGrowth) {
  Place(GpuDeployment("web", 3, kOnT4), {{"m1", 3}});
  EXPECT_FALSE(world_.Fits(GpuDeployment("web", 3, kOnH100)));
  EXPECT_FALSE(world_.Fits(GpuDeployment("web", 3)));
  EXPECT_TRUE(world_.Fits(GpuDeployment("web", 3, "nodeSelector: {gpu: t4, zone: a}")));
}

TEST_F(Gpus, AnOverrideOfTheSelectorIsJudgedAndSoIsItsWithdrawal) {
  Place(GpuDeployment("cheap", 3, kOnT4), {{"m1", 3}});
  EXPECT_FALSE(world_.Fits(WorkOf(GpuDeployment("cheap", 3, kOnH100), "m1")));
  Place(GpuDeployment("dear", 2, kOnH100), {{"m1", 2}});
  world_.Given({WorkOf(GpuDeployment("dear", 2, kOnT4), "m1")});
  Place(GpuDeployment("other", 2, kOnH100), {{"m1", 2}});
  EXPECT_FALSE(world_.Fits(WorkOf(GpuDeployment("dear", 2, kOnH100), "m1")));
  EXPECT_EQ(Used(), "2 5");
}

TEST_F(Gpus, AFlavorOfSomeClustersCountsOnlyThere) {
  world_.Given({With(Flavor("h100"), "spec: {clusters: [east]}")});
  EXPECT_FALSE(world_.Fits(GpuDeployment("web", 3, kOnH100))) << "it can run nowhere else";
  const Json web = GpuDeployment("web", 3);
  Place(web, {{"west", 2}, {"east", 1}});
  EXPECT_EQ(Used(), "1 3");
  EXPECT_FALSE(world_.Fits(BindingOf(web, {{"east", 3}})));
}

TEST_F(Gpus, AJobsOddCompletionIsJudgedWhereItsWorkPutsIt) {
  world_.Given({With(Flavor("h100"), "spec: {clusters: [east, west]}"), Quota({{kH100, "0"}})});
  Json job = With(Job("run", 2), "spec: {completions: 1}");
  job["spec"]["template"]["spec"]["containers"] = GpuDeployment("run", 1)["spec"]["template"]["spec"]["containers"];
  Place(job, {{"east", 1}, {"west", 1}});
  EXPECT_FALSE(world_.Fits(WorkOf(With(job, "spec: {parallelism: 1}"), "east")));
}

TEST_F(Gpus, APromiseMadeOnAnotherClusterGrantsNoRoomInAFlavor) {
  world_.Given({With(Flavor("h100"), "spec: {clusters: [east]}")});
  world_.Force(GpuDeployment("web", 4, kOnH100));
  world_.Force(BindingOf(GpuDeployment("web", 4), {{"west", 4}}));
  world_.Given({GpuDeployment("web", 5, kOnH100)});
  EXPECT_FALSE(world_.Fits(BindingOf(GpuDeployment("web", 5), {{"east", 5}})));
}

TEST_F(Gpus, AnEditOfAFlavorCountsAfreshAndAnyResourceWillDo) {
  Place(GpuDeployment("web", 2, kOnT4), {{"m1", 2}});
  world_.Given({With(Flavor("h100"), "spec: {nodeLabels: {gpu: t4}}"), With(Flavor("t4"), "spec: {resource: cpu}")});
  Place(Deployment("plain", 3), {{"m1", 3}});
  EXPECT_EQ(Used(), "2 5");
}

TEST_F(Gpus, ABindingsOwnNodeClaimCounts) {
  world_.Given({With(Binding("b", {{"nvidia.com/gpu", "1"}}, {{"m1", 5}}),
                     "spec: {replicaRequirements: {nodeClaim: {nodeSelector: {gpu: t4}}}}")});
  EXPECT_EQ(Used(), "0 5");
}

TEST_F(Gpus, AMissingFlavorCountsEveryGpu) {
  world_.Delete(Flavor("h100"));
  EXPECT_THAT(world_.Apply(GpuDeployment("web", 3, kOnT4)).message, HasSubstr("Flavor h100 does not exist"));
  EXPECT_THAT(world_.Apply(Lenient(Quota({{kH100, "1"}}))).warnings, Contains(HasSubstr("Flavor h100 does not exist")));
  EXPECT_THAT(world_.Apply(GpuDeployment("web", 3, kOnT4)).message, HasSubstr("exceeded quota"));
  const quota::Verdict plain = world_.Apply(Deployment("plain", 30));
  EXPECT_TRUE(plain.admitted());
  EXPECT_THAT(plain.warnings, Contains(HasSubstr("Flavor h100 does not exist")));
}

TEST(Flavors, DeletingOneThatAQuotaLimitsLetsNoPodsGrowAndStopsNoMove) {
  World world;
  const Json cores = With(Flavor("fast"), "spec: {resource: cpu}");
  const Json web = Deployment("web", 2);
  world.Given({cores, Quota({{"flavor.fedquota.io/fast", "2"}}), web, BindingOf(web, {{"m1", 2}})});
  world.Delete(cores);
  EXPECT_THAT(world.Apply(Deployment("more", 50)).message, HasSubstr("Flavor fast does not exist"));
  EXPECT_FALSE(world.Fits(Deployment("web", 3)));
  EXPECT_FALSE(world.Fits(Binding("other", 1)));
  EXPECT_TRUE(world.Fits(BindingOf(web, {{"m2", 2}})));
  EXPECT_TRUE(world.Fits(Deployment("web", 1)));
}

TEST_F(Gpus, AMisspeltKeyAndABadFlavorAreNamed) {
  EXPECT_THAT(world_.Apply(Quota({{"flavors.fedquota.io/h100", "1"}})).warnings,
              Contains(HasSubstr("did you mean flavor.fedquota.io/h100?")));
  EXPECT_THAT(world_.Apply(With(Flavor("x"), "spec: {resource: gpu}")).message,
              HasSubstr("spec.resource: must be something that a pod has"));
  EXPECT_EQ(world_.Apply(With(Flavor("x"), "spec: {resource: services}")).outcome, Outcome::kInvalid);
}

TEST(Flavors, OneThatADeletedParentLimitedStaysLimitedBesideANamespaceLimit) {
  World world;
  world.Given(
      {Flavor("h100"), Budget("lab", "nominal: {flavor.fedquota.io/h100: 16}"), TeamNamespace("team", "vision"),
       Budget("vision", "{parent: lab, nominal: {cpu: 9}, namespaceLimit: {flavor.fedquota.io/h100: 4}}", "vision")});
  world.WriteBudgetStatus();
  world.Delete(Budget("lab", "{}"));
  EXPECT_FALSE(world.Fits(GpuDeployment("web", 1)));
}

TEST(Flavors, ABudgetLendsThemAndRemembersWhatADeletedOneCounted) {
  World world;
  world.Given({With(Flavor("spot"), "spec: {resource: cpu}"), Budget("lab", "nominal: {flavor.fedquota.io/spot: 4}"),
               Budget("vision", "parent: lab", "vision"), TeamNamespace("team", "vision")});
  EXPECT_FALSE(world.Fits(Deployment("web", 5)));
  const Json elsewhere = Deployment("web", 5, With(PodSpec("1"), kOnT4));
  EXPECT_TRUE(world.Admit(elsewhere, true).verdict.admitted());
  world.WriteBudgetStatus();
  world.Delete(Flavor("spot"));
  world.WriteBudgetStatus();
  EXPECT_EQ(world.Stored(Budget("lab", "{}"))["status"]["conditions"][0]["reason"], "FlavorMissing");
  EXPECT_FALSE(world.Fits(elsewhere));
  EXPECT_TRUE(world.Fits(Deployment("web", 4)));
}

// For each pod set, the one of h100 and t4 that it may land on, or "any".
std::string Landings(const std::string& api_version, const std::string& kind, const std::string& spec) {
  const quota::Source source{"", quota::GroupOf(api_version), "", "", kind};
  const quota::Reading reading =
      quota::ReadObject(source, With(Named(api_version, kind, "a"), "spec: " + spec), {}, nullptr);
  std::string text;
  for (const quota::PodSet& set : reading.object.As<quota::Workload>()->sets) {
    const auto may = [&](const char* model) {
      return quota::LandingOn(set.scope.nodes, {{"gpu", model}}) != quota::Landing::kNever;
    };
    const char* only = may("h100") ? "h100" : "t4";
    text += (text.empty() ? "" : " ") + std::string(may("h100") && may("t4") ? "any" : only);
  }
  return text;
}

TEST(Flavors, AnOperatorsOwnSettingsOutrankItsPodTemplate) {
  const std::string spark = "sparkoperator.k8s.io/v1beta2";
  EXPECT_EQ(Landings(spark, "SparkApplication",
                     "{nodeSelector: {gpu: t4}, driver: {}, executor: {nodeSelector: {gpu: h100}}}"),
            "t4 h100");
  EXPECT_EQ(Landings(spark, "SparkApplication",
                     "{sparkConf: {spark.kubernetes.executor.node.selector.gpu: h100}, executor: {template: {spec: "
                     "{nodeSelector: {gpu: t4}}}}}"),
            "any h100");
  const std::string flink = "flink.apache.org/v1beta1";
  EXPECT_EQ(Landings(flink, "FlinkDeployment",
                     "{job: {}, podTemplate: {spec: {nodeSelector: {gpu: t4}}}, taskManager: {podTemplate: {spec: "
                     "{nodeSelector: {gpu: h100}}}}}"),
            "t4 h100");
  EXPECT_EQ(Landings(flink, "FlinkDeployment",
                     "{job: {}, podTemplate: {spec: {nodeSelector: {gpu: t4}}}, flinkConfiguration: "
                     "{kubernetes.jobmanager.node-selector: 'zone:a,gpu:h100'}}"),
            "h100 t4");
  EXPECT_EQ(Landings("kubevirt.io/v1", "VirtualMachineInstance", "{domain: {}, nodeSelector: {gpu: t4}}"), "t4");
}

TEST(Flavors, ALongChoiceOfNodesLosesItsLongestPartAndNumbersAreCompared) {
  Json required = Yaml(
      "nodeSelectorTerms: [{matchExpressions: [{key: host, operator: In}, {key: memory, operator: Gt, values: "
      "['40']}]}]");
  for (int i = 0; i < 500; ++i)
    required["nodeSelectorTerms"][0]["matchExpressions"][0]["values"].push_back("node-" + std::to_string(i));
  quota::NodeChoice choice;
  choice.Require(quota::Document(required).Root());
  EXPECT_EQ(choice.Text(), "|memory>40");
  EXPECT_EQ(quota::LandingOn(choice.Text(), {{"memory", "16"}}), quota::Landing::kNever);
  EXPECT_EQ(quota::LandingOn(choice.Text(), {{"memory", "128"}}), quota::Landing::kMay);
}

}  // namespace
}  // namespace fedquota::test
