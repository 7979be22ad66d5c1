// What a Work's status adds to its entry: old pods, a surge, and a count that the member keeps.

#include <gmock/gmock.h>

#include "tests/support/budgets.h"
#include "tests/support/pods.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

class Rollouts : public testing::Test, public World {
 protected:
  void Begin(const Json& quota, const Json& workload) {
    Given({quota});
    ASSERT_TRUE(Ship(workload).admitted());
    Show(workload["spec"]["replicas"], workload["spec"]["replicas"]);
  }

  // Takes an edit as far as its Work on m1, whose verdict it returns. The member has yet to report it.
  quota::Verdict Ship(const Json& workload) {
    Given({workload, BindingOf(workload, {{"m1", workload["spec"]["replicas"]}})});
    work_ = OfGeneration(WorkOf(workload, "m1"), ++generation_);
    Flight flight = Prepare(work_);
    if (flight.old.is_object()) {
      flight.object["metadata"] = flight.old["metadata"];
      flight.object["status"] = flight.old["status"];
      flight.object = replica().Mutate(flight);
    }
    flight = Review(flight);
    Commit(flight);
    Deliver();
    return flight.verdict;
  }

  void Show(int pods, int updated) { Force(ShowingPods(Stored(work_), generation_, pods, updated)); }

  Json work_;
  int generation_ = 0;
};

TEST_F(Rollouts, OldPodsCountUntilTheStatusShowsThatTheyHaveGone) {
  Begin(Quota({{"cpu", "10"}}), Deployment("web", 2, "4"));
  EXPECT_TRUE(Ship(Deployment("web", 2, "100m")).admitted());
  EXPECT_EQ(Used(), "8") << "the status is still that of the old version";
  Show(3, 1);
  Advance(1h);
  EXPECT_EQ(Used(), "8100m");
  EXPECT_THAT(Apply(Deployment("more", 2, "4")).message, HasSubstr("used: cpu=8100m"));
  Show(2, 1);
  EXPECT_EQ(Used(), "4100m");
  Show(2, 2);
  EXPECT_EQ(Used(), "200m");
}

TEST_F(Rollouts, TheyHaveTheDearestPriceThatMayStillRunAlsoAfterALostDisk) {
  Begin(Quota({{"cpu", "10"}}), Deployment("web", 2, "4"));
  for (const char* cpu : {"2", "1"}) {
    ASSERT_TRUE(Ship(Deployment("web", 2, cpu)).admitted());
    Show(2, 0);
  }
  EXPECT_EQ(Used(), "8");
  Restart(true);
  Sync();
  EXPECT_EQ(Used(), "8");
  Show(2, 2);
  ASSERT_TRUE(Ship(Deployment("web", 2, "500m")).admitted());
  Show(2, 0);
  EXPECT_EQ(Used(), "2") << "the pods of 4 have gone for good";
}

TEST_F(Rollouts, ASurgeIsCountedAndRefusesNeitherItsRolloutNorARollback) {
  const Json web = Deployment("web", 5, "2");
  Begin(Quota({{"cpu", "10"}}), web);
  EXPECT_TRUE(Ship(With(web, "spec: {template: {metadata: {annotations: {restarted: now}}}}")).admitted());
  Show(10, 5);
  EXPECT_EQ(Used(), "20");
  EXPECT_TRUE(Ship(Deployment("web", 5, "1")).admitted());
  Show(10, 5);
  EXPECT_EQ(Used(), "15");
  EXPECT_TRUE(Ship(web).admitted());
  Show(5, 5);
  EXPECT_EQ(Used(), "10");
}

TEST_F(Rollouts, AScaleUpThatWouldAddOldPodsNeedsRoomForThose) {
  Begin(Quota({{"cpu", "10"}}), Deployment("web", 2, "4"));
  const auto paused = [](int replicas) { return With(Deployment("web", replicas, "100m"), "spec: {paused: true}"); };
  ASSERT_TRUE(Ship(paused(2)).admitted());
  Show(2, 0);
  EXPECT_THAT(Ship(paused(100)).message,
              testing::AllOf(HasSubstr("requested: cpu=390"), HasSubstr("let the rollout finish")));
  ASSERT_TRUE(Ship(Deployment("web", 2, "100m")).admitted());
  Show(2, 2);
  EXPECT_TRUE(Ship(Deployment("web", 100, "100m")).admitted());
}

TEST_F(Rollouts, AStatefulSetCanStartItsStableVersionUntilAllNewPodsHaveBeenReady) {
  const auto set = [](int replicas, const char* cpu, int partition) {
    return With(
        Deployment("web", replicas, cpu),
        "{kind: StatefulSet, spec: {updateStrategy: {rollingUpdate: {partition: " + std::to_string(partition) + "}}}}");
  };
  Begin(Quota({{"cpu", "10"}}), set(1, "10", 0));
  ASSERT_TRUE(Ship(set(1, "100m", 0)).admitted());
  Show(1, 1);
  EXPECT_EQ(Used(), "100m");
  for (const char* cpu : {"100m", "99m"}) EXPECT_FALSE(Ship(set(100, cpu, 100)).admitted()) << cpu;

  ASSERT_TRUE(Ship(set(1, "100m", 0)).admitted());
  Json ready = ShowingPods(Stored(work_), generation_, 1, 1);
  ready["status"]["manifestStatuses"][0]["status"]["currentReplicas"] = 1;
  Force(ready);
  EXPECT_TRUE(Ship(set(100, "100m", 100)).admitted());
}

TEST_F(Rollouts, APausedDeploymentWithNoPodsCanStartTheVersionThatItHadBefore) {
  const auto paused = [](int replicas, const char* cpu) {
    return With(Deployment("web", replicas, cpu), "spec: {paused: true}");
  };
  Begin(Quota({{"cpu", "10"}}), Deployment("web", 1, "10"));
  for (const Json& step : {paused(0, "10"), paused(0, "100m"), paused(0, "99m")}) {
    ASSERT_TRUE(Ship(step).admitted());
    Show(0, 0);
  }
  EXPECT_FALSE(Ship(paused(100, "99m")).admitted());
}

TEST_F(Rollouts, RecreatedPodsMayBeMoreAndCheaperInOneEdit) {
  const auto web = [](int replicas, const char* cpu) {
    return With(Deployment("web", replicas, cpu), "spec: {strategy: {type: Recreate}}");
  };
  Begin(Quota({{"cpu", "8"}}), web(2, "4"));
  EXPECT_TRUE(Ship(web(8, "1")).admitted());
  EXPECT_EQ(Used(), "8");
}

TEST_F(Rollouts, ThePodsOfAStatefulSetOnDeleteAndOfAReplicaSetStayCharged) {
  Given({Quota({{"cpu", "20"}})});
  const auto of = [](const char* kind, int replicas, const char* cpu) {
    return With(Deployment("web", replicas, cpu),
                std::string("{spec: {updateStrategy: {type: OnDelete}}, kind: ") + kind + '}');
  };
  for (const char* kind : {"StatefulSet", "ReplicaSet"}) {
    Begin(Quota({{"cpu", "20"}}), of(kind, 2, "4"));
    ASSERT_TRUE(Ship(of(kind, 2, "1")).admitted());
    Show(2, 0);
  }
  EXPECT_EQ(Used(), "16");
  EXPECT_FALSE(Ship(of("ReplicaSet", 8, "1")).admitted()) << "two of 4 and six of 1";
  EXPECT_TRUE(Ship(of("ReplicaSet", 6, "1")).admitted());
  EXPECT_EQ(Used(), "20");
}

TEST_F(Rollouts, OldPodsKeepTheirFlavor) {
  const std::string h100 = "flavor.fedquota.io/h100";
  Given({Flavor("h100"), Flavor("t4")});
  Begin(Quota({{h100, "2"}}), GpuDeployment("web", 2, "nodeSelector: {gpu: h100}"));
  ASSERT_TRUE(Ship(GpuDeployment("web", 2, "nodeSelector: {gpu: t4}")).admitted());
  Show(2, 0);
  EXPECT_EQ(Used(h100), "2");
  EXPECT_FALSE(Ship(GpuDeployment("web", 9, "nodeSelector: {gpu: t4}")).admitted());
  ASSERT_TRUE(Ship(GpuDeployment("web", 2, "nodeSelector: {gpu: t4}")).admitted());
  Show(2, 2);
  EXPECT_EQ(Used(h100), "0");
}

TEST_F(Rollouts, FollowedPodsAndTheStatusAreNotAddedUp) {
  Begin(WithPods(Quota({{"cpu", "10"}}), "count"), Deployment("web", 2, "4"));
  for (const char* name : {"a", "b"})
    Force(On("m1", OwnedBy(Pod(name, PodSpec("4")), api().CopyOn("m1", Deployment("web", 2)))));
  ASSERT_TRUE(Ship(Deployment("web", 2, "1")).admitted());
  Show(2, 0);
  EXPECT_EQ(Used(), "8");
  Show(2, 2);
  EXPECT_EQ(Used(), "8") << "they are still terminating";
}

TEST_F(Rollouts, ACountThatTheMemberKeepsIsChargedForAnyKindAndMultipliesADearerPod) {
  Force(Customization("example.com/v1", "Farm",
                      {{"replicaResource",
                        "function GetReplicas(o) return o.spec.replicas, {resourceRequest = {cpu = o.spec.cpu}} end"},
                       {"replicaRevision", "function ReviseReplica(o, n) return o end"}}));
  const auto farm = [](const std::string& cpu) {
    return With(Named("example.com/v1", "Farm", "f"), "spec: {replicas: 1, cpu: '" + cpu + "'}");
  };
  Begin(Quota({{"cpu", "12"}}), farm("1"));
  Show(9, 9);
  EXPECT_EQ(Used(), "9");
  EXPECT_THAT(Ship(farm("2")).message, HasSubstr("requested: cpu=16"));
}

TEST_F(Rollouts, ADamagedOrForeignAnnotationChangesNothing) {
  Begin(Quota({{"cpu", "10"}}), Deployment("web", 2));
  for (const char* text : {"{", "[]", R"({"version": "another", "count": 9, "pod": []})"}) {
    Force(Annotated(Stored(work_), quota::kEarlierPodsAnnotation, text));
    EXPECT_EQ(Used(), "2") << text;
  }
}

// A Duplicated Deployment on two members, each of whose steps is taken by the test.
class Copies : public testing::Test, public World {
 protected:
  static Json Web(int replicas, const char* cpu) { return Deployment("web", replicas, cpu); }
  static Json Placed(int replicas) {
    return BindingOf(Web(replicas, "1"), {{"m1", replicas}, {"m2", replicas}}, "Duplicated");
  }

  void Begin(const char* limit, int replicas, const char* cpu) {
    Given({Quota({{"cpu", limit}}), Web(replicas, cpu), Placed(replicas)});
    for (const char* cluster : {"m1", "m2"}) {
      ASSERT_TRUE(Ship(cluster, Web(replicas, cpu)));
      Show(cluster, replicas, replicas);
    }
  }
  bool Ship(const std::string& cluster, const Json& manifest) {
    Flight flight = Prepare(OfGeneration(WorkOf(manifest, cluster), ++generations_[cluster]));
    if (flight.old.is_object()) {
      for (const char* part : {"metadata", "status"}) flight.object[part] = flight.old[part];
      flight.object = replica().Mutate(flight);
    }
    const bool stored = Commit(Review(flight));
    Deliver();
    return stored;
  }
  void Show(const std::string& cluster, int pods, int updated) {
    Force(ShowingPods(Stored(WorkOf(Web(0, "1"), cluster)), generations_[cluster], pods, updated));
  }

  std::map<std::string, int> generations_;
};

TEST_F(Copies, OneGrowsIntoTheRoomOfAnotherOnlyOnceThatHasShrunkOnItsMember) {
  Begin("12", 2, "1");
  Given({Web(1, "5")});
  ASSERT_TRUE(Ship("m2", Web(2, "5")));
  Show("m2", 2, 2);
  Given({Placed(1)});
  EXPECT_FALSE(Ship("m1", Web(2, "5"))) << "it was made from the earlier binding";
  EXPECT_FALSE(Ship("m1", Web(1, "5")));
  ASSERT_TRUE(Ship("m2", Web(1, "5")));
  EXPECT_FALSE(Ship("m1", Web(1, "5"))) << "m2 still has two pods";
  Show("m2", 1, 1);
  EXPECT_TRUE(Ship("m1", Web(1, "5")));
}

TEST_F(Copies, ASurgeOnBothRefusesNoRollback) {
  Begin("8", 2, "2");
  for (const char* cpu : {"1", "2"}) {
    Given({Web(2, cpu)});
    for (const char* cluster : {"m1", "m2"}) {
      EXPECT_TRUE(Ship(cluster, Web(2, cpu))) << cluster << ' ' << cpu;
      Show(cluster, 3, 1);
    }
  }
}

TEST_F(Copies, OneThatLagsCountsInFullBesideAnothersOldPods) {
  Begin("20", 1, "3");
  Given({Web(4, "1"), Placed(4)});
  ASSERT_TRUE(Ship("m2", Web(1, "1")));
  Show("m2", 1, 1);
  ASSERT_TRUE(Ship("m2", Web(4, "1")));
  ASSERT_TRUE(Ship("m1", Web(4, "1")));
  EXPECT_EQ(Used(), "16");
  Given({Web(1, "2"), Placed(1)});
  ASSERT_TRUE(Ship("m1", Web(4, "2")));
  EXPECT_EQ(Used(), "16") << "m1 may start four old pods, and m2 still has its four";
}

TEST_F(Copies, WorksThatOvertakeTheirBindingGrantNoRoom) {
  Begin("16", 1, "2");
  Given({Web(4, "2")});
  ASSERT_TRUE(Commit(Admit(Placed(4))));
  ASSERT_TRUE(Admit(Web(1, "3")).verdict.admitted());
  for (const char* cluster : {"m1", "m2"}) ASSERT_TRUE(Admit(WorkOf(Web(4, "2"), cluster)).verdict.admitted());
  EXPECT_FALSE(Admit(Web(6, "2")).verdict.admitted());
}

TEST_F(Copies, AWorkThatOvertakesItsBindingIsNotMultipliedByALaterPrice) {
  Begin("8", 1, "1");
  Given({Web(2, "1")});
  ASSERT_TRUE(Admit(Placed(2)).verdict.admitted());
  ASSERT_TRUE(Ship("m2", Web(2, "1")));
  Given({Web(1, "4")});
  EXPECT_EQ(Used(), "8");
}

TEST_F(Copies, AnEditThatAddsNothingGrantsNoRoomBesideARefusedWork) {
  Begin("15", 3, "1");
  Given({Web(1, "4")});
  ASSERT_TRUE(Ship("m2", Web(3, "4")));
  Show("m2", 3, 3);
  Given({Web(5, "1"), Placed(5), Web(6, "1")});
  ASSERT_FALSE(Ship("m2", Web(5, "1"))) << "it would start five pods of 4";
  ASSERT_TRUE(Admit(Web(5, "1")).verdict.admitted());
  EXPECT_FALSE(Ship("m1", Web(5, "1")));
}

TEST_F(Copies, APromiseAndOldPodsAreNotAddedUpToMoreThanIsCounted) {
  Begin("16", 1, "5");
  Given({Web(3, "1"), Placed(3)});
  ASSERT_TRUE(Ship("m2", Web(1, "1")));
  Show("m2", 1, 1);
  Given({Web(1, "1"), Placed(1)});
  ASSERT_TRUE(Admit(Web(6, "1")).verdict.admitted());
  ASSERT_TRUE(Ship("m1", Web(3, "1")));
  ASSERT_EQ(Used(), "16");
  EXPECT_FALSE(Fits(Web(1, "2")));
}

}  // namespace
}  // namespace fedquota::test
