// Work gets to the room and starts, under Karmada's real controllers.

#include "tests/support/pods.h"
#include "tests/support/queue_under_karmada.h"

namespace fedquota::test {
namespace {

class Starting : public QueueUnderKarmada {
 protected:
  Clusters PodsByMember() const {
    Clusters pods;
    for (const Json& pod : karmada_.Pods(ns_)) ++pods[pod["cluster"]];
    return pods;
  }
};

// The members' pods are enforced.
class StartingEnforced : public Starting {
 protected:
  std::string Values() const override { return "webhook: {memberUrl: '" + fedquota_.url() + "'}"; }
  void Limit(const Json& quota) {
    for (const char* name : {"m1", "m2"})
      Require("the member's registration", [&] { return Probe(karmada_.member(name)) == 422; });
    Must(Create(quota));
    Require("the pods to be enforced", [&] { return Create(Bare("probe", 1), "?dryRun=All").code == 200; });
  }
};

TEST_F(Starting, OfTwoJobsThatAnOverrideMakesDearerOneRunsAndTheOtherWaits) {
  Must(Create(QueueingQuota(4)));
  Start(ns_, Job("first", 1, "4"));
  ExpectRunning({{"m1", 4}});
  for (const char* name : {"a", "b"}) {
    Must(Create(OverrideFor(Job(name, 1), "", kCpuPath, "2100m")));
    Start(ns_, Job(name, 1, "2"));
  }
  Finish("first");
  ASSERT_SOON_EQ(Running(), Names{"a"});
  EXPECT_THAT(Run({"queue"}).out, testing::ContainsRegex("Job/b .* cpu=2100m +unknown +cpu=200m more in budget"));
  Finish("a");
  EXPECT_SOON_EQ(Running(), Names{"b"});
  Finish("b");
  ExpectUsed(0);
  NoteOrders({"a", "b"});
  EXPECT_EQ(Refusals("work"), 0) << "their price was known before their release";
}

TEST_F(Starting, AJobThatIsResumedAtAFullQuotaWaits) {
  Must(Create(QueueingQuota(2)));
  Start(ns_, Job("first", 1, "2"));
  Start(ns_, With(Job("later", 1, "2"), "spec: {suspend: true}"));
  ExpectRunning({{"m1", 2}});
  Must(Patch(Job("later", 1), "spec: {suspend: false}"));
  ExpectNeverAbove(2);
  Must(Patch(Job("first", 1), "spec: {suspend: true}"));
  ASSERT_SOON_EQ(Running(), Names{"later"});
  Must(Patch(Job("first", 1), "spec: {suspend: false}"));
  ExpectNeverAbove(2);
  Finish("later");
  EXPECT_SOON_EQ(Running(), Names{"first"});
  ExpectUsed(2);
  NoteOrders({"later", "first"});
}

TEST_F(Starting, JobsThatFitNoClusterGetNoRoomFromANewLeader) {
  Must(Create(QueueingQuota(1)));
  Start(ns_, Job("first", 1));
  for (int i = 0; i < 8; ++i) Start(ns_, Job("nowhere-" + std::to_string(i), 1), {{"m9", 1}});
  Finish("first");
  fedquota_.KillLeader(true);
  Require("a leader", [&] { return Create(Job("good", 1), "?dryRun=All").code == 200; });
  Start(ns_, Job("good", 1));
  EXPECT_EQ(Await([&] { return Running(); }, Names{"good"}, 90s), Names{"good"});
  EXPECT_THAT(Told("Released"), Not(HasSubstr("nowhere")));
}

TEST_F(Starting, ReplicasThatDoNotFitTheSlicesAsWeightedGoToTheClusterThatTakesThemAll) {
  Must(Create(
      With(Annotated(Quota({{"cpu", "9"}}), "fedquota.io/static-assignments", "enforce"),
           "spec: {staticAssignments: [{clusterName: m1, hard: {cpu: '8'}}, {clusterName: m2, hard: {cpu: '1'}}]}")));
  Start(ns_, App("web", 6), kBoth);
  ExpectRunning({{"m1", 6}});
  EXPECT_SOON_EQ(Told("Steered"), "web: It is kept off m2, for want of room there\n");
  // The detector writes the policy's placement again.
  Must(Patch(App("web", 6), "spec: {replicas: 7}"));
  ExpectRunning({{"m1", 7}});
}

TEST_F(Starting, AWorkloadGoesToTheClusterThatHasItsFlavor) {
  Must(api_.Create(With(Flavor(ns_), "spec: {clusters: [m2]}")));
  Must(Create(Quota({{"cpu", "8"}, {"flavor.fedquota.io/" + ns_, "8"}})));
  ExpectUsed(0);
  Start(ns_, GpuDeployment("picky", 2, "nodeSelector: {gpu: " + ns_ + '}'), kBoth);
  ExpectRunning({{"m2", 2}});
  EXPECT_SOON_EQ(Told("Steered"), "picky: It is kept off m1, for want of its Flavor\n");
}

TEST_F(Starting, AJobThatDoesNotStartTriesAnotherClusterAndOneThatRunsIsLeftAlone) {
  Must(Create(Annotated(QueueingQuota(2), "fedquota.io/start-timeout", "5s")));
  Start(ns_, Job("runs", 1));
  ASSERT_SOON_EQ(karmada_.MakeReady(ns_), 1);
  Start(ns_, Job("stuck", 1), {{"m1", 9}, {"m2", 1}});
  ASSERT_SOON_EQ(PodsByMember(), (Clusters{{"m1", 2}}));
  EXPECT_EQ(Await([&] { return PodsByMember(); }, Clusters{{"m1", 1}, {"m2", 1}}, 60s),
            (Clusters{{"m1", 1}, {"m2", 1}}));
  EXPECT_THAT(Told("StartTimedOut"), testing::StartsWith("stuck: No pod of it has started on m1 within 5 s"));
  EXPECT_THAT(Told("StartTimedOut"), Not(HasSubstr("runs")));
}

TEST_F(Starting, TheRoomOfACopyOnALostClusterComesBackAndUntilThenItsTenantSeesWhy) {
  karmada_.TurnOn({.failover = true});
  Must(Create(QueueingQuota(2)));
  Start(ns_, Job("job", 1, "2"), {{"m1", 1}, {"m2", 9}});
  ExpectRunning({{"m2", 2}});
  // A pod whose owner fedquota has not read yet is not known to be the Job's.
  std::this_thread::sleep_for(3s);
  karmada_.Lose("m2", 255s);
  karmada_.SetTainted("m2", true);
  ASSERT_SOON_EQ(karmada_.CpuByMember(ns_), (Clusters{{"m1", 2}}));
  Finish("job");
  Must(Delete(Job("job", 1)));
  Start(ns_, Job("next", 1, "2"));
  for (const std::string& config : {tenant_.kubeconfig(), api_.kubeconfig()}) {
    for (const Arguments& command : std::vector<Arguments>{{"usage"}, {"explain", "job/job"}}) {
      const auto says = [&] {
        return RunFedquota(command + Arguments{"-n", ns_, "--kubeconfig", config})
                   .out.find("cannot delete its copy on cluster m2") != std::string::npos;
      };
      EXPECT_TRUE(Await(says, true, 10s)) << command.front() << " with " << config;
    }
  }
  EXPECT_EQ(Await([&] { return Running(); }, Names{"next"}, 90s), Names{"next"});
  EXPECT_SOON_EQ(Used(), "2");
  karmada_.Recover("m2");
  // Karmada tries the deletion again after a pause that has grown meanwhile.
  const Clusters only_next = {{"m1", 2}};
  EXPECT_EQ(Await([&] { return karmada_.CpuByMember(ns_); }, only_next, 180s), only_next);
  EXPECT_SOON_EQ(Used(), "2");
}

TEST_F(StartingEnforced, OfTwoJobsThatARuntimeClassMakesDearerOneRunsAndTheOtherWaits) {
  Must(karmada_.member("m1").Create(
      With(Named("node.k8s.io/v1", "RuntimeClass", ns_), "{handler: runc, overhead: {podFixed: {cpu: 100m}}}")));
  Limit(QueueingQuota(4));
  Start(ns_, Job("first", 1, "4"));
  ExpectRunning({{"m1", 4}});
  for (const char* name : {"a", "b"})
    Start(ns_, With(Job(name, 1, "2"), "spec: {template: {spec: {runtimeClassName: " + ns_ + "}}}"));
  Finish("first");
  ASSERT_SOON_EQ(Running().size() == 1 && !Running().contains("first"), true);
  Names left = {"a", "b"};
  EXPECT_SOON_EQ(Used(), "2100m");
  const Names running = Running();
  ASSERT_EQ(running.size(), 1U);
  left.erase(*running.begin());
  Finish(*running.begin());
  EXPECT_SOON_EQ(Running(), left);
}

TEST_F(StartingEnforced, ARolloutOverTwoClustersFinishesAtAFullQuota) {
  Limit(Quota({{"cpu", "4"}}));
  const Json web = Deployment("web", 4);
  Start(ns_, web, kBoth);
  const std::jthread kubelets = karmada_.KeepReady(ns_);
  ExpectRunning({{"m1", 2}, {"m2", 2}});
  Must(Patch(web, "spec: {template: {metadata: {annotations: {version: two}}}}"));
  const auto new_pods = [&] {
    const std::vector<Json> pods = karmada_.Pods(ns_);
    EXPECT_LE(pods.size(), 6U);
    return std::ranges::count(pods, "two", [](const Json& pod) {
      return TextAt(pod, {"metadata", "annotations", "version"});
    });
  };
  EXPECT_EQ(Await(new_pods, 4, 60s), 4);
  ExpectRunning({{"m1", 2}, {"m2", 2}});
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_KARMADA_BIN");

}  // namespace
}  // namespace fedquota::test
