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

// Teams a, b and c have 4 CPU each, a queue, and a namespace of their name. They take back what they lend.
class Teams : public testing::Test, public QueueWorld {
 protected:
  Teams() {
    Given({Budget("lab", "{}"), PriorityClass("high", 100)});
    for (const char* name : {"a", "b", "c"}) Given({Team(name), TeamNamespace(name, name)});
  }

  static Json Team(const std::string& name, const std::string& more = "{}") {
    return With(Budget(name, "{parent: lab, nominal: {cpu: 4}, whenFull: Queue, reclaim: true}", name),
                "spec: " + more);
  }
  // A Job is in the namespace of its first letter.
  void Run(const Json& job) { Submit(InNamespace(job, TextAt(job, {"metadata", "name"}).substr(0, 1))); }
  // As it was placed before any Budget took room back, when work that is not preemptible could borrow.
  void RunFromBefore(const Json& job) {
    const Json own = InNamespace(job, TextAt(job, {"metadata", "name"}).substr(0, 1));
    for (const Json& object : {api().Dated(own), Placed(Unplaced(own))}) Force(object);
  }
  void RunWith(const Json& job, const std::string& spec, const std::string& scheduling = "Divided") {
    Submit(InNamespace(job, TextAt(job, {"metadata", "name"}).substr(0, 1)), scheduling, spec);
  }
  int64_t Victims() const { return std::ranges::count(orders, quota::Order::Kind::kTakeBack, &quota::Order::kind); }
  void End(const std::string& name) { Finish(name, name.substr(0, 1)); }
};

TEST_F(Teams, WorkThatFitsItsOwnNominalGoesBeforeOlderWorkThatWouldBorrow) {
  RunFromBefore(Job("a1", 8));
  for (const Json& job : {Job("c1", 4), Preemptible(Job("a2", 4)), Job("b1", 4)}) Run(job);
  End("c1");
  EXPECT_THAT(Running(), ElementsAre("a1", "b1"));
}

TEST_F(Teams, TheLowestAndNewestGoFirstAndNoMoreThanWillDo) {
  for (const Json& job : {Job("a1", 3), Job("a2", 4), Job("a3", 1), Job("a4", 1), WithPriority(Job("a5", 3), "high")})
    Run(Preemptible(job));
  Run(Job("b1", 1));
  EXPECT_THAT(Parked(), ElementsAre("a4"));
  Run(Job("c1", 4));
  EXPECT_THAT(Parked(), ElementsAre("a2", "a4")) << "a3 is newer, but would not have been enough";
  End("c1");
  End("b1");
  EXPECT_THAT(Parked(), IsEmpty());
}

TEST_F(Teams, NoneIsTakenUnlessTheySuffice) {
  RunFromBefore(Job("a1", 10));
  for (const Json& job : {Preemptible(Job("a2", 2)), Job("b1", 3)}) Run(job);
  EXPECT_THAT(Parked(), ElementsAre("b1"));
}

TEST_F(Teams, NothingIsTakenFromABudgetWithinItsNominalOrForWorkThatWouldBorrow) {
  RunFromBefore(Job("a1", 8));
  for (const Json& job : {Preemptible(Job("c1", 4)), Job("b1", 4)}) Run(job);
  EXPECT_THAT(Parked(), ElementsAre("b1"));
  End("b1");
  Given({Preemptible(Stored(InNamespace(Job("a1", 8), "a")))});
  Run(Preemptible(Job("b2", 5)));
  EXPECT_THAT(Parked(), ElementsAre("b2"));
}

TEST_F(Teams, NothingIsTakenUnlessTheBudgetAsksOrIfCopiesWouldStay) {
  Given({Team("b", "{reclaim: false}")});
  for (const Json& job : {Preemptible(Job("a1", 12)), Job("b1", 4)}) Run(job);
  Force(With(BindingFor("a1", "a"), "spec: {preserveResourcesOnDeletion: true}"));
  Run(Job("c1", 4));
  EXPECT_THAT(Running(), ElementsAre("a1"));
}

TEST_F(Teams, NothingIsTakenForStorageThatItsClaimsWouldKeep) {
  for (const char* name : {"a", "b"}) Given({WithPods(Team(name, "{nominal: {requests.storage: 1Gi}}"), "count")});
  const Json set = Preemptible(StatefulSet("a1", 2));
  EXPECT_THAT(Admit(InNamespace(set, "a")).verdict.message, HasSubstr("not preemptible")) << "its claims would stay";
  RunFromBefore(set);
  for (const char* claim : {"data-a1-0", "data-a1-1"}) Force(On("m1", InNamespace(Volume(claim), "a")));
  Run(StatefulSet("b1", 1));
  EXPECT_THAT(started, IsEmpty());
  for (const char* claim : {"data-a1-0", "data-a1-1"}) Delete(On("m1", InNamespace(Volume(claim), "a")));
  Wait(2s);
  EXPECT_THAT(started, ElementsAre("b1")) << "with no claim to stay behind, it is taken back";
}

TEST_F(Teams, RoomIsCreditedOnlyOnceTheWorksAreGoneAndIsSavedMeanwhile) {
  for (const char* name : {"a1", "a2", "a3", "a4", "a5", "a6"}) {
    Run(Preemptible(Job(name, 2)));
    Given({WorkOf(Job(name, 2), "m1", "a")});
  }
  Run(Job("b1", 4));
  Wait(15s);
  EXPECT_THAT(Parked(), ElementsAre("a5", "a6", "b1"));
  Delete(WorkOf(Job("a5", 2), "m1", "a"));
  Wait(1s);
  EXPECT_THAT(Parked(), ElementsAre("a5", "a6", "b1"));
  Delete(WorkOf(Job("a6", 2), "m1", "a"));
  Settle();
  EXPECT_THAT(Parked(), ElementsAre("a5", "a6"));
}

TEST_F(Teams, AWorkThatNeverGoesIsNotWaitedForForEver) {
  for (const char* name : {"a1", "a2", "a3"}) Run(Preemptible(Job(name, 4)));
  Given({WorkOf(Job("a3", 4), "m1", "a")});
  Run(Job("b1", 4));
  Wait(4min);
  EXPECT_THAT(Parked(), ElementsAre("a3", "b1"));
  Wait(2min);
  EXPECT_THAT(Parked(), ElementsAre("a2", "a3"));
}

TEST_F(Teams, AVictimThatNowFitsItsNominalDoesNotTakeTheRoomAgain) {
  Given({Team("b", "{nominal: {cpu: 5}}"), Team("c", "{nominal: {cpu: 0}}"), TeamNamespace("x", "a")});
  RunFromBefore(Job("c1", 3));
  for (const Json& job : {Job("a1", 1), Preemptible(Job("a2", 4)), Preemptible(Job("x1", 1)), Job("b1", 5)}) Run(job);
  for (int i = 0; i < 5; ++i) Wait(15s);
  EXPECT_THAT(Running(), ElementsAre("a1", "b1", "c1"));
  EXPECT_EQ(std::ranges::count(orders, quota::Order::Kind::kTakeBack, &quota::Order::kind), 2);
}

TEST_F(Teams, NothingIsTakenForAWorkloadWhosePlacementCouldNeverFit) {
  Run(Preemptible(Job("a1", 4)));
  clusters = {"m1", "m2", "m3", "m4"};
  Submit(InNamespace(Job("b1", 4), "b"), "Duplicated");
  Run(Preemptible(Job("a2", 8)));
  for (int i = 0; i < 30; ++i) Wait(1min);
  EXPECT_EQ(std::ranges::count(orders, quota::Order::Kind::kTakeBack, &quota::Order::kind), 0);
}

TEST_F(Teams, AVictimWaitsEvenIfItsOwnBudgetHasNoQueue) {
  Given({Team("a", "{whenFull: Refuse, reclaim: false}")});
  for (const Json& job : {Preemptible(Job("a1", 12)), Job("b1", 4)}) Run(job);
  Wait(5s);
  EXPECT_THAT(Parked(), ElementsAre("a1"));
  End("b1");
  EXPECT_THAT(Running(), ElementsAre("a1"));
}

TEST_F(Teams, TwoBudgetsThatEachBorrowOneResourceDoNotTakeFromEachOtherInALoop) {
  Given(
      {Team("a", "{nominal: {pods: 1}}"), Team("b", "{nominal: {cpu: 1, pods: 4}}"), Team("c", "{nominal: {cpu: 0}}")});
  for (const Json& job : {Job("a1", 4), Job("b1", 1, "4"), Job("a2", 1, "4"), Job("b2", 4, "250m")})
    Run(Preemptible(job));
  for (int i = 0; i < 20; ++i) Wait(1min);
  EXPECT_LE(std::ranges::count(orders, quota::Order::Kind::kTakeBack, &quota::Order::kind), 1);
  EXPECT_THAT(Running(), testing::Not(IsEmpty()));
}

TEST_F(Teams, ADepartmentThatBorrowsNothingLosesNothingToAnother) {
  Given({Budget("north", "parent: lab"), Team("a", "{parent: north}"), Team("c", "{parent: north}"),
         Budget("guest", "parent: lab", "g"), TeamNamespace("g", "g")});
  for (const Json& job : {Preemptible(Job("g1", 4)), Preemptible(Job("a1", 8)), Job("b1", 4)}) Run(job);
  EXPECT_THAT(Parked(), ElementsAre("g1"));
}

TEST_F(Teams, OnlyPreemptibleWorkBorrowsWhatCanBeTakenBack) {
  const quota::Verdict refused = Submit(InNamespace(Job("a1", 8), "a"));
  EXPECT_EQ(refused.message,
            "exceeded quota: Budget/a, requested: cpu=8, used: cpu=0, limited: cpu=4 by the room for work that is not "
            "preemptible (to borrow, label it fedquota.io/preemptible=true); it could never fit, so it is not queued");
  for (const Json& job : {Job("a1", 4), Job("a2", 1), Preemptible(Job("a3", 4))}) Run(job);
  EXPECT_THAT(Running(), ElementsAre("a1", "a3"));
  EXPECT_FALSE(Fits(InNamespace(Job("a3", 4), "a"))) << "taking the label off is growth";
  EXPECT_FALSE(
      Fits(With(BindingFor("a3", "a"), "spec: {requiredBy: [{name: x, clusters: [{name: m1}, {name: m2}]}]}")));
  End("a2");
  End("a1");
  EXPECT_TRUE(Fits(InNamespace(Job("a3", 4), "a")));
}

TEST_F(Teams, AnyWorkBorrowsFromABudgetThatTakesNothingBack) {
  Given({Team("c", "{reclaim: false}")});
  for (const Json& job : {Job("a1", 8), Job("a2", 1)}) Run(job);
  EXPECT_THAT(Running(), ElementsAre("a1"));
}

TEST_F(Teams, ABudgetCanMakeAllItsWorkPreemptibleAlsoWhatRunsAlready) {
  RunFromBefore(Job("a1", 6));
  Given({Team("a", "{preemptible: true}")});
  for (const Json& job : {Job("a2", 6), Job("b1", 4), Job("c1", 4)}) Run(job);
  EXPECT_THAT(Running(), ElementsAre("b1", "c1"));
}

TEST_F(Teams, AVictimKeepsItsClustersForItsDependenciesAndComesBackToThem) {
  RunWith(Preemptible(Mounting(Job("a1", 12), "data")),
          "{propagateDeps: true, placement: {clusterAffinity: {clusterNames: [m2]}}}");
  Run(Job("b1", 4));
  EXPECT_EQ(PlacementOf(BindingFor("a1", "a")), (Clusters{{"m2", 0}}));
  Restart(true);
  Sync();
  schedules = false;
  End("b1");
  EXPECT_EQ(PlacementOf(BindingFor("a1", "a")), (Clusters{{"m2", 12}}));
  EXPECT_THAT(Parked(), IsEmpty());
}

TEST_F(Teams, AVictimWhoseClaimStaysByItselfComesBackToItsCluster) {
  const Json pod =
      Preemptible(Pod("a1", With(PodSpec("12"), "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")));
  const Json binding = With(InNamespace(Unplaced(pod, "Duplicated"), "a"), "spec: {replicas: 1}");
  Given({InNamespace(pod, "a"), Placed(binding, {"m2"})});
  Run(Job("b1", 4));
  EXPECT_EQ(PlacementOf(Stored(binding)), Clusters());
  End("b1");
  EXPECT_EQ(PlacementOf(Stored(binding)), (Clusters{{"m2", 1}}));
}

TEST_F(Teams, WorkThatWouldLoseAClaimDoesNotBorrow) {
  const std::string both = "{propagateDeps: true, placement: {clusterAffinity: {clusterNames: [m1, m2]}}}";
  RunWith(Preemptible(Mounting(With(Job("a1", 8), "spec: {completions: 8}"), "data")), both);
  EXPECT_THAT(Running(), IsEmpty()) << "the members would refuse the completions of copies with no replicas";
  const Json scratch = With(StatefulSet("b1", 5), "spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}");
  EXPECT_THAT(Submit(InNamespace(Preemptible(scratch), "b")).message, HasSubstr("could not be taken back"));
}

TEST_F(Teams, ABorrowerThatSuspendsItsBindingOrFailsOverIsTakenAllTheSame) {
  for (const char* name : {"a1", "a2"}) Run(Preemptible(Job(name, 6)));
  Given({With(BindingFor("a1", "a"), "spec: {suspension: {scheduling: true}}"),
         With(BindingFor("a2", "a"), "spec: {gracefulEvictionTasks: [{fromCluster: m2, replicas: 0}]}")});
  for (const char* name : {"b1", "c1"}) Run(Job(name, 4));
  EXPECT_THAT(Running(), ElementsAre("b1", "c1"));
}

TEST_F(Teams, NobodyIsTakenForWorkThatWouldNotStart) {
  Force(ReadyCluster("m1", "status: {resourceSummary: {allocatable: {cpu: 100}}}"));
  Force(ReadyCluster("m2", "status: {resourceSummary: {allocatable: {cpu: 2}}}"));
  Force(ReadyCluster(
      "m3", "status: {conditions: [{type: Ready, status: 'False', lastTransitionTime: '1970-01-01T00:30:00Z'}]}"));
  for (const char* name : {"a1", "a2", "a3"}) Run(Preemptible(Job(name, 4)));
  const auto on = [](const std::string& names) {
    return "{placement: {clusterAffinity: {clusterNames: [" + names + "]}}}";
  };
  RunWith(Preemptible(Job("b1", 3)), on("m1, m2"), "Duplicated");
  RunWith(Job("b2", 3), on("none"));
  RunWith(Job("b3", 3), on("m2"));
  RunWith(Job("b4", 3), on("m3"));
  Force(InNamespace(OverrideFor(Job("b5", 1), "", kCpuPath, "5"), "b"));
  RunWith(Preemptible(Job("b5", 1)), on("m1"));
  for (int i = 0; i < 5; ++i) Wait(1min);
  EXPECT_EQ(Victims(), 0);
  RunWith(Job("b6", 3), on("m1"));
  EXPECT_THAT(Running(), ElementsAre("a1", "a2", "b6"));
}

TEST_F(Teams, NobodyIsTakenForRoomThatIsOnlyHeld) {
  for (const Json& job : {Job("c1", 2), Preemptible(Job("a1", 5))}) Run(job);
  const Flight unknown = Admit(InNamespace(Binding("in-flight", 2), "c"));
  ASSERT_TRUE(unknown.verdict.admitted());
  Run(Job("b1", 4));
  Wait(30s);
  EXPECT_THAT(Parked(), ElementsAre("b1"));
  Wait(31s);
  EXPECT_THAT(Running(), ElementsAre("a1", "b1", "c1"));
  EXPECT_EQ(Victims(), 0);
}

TEST_F(Teams, ABorrowersPromiseGoesBeforeAnyVictim) {
  Run(Preemptible(Job("c1", 6)));
  Given({InNamespace(Preemptible(Deployment("unselected", 6)), "a")});
  Run(Job("b1", 4));
  EXPECT_THAT(Running(), ElementsAre("b1", "c1"));
}

TEST_F(Teams, ADepartmentsNominalIsOwedToItsTeams) {
  for (const bool on_department : {true, false}) {
    const std::string reclaim = on_department ? "true" : "false";
    Given({Budget("north", "{parent: lab, nominal: {cpu: 8}, reclaim: " + reclaim + '}')});
    for (const char* team : {"b", "c"})
      Given({Team(team,
                  std::string("{parent: north, nominal: {cpu: 0}, reclaim: ") + (on_department ? "false}" : "true}"))});
    for (const Json& job : {Job("a1", 4), Job("c1", 4), Job("a2", 4)}) Run(Preemptible(job));
    for (const char* name : {"b1", "b2"}) Run(Job(name, 4));
    EXPECT_THAT(Running(), ElementsAre("a1", "b1", "c1")) << "teams of one department owe each other nothing";
    for (const char* name : {"b2", "a2", "a1", "b1", "c1"}) End(name);
  }
}

TEST_F(Teams, OwnedGpusAreTakenBackThoughTheCpuIsBorrowed) {
  Given({Budget("lab", "nominal: {cpu: 100}"), Team("b", "{nominal: {cpu: 0, nvidia.com/gpu: 2}}")});
  Run(Preemptible(GpuDeployment("a1", 2)));
  Run(GpuDeployment("b1", 2));
  EXPECT_THAT(Running(), ElementsAre("b1"));
}

TEST_F(Teams, AServiceThatScalesUpGetsItsNominalFromEachBorrower) {
  Run(Deployment("b1", 1));
  for (const Json& job : {Job("a1", 4), Job("c1", 4), Job("a2", 2), Job("c2", 1)}) Run(Preemptible(job));
  EXPECT_TRUE(Edit(InNamespace(Deployment("b1", 4), "b")).admitted());
  EXPECT_EQ(PlacedReplicas(Stored(InNamespace(Unplaced(Deployment("b1", 1)), "b"))), 4);
  EXPECT_THAT(Parked(), ElementsAre("a2", "c2"));
}

TEST_F(Teams, AVictimThatCannotBePatchedIsPassedOver) {
  for (const char* name : {"a1", "a2", "a3"}) Run(Preemptible(Job(name, 4)));
  unpatchable = {"a3-job"};
  Run(Job("b1", 4));
  for (int i = 0; i < 3; ++i) Wait(1s);
  EXPECT_THAT(Running(), ElementsAre("a1", "a3", "b1"));
}

TEST_F(Teams, WorkIsSparedForItsLeastRunTime) {
  Given({Budget("lab", "minRunTime: 10m")});
  Run(Preemptible(Job("a1", 12)));
  Run(Job("b1", 4));
  Wait(9min);
  EXPECT_THAT(Running(), ElementsAre("a1"));
  Wait(1min);
  EXPECT_THAT(Running(), ElementsAre("b1"));
}

TEST_F(Teams, AnIdleTeamIsNotQueuedBehindWorkThatWaitsForOtherRoom) {
  Given({Team("a", "{nominal: {nvidia.com/gpu: 1}}")});
  for (const char* name : {"a1", "a2"}) Run(GpuDeployment(name, 1));
  orders.clear();
  EXPECT_THAT(Submit(InNamespace(Job("b1", 1), "b")).warnings, IsEmpty());
  EXPECT_THAT(orders, IsEmpty());
  EXPECT_THAT(Running(), ElementsAre("a1", "b1"));
}

TEST_F(Teams, RoomIsSavedForAnOverdueBorrowerFromOtherBorrowersButNotFromOwners) {
  for (const Json& job : {Job("a1", 4), Job("b1", 4), Job("c1", 2), Preemptible(Job("a2", 4))}) Run(job);
  Wait(11min);
  EXPECT_THAT(Submit(InNamespace(Preemptible(Job("b2", 1)), "b")).warnings, ElementsAre(HasSubstr("queued")));
  Run(Job("c2", 1));
  EXPECT_THAT(Parked(), ElementsAre("a2", "b2"));
  End("a2");
  EXPECT_THAT(Parked(), IsEmpty());
}

TEST_F(Teams, RoomThatADepartmentKeepsGoesToItsOtherTeamAtOnce) {
  Given({Budget("north", "{parent: lab, lendingLimit: {cpu: 0}}"), Team("a", "{parent: north, reclaim: false}"),
         Team("b", "{parent: north, reclaim: false}")});
  for (const Json& job : {Job("a1", 8), Job("c1", 4), Job("b1", 4)}) Run(job);
  End("a1");
  EXPECT_THAT(Running(), ElementsAre("b1", "c1"));
}

TEST_F(Teams, ADenialNamesOneBoundWithFiguresThatAddUp) {
  Given({Budget("north", "{parent: lab, borrowingLimit: {cpu: 0}}"),
         Team("a", "{parent: north, whenFull: Refuse, borrowingLimit: {cpu: 1}}"),
         Team("b", "{lendingLimit: {cpu: 0}, reclaim: false}"), Team("c", "{lendingLimit: {cpu: 0}, reclaim: false}")});
  Run(Job("a1", 4));
  EXPECT_EQ(
      Apply(InNamespace(Job("a2", 2), "a")).message,
      "exceeded quota: Budget/a, requested: cpu=2, used: cpu=4, limited: cpu=5 by its nominal and its borrowing limit");
  Given({Team("a", "{whenFull: Refuse, nominal: {cpu: 0}}")});
  EXPECT_THAT(Apply(InNamespace(Job("a2", 1), "a")).message, HasSubstr("used: cpu=4, and no more is allowed"));
}

// Each team is full, and has had a borrower waiting for longer than the queue's patience. Returns how many steps the
// queue takes to hand on the room of one Job and come to rest.
int StepsToHandOn(int teams) {
  World world;
  ModelApi& api = world.api();
  api.Put(Budget("lab", "{}"));
  for (int i = 0; i < teams; ++i) {
    const std::string team = "t" + std::to_string(i);
    const Json parked =
        With(Unplaced(Job("waits", 1)),
             "{metadata: {annotations: {fedquota.io/parked: 'true'}}, spec: {suspension: {scheduling: true}}}");
    for (const Json& object :
         {Budget(team, "{parent: lab, nominal: {cpu: 1}, whenFull: Queue}", team), TeamNamespace(team, team),
          InNamespace(Binding("runs", 1), team), InNamespace(parked, team)})
      api.Put(object);
  }
  world.replica().Deliver();
  EXPECT_THAT(world.replica().Orders(), IsEmpty());
  api.Erase(InNamespace(Binding("runs", 1), "t7"));
  world.replica().Deliver();
  int steps = 0;
  const auto clock = [&] {
    ++steps;
    return world.now();
  };
  const std::vector<quota::Order> released = world.service().dispatch.Next(clock);
  EXPECT_THAT(world.service().dispatch.Next(clock), IsEmpty());
  EXPECT_EQ(released.size() == 1 ? released.front().binding.ns : "", "t7");
  return steps;
}

TEST(Rounds, FreedRoomIsHandedOnInAsManyStepsAmongManyTeamsAsAmongFew) {
  EXPECT_EQ(StepsToHandOn(200), StepsToHandOn(10));
}

}  // namespace
}  // namespace fedquota::test
