// Workloads that take their size from another object.

#include <gmock/gmock.h>

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

Json Pattern(const char* cpu) { return Deployment("pattern", 0, cpu); }

Json TrainingRuntime(const std::string& cpu) {
  Json runtime = With(Named("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "torch"),
                      "spec: {mlPolicy: {numNodes: 1}}");
  Json job =
      Yaml("{name: node, template: {metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}}}");
  job["template"]["spec"]["template"]["spec"]["containers"] = Json::array({Container("node", {{"cpu", cpu}})});
  runtime["spec"]["template"]["spec"]["replicatedJobs"] = Json::array({job});
  return runtime;
}

class References : public testing::Test, public World {
 protected:
  void Roll(const std::string& name, int replicas) {
    const Json rollout = RolloutOf(name, replicas, Pattern("1"));
    Given({rollout, BindingOf(rollout, {{"m1", replicas}}), WorkOf(rollout, "m1")});
  }
};

TEST_F(References, AnEditIsJudgedForAllThatReferToItTogether) {
  Given({Quota({{"cpu", "15"}}), Pattern("1")});
  Roll("a", 5);
  Roll("b", 5);
  EXPECT_THAT(Apply(Pattern("2")).message, testing::AllOf(HasSubstr("it sets the size of Rollout team/b"),
                                                          HasSubstr("requested: cpu=5, used: cpu=15")));
  EXPECT_EQ(Held(), "0");
  EXPECT_TRUE(Admit(Pattern("1500m"), true).verdict.admitted());
  EXPECT_EQ(Used(), "10");
  EXPECT_TRUE(Fits(Pattern("1500m")));
  EXPECT_EQ(Used(), "15");
  EXPECT_TRUE(Fits(Pattern("500m")));
  EXPECT_EQ(Used(), "5");
}

TEST_F(References, AnEditInFlightKeepsItsRoomUntilItLandsOrCannot) {
  Given({Quota({{"cpu", "10"}}), Pattern("1")});
  Roll("a", 5);
  ASSERT_TRUE(Admit(Pattern("2")).verdict.admitted());
  Force(With(Stored(RolloutOf("a", 5, Pattern("1"))), "status: {phase: Healthy}"));
  Restart();
  Sync();
  EXPECT_FALSE(Fits(Binding("other", 1)));
  EXPECT_FALSE(Fits(RolloutOf("a", 6, Pattern("1"))));
  Advance(61s);
  EXPECT_EQ(Used(), "5");

  ASSERT_TRUE(Admit(Pattern("100m")).verdict.admitted());
  EXPECT_FALSE(Fits(Binding("other", 6))) << "a cheaper pod frees nothing before it is stored";
}

TEST_F(References, DeletingWhatIsReferredToFreesNothingAndMakingItAgainIsJudged) {
  Given({Quota({{"cpu", "10"}}), Pattern("2")});
  Roll("a", 5);
  Delete(Pattern("2"));
  Relist("rollouts.argoproj.io");
  EXPECT_EQ(Used(), "10");
  EXPECT_FALSE(Fits(Pattern("8")));
  EXPECT_TRUE(Fits(Pattern("2")));
}

TEST_F(References, OneToNothingAndAnOverrideOfWhatIsReferredToAreUncounted) {
  Given({Quota({{"cpu", "10"}})});
  EXPECT_THAT(Apply(RolloutOf("a", 5, Pattern("1"))).message, HasSubstr("apply that first"));
  Given({Pattern("1"), BindingOf(Pattern("1"), {{"m1", 0}}), WorkOf(Pattern("1"), "m1")});
  Roll("a", 5);
  EXPECT_THAT(Apply(Overridden(WorkOf(Pattern("8"), "m1"), "{}")).message, HasSubstr("another workload takes from it"));
}

TEST_F(References, ARuntimeIsJudgedForTheJobsOfAllNamespacesUnderOneBudget) {
  const Json job = With(Named("trainer.kubeflow.org/v1alpha1", "TrainJob", "train"),
                        "spec: {runtimeRef: {name: torch}, trainer: {numNodes: 2}}");
  Given({Budget("lab", "nominal: {cpu: 10}", "lab"), TeamNamespace("a", "lab"), TeamNamespace("b", "lab"),
         TrainingRuntime("1")});
  for (const char* ns : {"a", "b"}) Given({InNamespace(job, ns), InNamespace(BindingOf(job, {{"m1", 1}}), ns)});
  EXPECT_THAT(Apply(TrainingRuntime("3")).message, HasSubstr("it sets the size of TrainJob b/train"));
  EXPECT_TRUE(Fits(TrainingRuntime("2")));
  EXPECT_EQ(replica().Figure(&quota::BudgetUsage::Row::used, "lab"), "8");
}

}  // namespace
}  // namespace fedquota::test
