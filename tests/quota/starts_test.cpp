// Room is for work that runs.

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

// A namespace with a queue and 4 CPU.
class Starts : public testing::Test, public QueueWorld {
 protected:
  Starts() { Given({WithPods(QueueingQuota(4))}); }

  Json WorkFor(const Json& workload, const std::string& cluster = "m1") {
    return api().Dated(WorkOf(workload, cluster));
  }
  Json PodFor(const Json& workload, const std::string& cpu, const std::string& cluster = "m1") {
    return On(cluster, OwnedBy(Pod(TextAt(workload, {"metadata", "name"}) + "-0", PodSpec(cpu)),
                               api().CopyOn(cluster, workload)));
  }
  // A Job of one pod of 4 CPU on m1, which is Pending.
  void Hang(const Json& job, const std::string& spec = "{}") {
    Submit(job, "Divided", spec);
    Given({WorkFor(job), PodFor(job, "4")});
    Settle();
  }
  void Drain(const Json& job) {
    for (const Json& object : {PodFor(job, "4"), WorkFor(job)}) Delete(object);
    Settle();
  }

  const Json stuck_ = Job("stuck", 1, "4");
};

TEST_F(Starts, OfTwoJobsWhoseWorksAreRefusedOneRunsAndTheOtherWaitsAtItsRealPrice) {
  const auto dear = [&](const char* name) { return WorkFor(Job(name, 1, "2100m")); };
  for (const char* name : {"a", "b"}) Submit(Job(name, 1, "2"));
  for (const char* name : {"a", "b"}) ASSERT_FALSE(Fits(dear(name)));
  Settle();
  EXPECT_THAT(Running(), ElementsAre("a"));
  EXPECT_EQ(Held(), "100m") << "nobody else gets what its Work will need";
  EXPECT_TRUE(Fits(dear("a")));
  EXPECT_EQ(Used() + ' ' + Held(), "2100m 0");
  EXPECT_THAT(Told("Repriced"), testing::Contains(HasSubstr("b: It costs cpu=100m more")));
  Restart(true);
  Sync();
  Submit(Job("small", 1, "1800m"));
  Delete(dear("a"));
  Finish("a");
  EXPECT_THAT(Running(), ElementsAre("b", "small"));
}

TEST_F(Starts, TheSameHoldsForPodsThatTheirMemberMakesDearer) {
  for (const char* name : {"a", "b"}) {
    Submit(Job(name, 1, "2"));
    Given({WorkFor(Job(name, 1, "2"))});
  }
  for (const char* name : {"a", "b"}) ASSERT_FALSE(Fits(PodFor(Job(name, 1, "2"), "2100m")));
  Settle();
  for (const char* name : {"a", "b"}) Delete(WorkFor(Job(name, 1, "2")));
  Settle();
  EXPECT_THAT(Running(), ElementsAre("a"));
  Given({WorkFor(Job("a", 1, "2"))});
  EXPECT_TRUE(Fits(PodFor(Job("a", 1, "2"), "2100m")));
}

TEST_F(Starts, AnOverrideIsPricedBeforeTheRelease) {
  for (const char* name : {"a", "b"}) {
    Force(OverrideFor(Job(name, 1), "", kCpuPath, "2100m"));
    Submit(Job(name, 1, "2"));
  }
  EXPECT_THAT(started, ElementsAre("a"));
  Delete(OverrideFor(Job("b", 1), "", kCpuPath, ""));
  Given({WithPods(With(QueueingQuota(4), "spec: {overall: {cpu: 4100m}}"))});
  Settle();
  EXPECT_THAT(started, ElementsAre("a", "b"));
}

TEST_F(Starts, AWorkloadThatHasRunForLongIsNotTakenForARefusedPod) {
  Hang(stuck_);
  Delete(PodFor(stuck_, "4"));
  Wait(3min);
  ASSERT_FALSE(Fits(PodFor(stuck_, "4100m")));
  Settle();
  EXPECT_THAT(Running(), ElementsAre("stuck"));
}

TEST_F(Starts, WorkThatDoesNotStartKeepsItsRoomUntilAnotherWaitsAndThenBacksOff) {
  Hang(stuck_);
  Wait(40min);
  EXPECT_THAT(Running(), ElementsAre("stuck"));
  Restart(true);
  Sync();
  Submit(Job("next", 4));
  Wait(5s);
  Drain(stuck_);
  EXPECT_THAT(Running(), ElementsAre("next"));
  EXPECT_THAT(Told("StartTimedOut"), ElementsAre(HasSubstr("stuck: No pod of it has started on m1 within 1800 s")));
  Finish("next");
  EXPECT_THAT(Running(), IsEmpty());
  Wait(10s);
  EXPECT_THAT(Running(), ElementsAre("stuck"));
}

TEST_F(Starts, WorkThatDoesNotStartMovesToAnotherCluster) {
  Given({Annotated(Stored(Quota({})), "fedquota.io/start-timeout", "2m")});
  Hang(stuck_, "{placement: {clusterAffinity: {clusterNames: [m1, m2]}}}");
  Wait(119s);
  EXPECT_THAT(Parked(), IsEmpty());
  Wait(1s);
  Drain(stuck_);
  Wait(10s);
  EXPECT_EQ(PlacementOf(BindingFor("stuck")), (Clusters{{"m2", 1}}));
}

TEST_F(Starts, WorkThatHasRunOrShowsNothingIsLeftAlone) {
  const Json ran = Job("ran", 1, "2");
  Submit(ran);
  Submit(Job("silent", 1, "2"));
  Given({WorkFor(ran), Reporting(WorkFor(Job("silent", 1, "2")), "active: 1")});
  for (const char* phase : {"Running", "Pending"})
    Force(With(PodFor(ran, "2"), std::string("status: {phase: ") + phase + '}'));
  Submit(Job("next", 4));
  for (int i = 0; i < 3; ++i) Wait(1h);
  EXPECT_THAT(Running(), ElementsAre("ran", "silent"));
}

TEST_F(Starts, ABadDurationIsRefusedWithItsField) {
  EXPECT_THAT(Apply(Annotated(QueueingQuota(4), "fedquota.io/start-timeout", "soon")).message,
              HasSubstr("fedquota.io/start-timeout"));
}

TEST_F(Starts, ACopyThatCannotBeDeletedFromALostClusterStopsCounting) {
  Hang(stuck_);
  const std::string since = FormatSeconds(now().time_since_epoch() / 1s);
  Force(ReadyCluster("m1",
                     "status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: '" + since + "'}]}"));
  Wait(1min);
  Force(With(WorkFor(stuck_), "metadata: {deletionTimestamp: '" + since + "'}"));
  Finish("stuck");
  EXPECT_THAT(Told("CopyStranded"), ElementsAre(HasSubstr("stuck: Karmada cannot delete its copy on cluster m1")));
  Submit(Job("next", 4));
  Wait(239s);
  EXPECT_THAT(Running(), IsEmpty());
  Wait(1s);
  EXPECT_THAT(Running(), ElementsAre("next"));
  Restart(true);
  Sync();
  Wait(1s);
  EXPECT_EQ(Used(), "4");
  Force(ReadyCluster("m1"));
  Wait(1s);
  EXPECT_EQ(Used(), "8") << "it has turned out to run";
}

TEST_F(Starts, ACopyThatIsToStayOnALostClusterGoesOnCounting) {
  Hang(stuck_);
  Force(ReadyCluster(
      "m1", "status: {conditions: [{type: Ready, status: 'False', lastTransitionTime: '1970-01-01T00:01:00Z'}]}"));
  Wait(1s);
  EXPECT_EQ(Used(), "4");
}

}  // namespace
}  // namespace fedquota::test
