#include <gmock/gmock.h>

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/pods.h"
#include "tests/support/queue_world.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

using testing::ElementsAre;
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
  void End(const std::string& name) { Finish(name, name.substr(0, 1)); }
};

TEST_F(Teams, WorkThatFitsItsOwnNominalGoesBeforeOlderWorkThatWouldBorrow) {
  for (const Json& job : {Job("a1", 8), Job("c1", 4), Job("a2", 4), Job("b1", 4)}) Run(job);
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
  for (const Json& job : {Job("a1", 10), Preemptible(Job("a2", 2)), Job("b1", 3)}) Run(job);
  EXPECT_THAT(Parked(), ElementsAre("b1"));
}

TEST_F(Teams, NothingIsTakenFromABudgetWithinItsNominalOrForWorkThatWouldBorrow) {
  for (const Json& job : {Job("a1", 8), Preemptible(Job("c1", 4)), Job("b1", 4)}) Run(job);
  EXPECT_THAT(Parked(), ElementsAre("b1"));
  End("b1");
  Given({Preemptible(Stored(InNamespace(Job("a1", 8), "a")))});
  Run(Job("b2", 5));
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
  Run(set);
  for (const char* claim : {"data-a1-0", "data-a1-1"}) Force(On("m1", InNamespace(Volume(claim), "a")));
  Run(StatefulSet("b1", 1));
  EXPECT_THAT(started, ElementsAre("a1"));
  for (const char* claim : {"data-a1-0", "data-a1-1"}) Delete(On("m1", InNamespace(Volume(claim), "a")));
  Wait(2s);
  EXPECT_THAT(started, ElementsAre("a1", "b1")) << "with no claim to stay behind, it is taken back";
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
  for (const Json& job :
       {Job("c1", 3), Job("a1", 1), Preemptible(Job("a2", 4)), Preemptible(Job("x1", 1)), Job("b1", 5)})
    Run(job);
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

}  // namespace
}  // namespace fedquota::test
