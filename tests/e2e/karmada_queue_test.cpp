// The queue under Karmada's real controllers. The oracle is the pods on the members.

#include <fmt/format.h>

#include "tests/support/budgets.h"
#include "tests/support/queue_under_karmada.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

class Waiting : public QueueUnderKarmada {
 protected:
  // The names count down, so that no order comes from them. Every fourth Job is urgent. It returns the order in which
  // they should start.
  std::vector<std::string> SubmitJobs(int count, int room) const {
    const Json urgent = PriorityClass(ns_ + "-urgent", 1000);
    for (const Cluster* cluster : {static_cast<const Cluster*>(&api_), &karmada_.member("m1")})
      Must(cluster->Create(urgent));
    Must(Create(QueueingQuota(room)));
    Must(Create(PolicyForJobs()));
    std::vector<std::string> first;
    std::vector<std::string> last;
    for (int i = 1; i <= count; ++i) {
      const std::string name = fmt::format("job-{}", 90 - i);
      Must(Create(i % 4 == 0 ? WithPriority(Job(name, 1), urgent["metadata"]["name"]) : Job(name, 1)));
      (i <= room || i % 4 == 0 ? first : last).push_back(name);
    }
    first.insert(first.end(), last.begin(), last.end());
    Require("the bindings", [&] { return std::ssize(api_.List(Here(Binding("", 0)))) == count; });
    return first;
  }

  // Ends the oldest that runs, one at a time. No pod ends by itself, so one too many would still be seen.
  void ExpectTurns(const std::vector<std::string>& order, int room, const std::function<void(int)>& meanwhile) const {
    for (int ended = 0; ended < std::ssize(order); ++ended) {
      const Names turn(order.begin() + ended, order.begin() + std::min<int64_t>(ended + room, std::ssize(order)));
      ASSERT_SOON_EQ(Running(), turn) << "after " << ended;
      meanwhile(ended);
      ASSERT_EQ(Running(), turn) << "after " << ended;
      Finish(order[ended]);
    }
    EXPECT_SOON_EQ(Running(), Names());
  }

  void ClearTheFlag(const std::string& job) const {
    Must(Patch(Unplaced(Job(job, 1)), "spec: {suspension: {scheduling: null}}"));
    EXPECT_SOON_EQ(IsParked(BindingFor(job)), true);
  }
};

TEST_F(Waiting, ThirtyJobsRunFiveAtATimeInOrderThoughTheLeaderIsKilled) {
  const std::vector<std::string> order = SubmitJobs(30, 5);
  ExpectTurns(order, 5, [&](int ended) {
    if (ended == 3 || ended == 12) ClearTheFlag(order.back());
    if (ended == 10) fedquota_.KillLeader(false);
  });
}

TEST_F(Waiting, JobsTakeTurnsByPriorityAndAgeThoughATenantClearsTheFlag) {
  const std::vector<std::string> order = SubmitJobs(6, 2);
  ExpectUsed(2);
  ExpectTurns(order, 2, [&](int ended) {
    if (ended == 1) ClearTheFlag(order.back());
  });
  NoteOrders({order.begin() + 2, order.end()});
  EXPECT_SOON_EQ(Events(ns_).find("There is room for it now") != std::string::npos, true);
  EXPECT_THAT(Events(ns_), HasSubstr("It waits for room, at place"));
}

TEST_F(Waiting, ALenderGetsItsRoomBackAndTheVictimRunsAgain) {
  const std::string other = ns_ + "-borrows";
  const std::string spec = "{parent: " + ns_ + ", nominal: {cpu: 2}, whenFull: Queue, reclaim: true}";
  for (const Json& object :
       {Budget(ns_, "{}"), Budget(ns_ + "-lends", spec, ns_), Budget(other, spec, other), TeamNamespace(other, other),
        InNamespace(PolicyForJobs(), other), Here(PolicyForJobs()), Here(Quota({{"cpu", "100"}}))})
    Must(api_.Create(object));
  Must(api_.Patch(TeamNamespace(ns_, ""), TeamNamespace(ns_, ns_)));
  karmada_.AwaitNamespace(other);
  const User borrower = karmada_.Tenant(other);
  for (const char* name : {"older", "newer"}) {
    Must(borrower.Create(InNamespace(Preemptible(Job(name, 1, "2")), other)));
    std::this_thread::sleep_for(1s);  // the age of what never waited is known to the second
  }
  ASSERT_SOON_EQ(Running(other), (Names{"older", "newer"}));

  Submit(Job("own", 1, "2"));
  ASSERT_SOON_EQ(Running(), Names{"own"});
  EXPECT_SOON_EQ(Running(other), Names{"older"});
  ExpectUsed(2);
  NoteOrders({"own"}, {"newer"});
  EXPECT_SOON_EQ(Events(other).find("was taken back for Budget/" + ns_ + "-lends") != std::string::npos, true);
  EXPECT_THAT(RunFedquota({"queue", "-n", other, "--kubeconfig", api_.kubeconfig()}).out, HasSubstr("(taken back)"));

  Finish("own");
  ASSERT_SOON_EQ(Running(other), (Names{"older", "newer"}));
  NoteOrders({"own", "newer"}, {"newer"});
  EXPECT_EQ(fedquota_.Count("fedquota_queue_taken_back_total"), 1);
  EXPECT_EQ(api_.Kubectl({"delete", "jobs", "--all", "-n", other}).code, 0);
}

TEST_F(Waiting, AVictimOnTwoMembersRunsAgainOnBoth) {
  const std::string other = ns_ + "-borrows";
  for (const Json& object :
       {Budget(ns_, "{}"),
        Budget(ns_ + "-lends", "{parent: " + ns_ + ", nominal: {cpu: 4}, whenFull: Queue, reclaim: true}", ns_),
        Budget(other, "parent: " + ns_, other), TeamNamespace(other, other), InNamespace(PolicyForJobs(kBoth), other),
        Here(PolicyForJobs()), Here(Quota({{"cpu", "100"}}))})
    Must(api_.Create(object));
  Must(api_.Patch(TeamNamespace(ns_, ""), TeamNamespace(ns_, ns_)));
  karmada_.AwaitNamespace(other);
  Must(karmada_.Tenant(other).Create(InNamespace(Preemptible(With(Job("wide", 4), "spec: {completions: 4}")), other)));
  const Clusters spread = {{"m1", 2}, {"m2", 2}};
  ASSERT_SOON_EQ(karmada_.CpuByMember(other), spread);

  Submit(Job("own", 1, "2"));
  ASSERT_SOON_EQ(Running(), Names{"own"});
  EXPECT_SOON_EQ(Running(other), Names());
  Finish("own");
  EXPECT_SOON_EQ(karmada_.CpuByMember(other), spread);
  EXPECT_EQ(api_.Kubectl({"delete", "jobs", "--all", "-n", other}).code, 0);
}

TEST_F(Waiting, ADuplicatedJobWaitsForRoomForAllItsCopies) {
  Must(Create(QueueingQuota(4)));
  Must(Create(PolicyFor(Job("a", 1), {{"m1", 1}})));
  Must(Create(PolicyFor(Job("b", 1), {{"m1", 1}})));
  Must(Create(PolicyFor(Job("twice", 1), kBoth, "Duplicated")));
  for (const char* name : {"a", "b"}) Submit(Job(name, 1, "2"));
  Submit(Job("twice", 1, "2"));
  ExpectRunning({{"m1", 4}});

  Finish("a");
  ExpectRunning({{"m1", 2}});
  EXPECT_THAT(Run({"queue"}).out,
              testing::ContainsRegex("1 +" + ns_ + " +Job/twice .* cpu=4 +unknown +cpu=2 more in budget"));

  EXPECT_EQ(Refusals("binding"), 0) << "its copies were foreseen";
  Finish("b");
  ExpectRunning({{"m1", 2}, {"m2", 2}});
}

TEST_F(Waiting, AJobThatNoClusterTakesBlocksNobody) {
  Must(Create(QueueingQuota(1)));
  for (const char* name : {"first", "last"}) Must(Create(PolicyFor(Job(name, 1), {{"m1", 1}})));
  Must(Create(PolicyFor(Job("nowhere", 1), {{"m9", 1}})));
  for (const char* name : {"first", "nowhere", "last"}) Submit(Job(name, 1));
  ASSERT_SOON_EQ(Running(), Names{"first"});

  Finish("first");
  ASSERT_SOON_EQ(Running(), Names{"last"});
  EXPECT_THAT(Run({"queue"}).out, HasSubstr("a cluster that fits"));

  Replace(PolicyFor(Job("nowhere", 1), {{"m2", 1}}));
  EXPECT_SOON_EQ(IsParked(BindingFor("nowhere")), true);
  Finish("last");
  EXPECT_SOON_EQ(Running(), Names{"nowhere"});
}

TEST_F(Waiting, ARefusedBindingAndARefusedWorkAreWokenForRoom) {
  const Json web = App("web", 2);
  Must(Create(Quota({{"cpu", "3"}})));
  Propagate(web, PolicyFor(web, kBoth, "Duplicated"));
  ASSERT_SOON_EQ(Refusals("binding") >= 3, true) << "the next retry is seconds away";
  Must(Edit(Quota({{"cpu", "4"}})));
  ExpectRunning({{"m1", 2}, {"m2", 2}});
  EXPECT_EQ(fedquota_.Count("fedquota_queue_woken_total"), 1);

  Must(Create(OverrideFor(web, "m2", "/spec/replicas", 3)));
  ASSERT_SOON_EQ(Refusals("work") >= 10, true);
  Must(Edit(Quota({{"cpu", "5"}})));
  ExpectRunning({{"m1", 2}, {"m2", 3}});
  EXPECT_EQ(fedquota_.Count("fedquota_queue_woken_total"), 2);
}

TEST_F(Waiting, UnregisteringLetsAllThatWaitRun) {
  Must(Create(QueueingQuota(1)));
  Must(Create(PolicyForJobs()));
  for (const char* name : {"a", "b", "c"}) Submit(Job(name, 1));
  ASSERT_SOON_EQ(Running(), Names{"a"});
  EXPECT_EQ(RunFedquota({"unregister", "--kubeconfig", api_.kubeconfig()}).code, 0);
  EXPECT_SOON_EQ(Running(), (Names{"a", "b", "c"}));
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_KARMADA_BIN");

}  // namespace
}  // namespace fedquota::test
