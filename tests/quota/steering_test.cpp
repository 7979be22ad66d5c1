#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/pods.h"
#include "tests/support/queue_world.h"
#include "tests/support/scheduler.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kEitherCluster = "{placement: {clusterAffinity: {clusterNames: [m1, m2]}}}";

// Each test runs without a queue, and with one.
class Steered : public testing::TestWithParam<bool>, public QueueWorld {
 protected:
  void Limit(const Json& quota) { Given({GetParam() ? Annotated(quota, "fedquota.io/when-full", "queue") : quota}); }
  void Slices(int first, int second) {
    Limit(With(Annotated(Quota({{"cpu", "20"}}), "fedquota.io/static-assignments", "enforce"),
               fmt::format("spec: {{staticAssignments: [{{clusterName: m1, hard: {{cpu: '{}'}}}}, {{clusterName: m2, "
                           "hard: {{cpu: '{}'}}}}]}}",
                           first, second)));
  }
  void FlavorOn(const std::string& cluster) {
    Given({With(Flavor("h100"), "spec: {clusters: [" + cluster + "]}")});
    Limit(Quota({{"flavor.fedquota.io/h100", "8"}}));
  }
  Json Web() { return Stored(Unplaced(Deployment("web", 1))); }
  // As the mutating webhook leaves somebody else's update.
  void Update(const Json& binding) {
    Given({replica().Mutate(Prepare(binding))});
    Settle();
  }
  const Json picky_ = GpuDeployment("web", 2, "nodeSelector: {gpu: h100}");
};

TEST_P(Steered, ASplitThatDoesNotFitTheSlicesGoesToTheClusterThatTakesItAll) {
  Slices(8, 1);
  Submit(Deployment("web", 6), "Divided", kEitherCluster);
  EXPECT_EQ(PlacementOf(Web()), (Clusters{{"m1", 6}}));
  EXPECT_THAT(Told("Steered"), ElementsAre("web: It is kept off m2, for want of room there"));
}

TEST_P(Steered, WhatFitsAsThePolicySaysIsLeftAlone) {
  Slices(8, 3);
  Submit(Deployment("web", 6), "Divided", kEitherCluster);
  EXPECT_EQ(PlacementOf(Web()), (Clusters{{"m1", 3}, {"m2", 3}}));
  EXPECT_THAT(Told("Steered"), IsEmpty());
}

TEST_P(Steered, ADuplicatedWorkloadLosesNoCopy) {
  Slices(8, 1);
  Submit(Deployment("web", 2), "Duplicated", kEitherCluster);
  Wait(2s);
  EXPECT_THAT(Running(), IsEmpty());
}

TEST_P(Steered, AWorkloadGoesToTheClusterThatHasItsFlavor) {
  FlavorOn("m2");
  Submit(picky_, "Divided", kEitherCluster);
  EXPECT_EQ(PlacementOf(Web()), (Clusters{{"m2", 2}}));
  EXPECT_THAT(Told("Steered"), ElementsAre("web: It is kept off m1, for want of its Flavor"));
}

TEST_P(Steered, APolicyIsNeverWidenedOrLeftWithNoCluster) {
  FlavorOn("m3");
  Submit(picky_, "Divided", kEitherCluster);
  EXPECT_EQ(PlacementOf(Web()), (Clusters{{"m1", 1}, {"m2", 1}}));
}

TEST_P(Steered, ExclusionsOutlastTheDetectorButNotAFailoverOrANewPolicy) {
  Slices(8, 1);
  Submit(Deployment("web", 6), "Divided", kEitherCluster);
  const auto excluded = [&] { return At(Web(), {"spec", "placement", "clusterAffinity", "exclude"}); };
  const Json steered = Web();
  Update(With(steered, "spec: {placement: {clusterAffinity: {exclude: null}}}"));
  EXPECT_EQ(excluded(), Yaml("[fedquota.io/steered, m2]"));
  Update(With(Web(), "spec: {placement: {clusterAffinity: {exclude: [m7]}}}"));
  EXPECT_EQ(excluded(), Yaml("[m7]"));
  Force(steered);
  schedules = false;
  Update(With(Web(), "spec: {clusters: null, gracefulEvictionTasks: [{fromCluster: m1, replicas: 6}]}"));
  EXPECT_EQ(excluded(), Json());
}

TEST_P(Steered, ExclusionsAreLiftedIfTheSchedulerFindsNoClusterAmongTheRest) {
  Slices(8, 1);
  Submit(Deployment("web", 6), "Divided", kEitherCluster);
  schedules = false;
  Force(With(
      Web(),
      "{spec: {clusters: null}, status: {conditions: [{type: Scheduled, status: 'False', reason: Unschedulable}]}}"));
  Wait(11s);
  EXPECT_EQ(At(Web(), {"spec", "placement", "clusterAffinity"}), Yaml("clusterNames: [m1, m2]"));
}

TEST_P(Steered, EachAffinityTermAndOverflowIsNarrowed) {
  FlavorOn("m3");
  schedules = false;
  Submit(picky_, "Divided", R"({placement: {clusterAffinities: [
    {affinityName: a, clusterNames: [m1], exclude: [m9], overflowAffinities: [{affinityName: o, clusterNames: [m2]}]},
    {affinityName: b, clusterNames: [m3]}]}})");
  const Json terms = At(Web(), {"spec", "placement", "clusterAffinities"});
  EXPECT_EQ(terms[0]["exclude"], Yaml("[m9, fedquota.io/steered, m1, m2]"));
  EXPECT_EQ(terms[0]["overflowAffinities"][0]["exclude"], Yaml("[fedquota.io/steered, m1, m2]"));
  EXPECT_EQ(terms[1]["exclude"], Yaml("[fedquota.io/steered, m1, m2]"));
}

INSTANTIATE_TEST_SUITE_P(Queue, Steered, testing::Bool());

}  // namespace
}  // namespace fedquota::test
