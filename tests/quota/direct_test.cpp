#include <gmock/gmock.h>

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/pods.h"
#include "tests/support/queue_world.h"
#include "tests/support/waiting.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

class DirectWorkloads : public testing::Test, public QueueWorld {
 protected:
  DirectWorkloads() { Follow({Job("", 1), Deployment("", 1), Volume("")}); }

  void Follow(const std::vector<Json>& kinds) {
    for (const Json& kind : kinds) {
      for (const char* cluster : {"m1", "m2"}) api().TableOf(On(cluster, kind));
    }
    Sync();
    Deliver();
  }
  void Limit(int cpu, const char* mode = "enforce") { Given({WithPods(Quota({{"cpu", std::to_string(cpu)}}), mode)}); }
  void Queue(int cpu) { Given({WithPods(QueueingQuota(cpu))}); }

  Json PodOf(const Json& workload, int number, const char* cpu = "1") {
    const Json owner = Stored(workload);
    return On(owner["metadata"]["clusterName"],
              OwnedBy(Pod(TextAt(owner, {"metadata", "name"}) + '-' + std::to_string(number), PodSpec(cpu)), owner));
  }
  bool Waits(const Json& workload) const {
    return TextAt(Stored(workload), {"metadata", "annotations", "fedquota.io/parked"}) == "true";
  }
  void Remove(const Json& object) {
    Delete(object);
    Settle();
  }
  // The first of the two reviews of a create. `name` is what the API server makes of a generateName after that.
  Flight Mutated(const Json& workload, const std::string& name = "") {
    Dispatch();
    Flight flight = Prepare(api().Dated(workload));
    flight.object = replica().Mutate(flight);
    if (!name.empty()) flight.object["metadata"]["name"] = name;
    return flight;
  }
  static bool Suspended(const Flight& flight) { return At(flight.object, {"spec", "suspend"}) == true; }
  static Json Copy(const Json& workload, const std::string& cluster = "m1") {
    return On(cluster, With(workload, "metadata: {labels: {karmada.io/managed: 'true'}}"));
  }
};

TEST_F(DirectWorkloads, NamesakesOnTwoMembersAndOnKarmadaAreThreeWorkloads) {
  Limit(6);
  const Json web = Deployment("web", 2);
  Given({On("m1", web), On("m2", web), web, BindingOf(web, {{"m3", 2}})});
  EXPECT_EQ(Used(), "6");
  EXPECT_THAT(Apply(On("m2", Deployment("web", 3))).message, HasSubstr("requested: cpu=1, used: cpu=6"));
  EXPECT_TRUE(Fits(On("m1", Deployment("web", 1))));
  EXPECT_TRUE(Fits(On("m2", Deployment("web", 3))));
  Restart();
  Sync();
  EXPECT_EQ(Used(), "6");
}

TEST_F(DirectWorkloads, AWriteInFlightHoldsItsRoomAgainstAnotherMemberUntilItsWindowIsOver) {
  Limit(4);
  ASSERT_TRUE(Admit(On("m1", Job("lost", 3))).verdict.admitted());
  EXPECT_THAT(Apply(On("m2", Job("next", 3))).message, HasSubstr("is only held"));
  Advance(10min);
  EXPECT_TRUE(Fits(On("m2", Job("next", 3))));
  EXPECT_EQ(HoldCount(), 0U);
}

TEST_F(DirectWorkloads, PodsAreChargedOnceWhicheverWatchIsFirstAndOutlastTheirWorkload) {
  Limit(4);
  const Json web = On("m1", Deployment("web", 2));
  ASSERT_TRUE(Commit(Admit(web)));
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(Commit(Admit(PodOf(web, i))));
  while (replica().Step("m1/pods")) continue;
  Deliver();
  EXPECT_EQ(Used(), "2");
  EXPECT_EQ(HoldCount(), 0U);
  const Json pod = PodOf(web, 0);
  EXPECT_FALSE(Fits(PodOf(web, 2, "3")));
  Delete(web);
  EXPECT_EQ(Used(), "2");
  Delete(pod);
  EXPECT_EQ(Used(), "1");
}

TEST_F(DirectWorkloads, WherePodsAreOnlyCountedAWorkloadIsNeitherRefusedNorCharged) {
  Limit(2, "count");
  const Json web = On("m1", Deployment("web", 5));
  Given({web});
  Given({PodOf(web, 0)});
  EXPECT_EQ(Used(), "1");
  Limit(2);
  EXPECT_EQ(Used(), "5");
}

TEST_F(DirectWorkloads, AJobThatHasEndedOrIsSuspendedCostsNothingEvenWithATimeToLive) {
  Limit(2);
  const Json job = On("m1", With(Job("first", 2), "spec: {ttlSecondsAfterFinished: 100}"));
  Given({job, On("m2", With(Job("later", 2), "spec: {suspend: true}"))});
  EXPECT_FALSE(Fits(On("m2", Job("later", 2))));
  Force(With(job, "status: {conditions: [{type: Complete, status: 'True'}]}"));
  EXPECT_EQ(Used(), "0");
  EXPECT_TRUE(Fits(On("m2", Job("later", 2))));
}

TEST_F(DirectWorkloads, KarmadasCopyIsNotChargedAgainAndItsLabelCannotBeBorrowed) {
  Limit(2);
  const Json web = Deployment("web", 2);
  Given({web, BindingOf(web, {{"m1", 2}}), WorkOf(web, "m1"), Copy(web)});
  for (int i = 0; i < 2; ++i) Given({PodOf(Copy(web), i)});
  EXPECT_EQ(Used(), "2");
  for (const Json& forged : {Copy(web, "m2"), Copy(Deployment("other", 2))})
    EXPECT_THAT(Apply(forged).message, HasSubstr("Karmada ships no such workload"));

  // Karmada leaves the copy on the member, without its label.
  EXPECT_TRUE(Fits(On("m1", web)));
  for (const Json& object : {web, BindingOf(web, {}), WorkOf(web, "m1")}) Delete(object);
  EXPECT_EQ(Used(), "2");
}

// Karmada never finishes deleting a Work if it has to try again after it has taken its label off the copy.
class PreservedCopies : public DirectWorkloads {
 protected:
  static constexpr const char* kPreserving = "spec: {preserveResourcesOnDeletion: true}";

  void Ship(int pods) {
    Given({web_, With(BindingOf(web_, {{"m1", 3}}), kPreserving), work_, Copy(web_)});
    for (int i = 0; i < pods; ++i) Given({PodOf(Copy(web_), i)});
  }
  void Abandon() {
    for (const Json& object : {web_, BindingOf(web_, {})}) Delete(object);
    Force(With(work_, "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}"));
  }

  const Json web_ = Deployment("web", 3);
  const Json work_ = With(WorkOf(web_, "m1"), kPreserving);
};

TEST_F(PreservedCopies, CountOnceAndNotAfterTheirEndThoughTheirWorkNeverGoes) {
  Limit(3);
  Ship(3);
  Abandon();
  EXPECT_EQ(Used(), "3");
  ASSERT_TRUE(Fits(On("m1", web_)));
  EXPECT_EQ(Used(), "3");
  Restart(true);
  Sync();
  EXPECT_EQ(Used(), "3");
  for (int i = 0; i < 3; ++i) Delete(PodOf(On("m1", web_), i));
  Delete(On("m1", web_));
  EXPECT_EQ(Used(), "0");
}

TEST_F(PreservedCopies, NeedRoomOnlyForThePodsThatDoNotRunYet) {
  Limit(3);
  Ship(2);
  Abandon();
  ASSERT_TRUE(Fits(On("m2", Job("next", 1))));
  EXPECT_THAT(Apply(On("m1", web_)).message, HasSubstr("requested: cpu=1, used: cpu=3"));
  Delete(On("m2", Job("next", 1)));
  EXPECT_TRUE(Fits(On("m1", web_)));
  EXPECT_EQ(Used(), "3");
}

TEST_F(PreservedCopies, AWorkThatHasGivenUpItsRoomCoversNoPodAndLendsNoLabel) {
  Limit(3);
  Ship(1);
  Abandon();
  EXPECT_TRUE(Fits(PodOf(Copy(web_), 1)));
  ASSERT_TRUE(Fits(On("m2", Job("next", 1))));
  EXPECT_THAT(Apply(PodOf(Copy(web_), 2)).message, HasSubstr("requested: cpu=1, used: cpu=3"));
  Delete(Copy(web_));
  EXPECT_THAT(Apply(Copy(web_)).message, HasSubstr("Karmada ships no such workload"));
}

TEST_F(PreservedCopies, AMoveNeedsRoomForTheCopyThatStays) {
  Limit(5);
  Ship(3);
  const Json moved = With(BindingOf(web_, {{"m2", 3}}), kPreserving);
  EXPECT_THAT(Apply(moved).message, HasSubstr("requested: cpu=3, used: cpu=3"));
  Limit(6);
  Given({moved, With(WorkOf(web_, "m2"), kPreserving)});
  EXPECT_EQ(Used(), "6");
  Force(With(work_, "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}"));
  EXPECT_EQ(Used(), "6");
  EXPECT_TRUE(Fits(On("m1", web_)));
  EXPECT_EQ(Used(), "6");
}

TEST_F(DirectWorkloads, OneLineServesKarmadasJobsAndDirectOnesInOrder) {
  Queue(2);
  const Json first = On("m1", Job("first", 2));
  const Json third = On("m2", Job("third", 2));
  Send(first);
  Submit(Job("second", 2));
  EXPECT_THAT(Send(third).warnings, testing::ElementsAre(HasSubstr("queued at place 2")));
  Submit(Job("fourth", 2));
  Remove(first);
  EXPECT_EQ(Running(), Names{"second"});
  EXPECT_TRUE(Waits(third));
  Finish("second");
  EXPECT_EQ(Running(), Names{});
  EXPECT_EQ(Stored(third)["spec"]["suspend"], false);
  Remove(third);
  EXPECT_EQ(Running(), Names{"fourth"});
}

TEST_F(DirectWorkloads, AWorkloadThatFitsStartsWithNoWriteAndNoEventOfTheQueues) {
  Queue(4);
  for (const Json& workload : {On("m1", Job("job", 2)), On("m2", Deployment("web", 2))})
    ASSERT_TRUE(Send(workload).admitted());
  EXPECT_EQ(Used(), "4");
  EXPECT_EQ(HoldCount(), 0U);
  EXPECT_TRUE(orders.empty());
  ASSERT_TRUE(Send(With(Stored(On("m2", Deployment("web", 2))), "spec: {replicas: 3}")).admitted());
  EXPECT_EQ(Used(), "4") << "more replicas wait, as those of a released Deployment do";
}

TEST_F(DirectWorkloads, OfCreatesThatAreReviewedTogetherThoseThatDoNotFitWaitAndNoneIsRefused) {
  Queue(5);
  const Json nameless = With(On("m1", Job("", 2)), "metadata: {generateName: job-}");
  const std::vector<Flight> flights = {Mutated(nameless, "job-a"), Mutated(nameless, "job-b"),
                                       Mutated(On("m2", Job("named", 2))), Mutated(nameless, "job-c")};
  for (const size_t i : {3, 2, 1, 0}) {
    EXPECT_EQ(Suspended(flights[i]), i >= 2) << i;
    EXPECT_TRUE(Commit(Review(flights[i]))) << i;
  }
  Deliver();
  Settle();
  EXPECT_EQ(Used(), "4");
  EXPECT_EQ(HoldCount(), 0U);
  EXPECT_TRUE(Waits(On("m2", Job("named", 2))));
}

TEST_F(DirectWorkloads, NoPassIsGivenPastAWorkloadThatWaits) {
  Queue(4);
  for (const char* name : {"runs", "waits"}) ASSERT_TRUE(Send(On("m1", Job(name, 3))).admitted());
  EXPECT_TRUE(Suspended(Mutated(On("m2", Job("small", 1)))));
}

TEST_F(DirectWorkloads, ThePassOfACreateThatSomethingElseRefusesEndsAndASecondCallReplacesIt) {
  Queue(4);
  const Flight first = Mutated(With(On("m1", Job("", 3)), "metadata: {generateName: refused-}"));
  EXPECT_FALSE(Suspended(first));
  EXPECT_FALSE(Suspended(Mutated(first.object)));
  ASSERT_TRUE(Send(On("m2", Job("next", 3))).admitted());
  EXPECT_TRUE(Waits(On("m2", Job("next", 3))));
  Wait(5s);
  EXPECT_FALSE(Waits(On("m2", Job("next", 3))));
  EXPECT_EQ(Used(), "3");
}

TEST_F(DirectWorkloads, APassGivesNoRoomThatHasGoneAndItsCreateIsRepeatedInsteadOfRefused) {
  Queue(4);
  const Json job = On("m1", Job("job", 3));
  const Flight flight = Mutated(job);
  Force(On("m2", Job("unseen", 2)));
  EXPECT_EQ(Review(flight).verdict.outcome, quota::Outcome::kThrottled);
  EXPECT_EQ(HoldCount(), 0U);
  ASSERT_TRUE(Send(job).admitted());
  EXPECT_TRUE(Waits(job));
}

TEST_F(DirectWorkloads, ACreateWhosePassWentWithItsLeaderIsRepeatedInsteadOfRefused) {
  Queue(4);
  const Flight flight = Mutated(On("m1", Job("job", 1)));
  Restart(true);
  Sync();
  Deliver();
  for (const char* name : {"runs", "waits"}) ASSERT_TRUE(Send(On("m2", Job(name, 3))).admitted());
  EXPECT_EQ(Review(flight).verdict.outcome, quota::Outcome::kThrottled);
}

TEST_F(DirectWorkloads, APassGivesNoTurnToALargerWorkload) {
  Queue(8);
  const Flight small = Mutated(On("m1", Job("small", 1)));
  for (const char* name : {"runs", "waits"}) ASSERT_TRUE(Send(On("m2", Job(name, 5))).admitted());
  Json larger = On("m1", Job("larger", 3));
  larger["metadata"]["annotations"] = small.object["metadata"]["annotations"];
  EXPECT_FALSE(Fits(larger));
}

TEST_F(DirectWorkloads, AWorkloadThatNeverWaitedHasRunSinceItWasCreatedForANewLeaderToo) {
  Given(
      {TeamNamespace("team", "borrower"), TeamNamespace("owner", "owner"), Budget("pool", "{}"),
       WithPods(Budget("borrower", "{parent: pool, preemptible: true, whenFull: Queue, minRunTime: 10m}", "borrower")),
       WithPods(Budget("owner", "{parent: pool, nominal: {cpu: 4}, reclaim: true, whenFull: Queue}", "owner"))});
  ASSERT_TRUE(Send(On("m1", Job("borrows", 4))).admitted());
  Wait(11min);
  Restart();
  Sync();
  Deliver();
  Settle();
  ASSERT_EQ(Send(InNamespace(On("m2", Job("owned", 2)), "owner")).message, "");
  EXPECT_THAT(Told("TakenBack"), testing::ElementsAre(testing::StartsWith("borrows")));
}

TEST_F(DirectWorkloads, WithoutTheMutatingWebhookNothingPassesThoseThatWait) {
  Queue(3);
  for (const Json& job : {Job("runs", 2), Job("waits", 2)}) Send(On("m1", job));
  mutates = false;
  EXPECT_THAT(Send(On("m2", Job("jumps", 1))).message, HasSubstr("has to wait its turn"));
  EXPECT_EQ(Send(On("m2", Job("large", 2))).outcome, quota::Outcome::kDenied);
}

TEST_F(DirectWorkloads, ALaterWorkloadThatAWatchShowsFirstDoesNotOvertake) {
  Queue(1);
  Send(On("m2", Job("runs", 1)));
  for (const char* cluster : {"m1", "m2"}) {
    api().now += 1ms;
    Flight flight = Prepare(api().Dated(On(cluster, Job("job", 1))));
    flight.object = replica().Mutate(flight);
    ASSERT_TRUE(Commit(Review(flight)));
  }
  Delete(On("m2", Job("runs", 1)), false);
  while (replica().Step("m2/jobs.batch")) continue;
  EXPECT_THAT(replica().Orders(), testing::IsEmpty());
  Deliver();
  Wait(10ms);
  EXPECT_FALSE(Waits(On("m1", Job("job", 1))));
  EXPECT_TRUE(Waits(On("m2", Job("job", 1))));
}

TEST_F(DirectWorkloads, AWorkloadKeepsItsPlaceWhileItsMemberIsAwayForAMomentButNoLonger) {
  Queue(1);
  const Json near = On("m1", Job("near", 1));
  for (const Json& job : {On("m1", Job("runs", 1)), On("m2", Job("far", 1)), near}) Send(job);
  service().watches.SetSynced("m2", false);
  Remove(On("m1", Job("runs", 1)));
  for (int i = 0; i < 8; ++i) Wait(1s);
  EXPECT_TRUE(Waits(near));
  for (int i = 0; i < 4; ++i) Wait(1s);
  EXPECT_FALSE(Waits(near));
}

TEST_F(DirectWorkloads, AWorkloadThatCannotBePatchedGivesItsRoomToTheNext) {
  Queue(1);
  const Json next = On("m1", Job("next", 1));
  unpatchable = {"stuck"};
  for (const Json& job : {On("m1", Job("runs", 1)), On("m2", Job("stuck", 1)), next}) Send(job);
  Remove(On("m1", Job("runs", 1)));
  EXPECT_TRUE(Waits(next));
  for (int i = 0; i < 20; ++i) Wait(1s);
  EXPECT_FALSE(Waits(next));
  EXPECT_EQ(Used(), "1");
}

TEST_F(DirectWorkloads, AJobThatItsOwnerSuspendedJoinsTheQueueWhenItIsResumed) {
  Queue(2);
  const Json job = On("m2", Job("later", 2));
  Send(With(job, "spec: {suspend: true}"));
  EXPECT_FALSE(Waits(job));
  EXPECT_EQ(Stored(job)["spec"]["suspend"], true);
  Send(On("m1", Job("first", 2)));
  EXPECT_TRUE(Send(With(Stored(job), "spec: {suspend: false}")).admitted());
  EXPECT_TRUE(Waits(job));
  Remove(On("m1", Job("first", 2)));
  EXPECT_EQ(Stored(job)["spec"]["suspend"], false);
}

TEST_F(DirectWorkloads, APodThatGotInWhileItsWorkloadWaitedIsDeletedAndGatedOnesCostNothing) {
  Queue(2);
  const Json web = On("m1", Deployment("web", 2));
  for (const Json& workload : {On("m2", Job("first", 2)), web}) Send(workload);
  Send(PodOf(web, 0));
  EXPECT_TRUE(IsGated(Stored(PodOf(web, 0))));
  EXPECT_THAT(Apply(PodOf(web, 1)).message, HasSubstr("Deployment web waits in the queue"));
  Force(PodOf(web, 1));
  EXPECT_EQ(Used(), "3");
  Settle();
  EXPECT_EQ(Stored(PodOf(web, 1)), nullptr);
  EXPECT_EQ(Used(), "2");
  Remove(On("m2", Job("first", 2)));
  Wait(500ms);
  EXPECT_FALSE(IsGated(Stored(PodOf(web, 0))));
}

TEST_F(DirectWorkloads, TheQueuesAnnotationsInAManifestGiveNoRoomAndNoPlace) {
  Queue(2);
  for (const Json& job : {Job("runs", 2), Job("waits", 2)}) Send(On("m1", job));
  const Json forged = On(
      "m2", With(Job("forged", 2), "metadata: {annotations: {fedquota.io/parked: 'true', fedquota.io/arrived: '1'}}"));
  EXPECT_FALSE(Fits(forged)) << "it is not suspended";
  Send(forged);
  Remove(On("m1", Job("runs", 2)));
  EXPECT_TRUE(Waits(forged));

  const Json web = On("m2", Annotated(Deployment("web", 2), "fedquota.io/released-replicas", "0"));
  Send(web);
  mutates = false;
  EXPECT_FALSE(Send(PodOf(web, 0)).admitted());
}

TEST_F(DirectWorkloads, AGatedPodThatShedsItsOwnerStillNeedsRoomToStart) {
  Queue(2);
  const Json web = On("m1", Deployment("web", 2));
  for (const Json& workload : {On("m2", Job("first", 2)), web}) Send(workload);
  Send(PodOf(web, 0));
  const Json orphan = With(Stored(PodOf(web, 0)), "metadata: {ownerReferences: null}");
  EXPECT_EQ(Apply(Ungated(orphan)).outcome, quota::Outcome::kDenied);
  Force(orphan);
  EXPECT_EQ(Apply(Ungated(orphan)).outcome, quota::Outcome::kDenied);
}

TEST_F(DirectWorkloads, NeitherAnOwnerNorAnAnnotationTakesAWorkloadOutOfTheQueuesReach) {
  Queue(3);
  const Json plain = On("m1", Job("plain", 1));
  const Json preemptible = On("m1", Preemptible(Job("preemptible", 1)));
  const Json waiting = On("m1", Job("waiting", 3));
  for (const Json& job : {plain, preemptible, waiting}) Send(job);
  const Json owner = With(Named("v1", "ConfigMap", "owner"), "metadata: {uid: any}");
  for (const Json& job : {preemptible, waiting})
    EXPECT_THAT(Send(OwnedBy(Stored(job), owner)).message, HasSubstr("cannot be given an owner"));
  EXPECT_THAT(Apply(Annotated(Stored(preemptible), "fedquota.io/returned", "9999999999")).message,
              HasSubstr("only the queue sets"));
  EXPECT_TRUE(Send(OwnedBy(Stored(plain), owner)).admitted());
}

TEST_F(DirectWorkloads, MoreReplicasOfAnEarlierDeploymentWaitInTheirTurnAndLostOnesComeBack) {
  const Json web = On("m1", Deployment("web", 1));
  const Json next = On("m2", Job("next", 1));
  Force(api().Dated(web));
  Queue(2);
  for (const Json& object : {PodOf(web, 0), On("m2", Job("first", 1)), next}) Send(object);
  Wait(2s);
  EXPECT_TRUE(Send(With(Stored(web), "spec: {replicas: 2}")).admitted());
  Force(Annotated(Stored(web), "fedquota.io/arrived", "1"));
  for (int i = 1; i < 3; ++i) Send(PodOf(web, i));
  Remove(PodOf(web, 0));
  Wait(2s);
  EXPECT_NE(IsGated(Stored(PodOf(web, 1))), IsGated(Stored(PodOf(web, 2))));
  Remove(On("m2", Job("first", 1)));
  EXPECT_FALSE(Waits(next));
  EXPECT_EQ(Used(), "2");
}

TEST_F(DirectWorkloads, KueueKeepsItsSuspendFieldAndIsHeldByItsAnnotation) {
  Queue(2);
  const char* gates = "kueue.x-k8s.io/admission-gated-by";
  const Json job =
      On("m1",
         Annotated(With(Job("job", 2), "{metadata: {labels: {kueue.x-k8s.io/queue-name: q}}, spec: {suspend: true}}"),
                   gates, "example.com/other"));
  for (const Json& one : {On("m2", Job("first", 2)), job}) Send(one);
  EXPECT_EQ(Stored(job)["metadata"]["annotations"][gates], "example.com/other,fedquota.io/queue");
  EXPECT_FALSE(Send(Annotated(Stored(job), gates, "example.com/other")).admitted());
  Remove(On("m2", Job("first", 2)));
  EXPECT_EQ(Stored(job)["metadata"]["annotations"][gates], "example.com/other");
  EXPECT_EQ(Stored(job)["spec"]["suspend"], true);
  EXPECT_EQ(Used(), "2");
}

TEST_F(DirectWorkloads, AKubeflowJobWaitsByItsRunPolicy) {
  Json job = On("m1", Named("kubeflow.org/v1", "PyTorchJob", "train"));
  job["spec"]["pytorchReplicaSpecs"]["Worker"] = {{"replicas", 2}, {"template", {{"spec", PodSpec("1")}}}};
  Follow({job});
  Queue(2);
  for (const Json& one : {On("m2", Job("first", 1)), job}) Send(one);
  EXPECT_EQ(Stored(job)["spec"]["runPolicy"]["suspend"], true);
  Remove(On("m2", Job("first", 1)));
  EXPECT_EQ(Stored(job)["spec"]["runPolicy"]["suspend"], false);
  EXPECT_EQ(Used(), "2");
}

TEST_F(DirectWorkloads, TheHubsLabelsOfANamespaceCountAndOtherwiseThoseOfEachMember) {
  const auto used = [&](const char* budget) { return replica().Figure(&quota::BudgetUsage::Row::used, budget); };
  Follow({TeamNamespace("", "")});
  for (const char* name : {"a", "b", "c"}) Given({WithPods(Budget(name, "nominal: {cpu: 4}", name))});
  Given({On("m1", TeamNamespace("team", "a")), On("m1", Job("job", 3))});
  EXPECT_EQ(used("a") + used("b") + used("c"), "300");
  Force(On("m2", TeamNamespace("team", "b")));
  EXPECT_EQ(used("a") + used("b") + used("c"), "330");
  EXPECT_FALSE(Fits(On("m2", Job("more", 2))));
  Force(TeamNamespace("team", "c"));
  EXPECT_EQ(used("a") + used("b") + used("c"), "003");
  Delete(TeamNamespace("team", "c"));
  Delete(On("m1", TeamNamespace("team", "a")));
  EXPECT_EQ(used("a") + used("b") + used("c"), "030");
}

}  // namespace
}  // namespace fedquota::test
