// A nominal is owed, under Karmada's real controllers.

#include "tests/support/pods.h"
#include "tests/support/queue_under_karmada.h"

namespace fedquota::test {
namespace {

class Reclaiming : public QueueUnderKarmada {
 protected:
  // The age of what never waited is known to the second.
  void Borrow(const std::string& ns, const std::string& name, const std::string& cpu) {
    std::this_thread::sleep_for(1s);
    Start(ns, Preemptible(Job(name, 1, cpu)));
    Require(name + " to run", [&] { return Running(ns).contains(name); });
  }
  void ExpectNobodyTaken(const std::string& ns) {
    EXPECT_EQ(Await([&] { return Told("TakenBack", ns).empty(); }, false, 5s), true) << Told("TakenBack", ns);
  }
  Outcome AsTenant(const Arguments& arguments, const Json& input = nullptr) const {
    return RunFedquota(arguments + Arguments{"-n", ns_, "--kubeconfig", tenant_.kubeconfig()}, input.dump());
  }
};

TEST_F(Reclaiming, AVictimRunsAgainWithTheSameClaimAndWhatItHasDone) {
  Team("", "{nominal: {cpu: 2}}");
  const std::string other = Team("borrows", "{}");
  Must(api_.Create(InNamespace(Volume("data"), other)));
  const Json job = With(Preemptible(Mounting(Job("train", 1, "2"), "data")), "spec: {completions: 2, backoffLimit: 0}");
  Start(other, job, {{"m2", 1}}, "Divided", "{propagateDeps: true}");
  ASSERT_SOON_EQ(Running(other), Names{"train"});
  ASSERT_SOON_EQ(ClaimOn("m2", other, "data").empty(), false);
  const std::string claim = ClaimOn("m2", other, "data");
  const auto succeeded = [&] {
    return TextAt(karmada_.member("m2").Get(InNamespace(job, other)).object, {"status", "succeeded"});
  };
  Finish("train", other);
  ASSERT_SOON_EQ(succeeded(), "1");
  ExpectUsed(0);

  Start(ns_, Job("own", 1, "2"));
  ASSERT_SOON_EQ(Running(), Names{"own"});
  EXPECT_EQ(Running(other), Names());
  ExpectUsed(2);
  Finish("own");
  EXPECT_SOON_EQ(karmada_.CpuByMember(other), (Clusters{{"m2", 2}}));
  NoteOrders({"own", "train"}, {"train"});
  EXPECT_EQ(ClaimOn("m2", other, "data"), claim);
  EXPECT_EQ(succeeded(), "1");
}

TEST_F(Reclaiming, WorkWithoutTheLabelDoesNotBorrowAndTheLabelStaysOnWhatDoes) {
  Team("", "{nominal: {cpu: 4}}");
  Team("lends", "{nominal: {cpu: 4}}");
  const Answer refused = Create(Job("firm", 1, "8"));
  EXPECT_EQ(refused.code, 403);
  EXPECT_THAT(refused.message, HasSubstr("not preemptible"));
  Start(ns_, Preemptible(Job("borrows", 1, "8")));
  ExpectRunning({{"m1", 8}});
  EXPECT_EQ(Patch(Job("borrows", 1), "metadata: {labels: {fedquota.io/preemptible: null}}").code, 403);
  ExpectUsed(8);
}

TEST_F(Reclaiming, NobodyIsTakenForAJobThatIsDuplicatedPastItsNominalOrFitsNoCluster) {
  Team("", "{nominal: {cpu: 4}}");
  const std::string other = Team("borrows", "{nominal: {cpu: 4}}");
  for (const char* name : {"a", "b"}) Borrow(other, name, "4");
  Start(ns_, Preemptible(Job("twice", 1, "3")), kBoth, "Duplicated");
  Start(ns_, Job("nowhere", 1, "3"), {{"m9", 1}});
  ExpectNobodyTaken(other);
  ExpectUsed(0);
  Start(ns_, Job("good", 1, "3"));
  ExpectRunning({{"m1", 3}});
  EXPECT_EQ(Running(other), Names{"a"});
  NoteOrders({"good"}, {"b"});
}

TEST_F(Reclaiming, NobodyIsTakenForTheAllowanceOfALeaderThatHasCrashed) {
  Team("", "{nominal: {cpu: 40}}");
  const std::string other = Team("borrows", "{nominal: {cpu: 40}}");
  Must(api_.Create(InNamespace(PolicyForJobs(), other)));
  Must(api_.Create(InNamespace(Preemptible(Job("large", 1, "47")), other)));
  // An allowance is a multiple of the largest recent write, so this write must be forgotten first.
  ASSERT_SOON_EQ(karmada_.Cpu(other), 47);
  std::this_thread::sleep_for(5s);
  for (int i = 0; i < 12; ++i) Must(api_.Create(InNamespace(Preemptible(Job("small-" + std::to_string(i), 1)), other)));
  fedquota_.KillLeader(false);
  ASSERT_SOON_EQ(karmada_.Cpu(other), 59);
  Require("a leader", [&] { return Create(Job("own", 1, "20"), "?dryRun=All").code == 200; });
  Start(ns_, Job("own", 1, "20"));
  EXPECT_THAT(Await([&] { return Told("Queued").empty(); }, false), false) << "the allowance must be in its way";
  EXPECT_EQ(Await([&] { return Running(); }, Names{"own"}, 120s), Names{"own"});
  EXPECT_EQ(Told("TakenBack", other), "");
}

TEST_F(Reclaiming, ABorrowersPromiseGoesBeforeAThirdTeamsJob) {
  Team("", "{nominal: {cpu: 4}}");
  const std::string promised = Team("promised", "{nominal: {cpu: 4}}");
  const std::string third = Team("third", "{nominal: {cpu: 4}}");
  Borrow(third, "job", "6");
  ExpectUsed(0);
  Must(api_.Create(InNamespace(Preemptible(Deployment("unselected", 6)), promised)));
  Start(ns_, Job("own", 1, "4"));
  ExpectRunning({{"m1", 4}});
  EXPECT_EQ(Running(third), Names{"job"});
  NoteOrders({"own"});
}

TEST_F(Reclaiming, ADepartmentsGpusAreTakenBackForATeamThatBorrowsItsCpu) {
  Must(api_.Create(Budget(ns_, "nominal: {cpu: 100}")));
  Must(api_.Create(Budget(ns_ + "-department", "{parent: " + ns_ + ", reclaim: true, nominal: {nvidia.com/gpu: 2}}")));
  Team("", "{parent: " + ns_ + "-department, reclaim: false}");
  const std::string other = Team("borrows", "{}");
  Start(other, Preemptible(GpuDeployment("guest", 2)));
  ASSERT_SOON_EQ(karmada_.Cpu(other), 2);
  ExpectUsed(0);
  Start(ns_, GpuDeployment("own", 2));
  ExpectRunning({{"m1", 2}});
  EXPECT_EQ(karmada_.Cpu(other), 0);
  NoteOrders({"own"}, {"guest"});
}

TEST_F(Reclaiming, AServiceThatScalesUpGetsItsNominalFromEachBorrower) {
  Team("", "{nominal: {cpu: 4}}");
  const std::vector<std::string> others = {Team("a", "{nominal: {cpu: 4}}"), Team("b", "{nominal: {cpu: 4}}")};
  Start(ns_, App("web", 1));
  ExpectRunning({{"m1", 1}});
  for (const std::string& ns : others) Borrow(ns, "owned", "4");
  Borrow(others[0], "two", "2");
  Borrow(others[1], "one", "1");
  const Json first = karmada_.Pods(ns_).front()["metadata"]["uid"];
  Must(Patch(App("web", 1), "spec: {replicas: 4}"));
  ExpectRunning({{"m1", 4}});
  for (const std::string& ns : others) EXPECT_EQ(Running(ns), Names{"owned"});
  EXPECT_THAT(Json(karmada_.Pods(ns_)).dump(), HasSubstr(first.dump())) << "the present replica has run on";
}

TEST_F(Reclaiming, AVictimWhoseBindingTakesNoPatchIsPassedOver) {
  Team("", "{nominal: {cpu: 2}}");
  const std::string other = Team("borrows", "{nominal: {cpu: 2}}");
  for (const char* name : {"older", "newer"}) Borrow(other, name, "2");
  const Json binding = InNamespace(Unplaced(Job("newer", 1)), other);
  // The patch would remove Karmada's note of the placement, and so make room for itself.
  Json filled = Yaml("metadata: {annotations: {policy.karmada.io/applied-placement: null}}");
  Require("its annotations to be full", [&] {
    size_t size = 1;
    const Json stored = Must(api_.Get(binding));
    for (const auto& item : stored["metadata"]["annotations"].items())
      size += item.key().starts_with("policy.karmada.io/applied") || item.key() == "x"
                  ? 0
                  : item.key().size() + TextAt(item.value(), {}).size();
    filled["metadata"]["annotations"]["x"] = std::string((size_t{256} << 10U) - size, 'x');
    return api_.Patch(binding, filled).code == 200;
  });
  Start(ns_, Job("own", 1, "2"));
  ASSERT_SOON_EQ(Running(), Names{"own"});
  EXPECT_EQ(Running(other), Names{"newer"});
}

TEST_F(Reclaiming, ATenantSeesItsWholeTeamAsAnAdminDoesWithNoWarning) {
  Team("", "{nominal: {cpu: 2}}");
  const std::string sibling = ns_ + "-sibling";
  Must(api_.Create(TeamNamespace(sibling, ns_ + "-own")));
  others_.push_back(sibling);
  karmada_.AwaitNamespace(sibling);
  const Json urgent = PriorityClass(ns_ + "-urgent", 1000);
  Must(api_.Create(urgent));
  Start(sibling, Job("runs", 1, "2"));
  ASSERT_SOON_EQ(Running(sibling), Names{"runs"});
  Start(sibling, Job("theirs", 1, "2"));
  Start(ns_, Job("plain", 1, "2"));
  Start(ns_, WithPriority(Job("classed", 1, "2"), ns_ + "-urgent"));
  Start(ns_, Job("by-policy", 1, "2"), {{"m1", 1}}, "Divided",
        "{schedulePriority: {priorityClassSource: KubePriorityClass, priorityClassName: " + ns_ + "-urgent}}");
  const auto rows = [](const Outcome& outcome) {
    std::vector<std::string> listed;
    const Json report = Json::parse(outcome.out);
    for (const Json& item : report["items"])
      listed.push_back(fmt::format("{} {} {} {}", item["place"].dump(), TextAt(item, {"name"}), item["priority"].dump(),
                                   TextAt(item, {"waitsFor"})));
    return listed;
  };
  const std::string reason = " cpu=2 more in Budget/" + ns_;
  const std::vector<std::string> line = {"1 classed 1000" + reason, "2 by-policy 1000" + reason, "3 theirs 0" + reason,
                                         "4 plain 0" + reason};
  EXPECT_SOON_EQ(rows(AsTenant({"queue", "-o", "json"})), line);
  EXPECT_EQ(rows(Run({"queue", "-o", "json"})), line);
  EXPECT_THAT(AsTenant({"explain", "job/plain"}).out, HasSubstr("place 4 in Budget/" + ns_ + "-own"));
  EXPECT_EQ(AsTenant({"check", "-f", "-"}, Job("more", 1)).code, 3);
  for (const Arguments& command :
       std::vector<Arguments>{{"queue"}, {"usage"}, {"explain", "job/plain"}, {"check", "-f", "-"}}) {
    const Outcome outcome = AsTenant(command, Job("more", 1));
    EXPECT_THAT(outcome.out + outcome.err, Not(testing::ContainsRegex("may not|[Ww]arning: (you|no member)")));
    EXPECT_EQ(outcome.err, "");
  }
  EXPECT_THAT(Told("Queued"), HasSubstr("plain: It waits for room, at place 2 in the queue of Budget/" + ns_ +
                                        "-own: it needs" + reason));
}

TEST_F(Reclaiming, AnIdleTeamIsNotToldThatItWaitsBehindWorkForOtherGpus) {
  Team("", "{nominal: {cpu: 4}}");
  const std::string other = Team("gpus", "{nominal: {cpu: 4, nvidia.com/gpu: 1}}");
  for (const char* name : {"runs", "waits"}) Start(other, GpuDeployment(name, 1));
  ASSERT_SOON_EQ(Told("Queued", other).empty(), false);
  const Outcome applied = tenant_.Kubectl({"create", "-n", ns_, "-f", "-"}, Job("own", 1).dump());
  EXPECT_EQ(applied.code, 0);
  EXPECT_EQ(applied.err, "");
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_KARMADA_BIN");

}  // namespace
}  // namespace fedquota::test
