// Workloads that are applied straight to two clusters without Karmada, under one Budget.

#include "tests/support/fleet.h"

#include <fmt/format.h>

#include <future>

#include "tests/support/pods.h"
#include "tests/support/replica_set.h"

namespace fedquota::test {
namespace {

class Fleet : public FleetTest {
 protected:
  static void SetUpTestSuite() { Shared("hub").InstallBudgetCrds(); }

  // `spec` is that of the namespace's Budget.
  void Start(const std::string& spec, int replicas = 2) {
    replicas_.emplace(hub_, replicas, ns_,
                      Arguments{"--member", "west=" + way_.Write("west", west_.KubeconfigText("", to_west_.port())),
                                "--shutdown-delay", "0", "--lease-duration", "3s", "--write-window", "12s"});
    Register(hub_, hub_, replicas_->port(), {"--workloads"});
    Register(west_, hub_, replicas_->port(), {"--member", "west", "--workloads"});
    Must(hub_.Create(Budget(ns_, spec, ns_)));
    AwaitLimit(GpuJob("probe", 1000));
  }

  void TearDown() override {
    if (HasFailure()) std::cerr << Ask({"queue"}).out;
    for (Replica& replica : replicas_->all()) {
      EXPECT_EQ(replica.Metric("fedquota_drift_total"), 0);
      EXPECT_EQ(replica.Metric("fedquota_internal_errors_total"), 0);
    }
    FleetTest::TearDown();
  }

  void StopAll() {
    for (Replica& replica : replicas_->all()) replicas_->Stop(replica, SIGKILL);
  }
  void StartAll() {
    for (Replica& replica : replicas_->all()) replicas_->Start(replica);
  }

  Outcome Ask(const Arguments& arguments, const Json& input = nullptr) const {
    return RunFedquota(
        arguments + Arguments{"--member", "west=" + west_.kubeconfig(), "-n", ns_, "--kubeconfig", hub_.kubeconfig()},
        input.dump());
  }

  // A client that tries again after a failure, as kubectl's user or Argo CD does.
  Codes Burst(std::atomic<int>& answered) const {
    return InParallel(400, 40, [&](int i) {
      int code = 0;
      Require("a verdict", [&] {
        code = ClusterOf(i).Create(Here(Deployment("d" + std::to_string(i), 1))).code;
        return code == 200 || code == 403 || code == 409;
      });
      ++answered;
      return code == 403 ? 403 : 200;
    });
  }
  size_t Deployments() const {
    return hub_.List(Here(Deployment("", 0))).size() + west_.List(Here(Deployment("", 0))).size();
  }

  Outcome Apply(const Json& object, const Arguments& flags) const {
    return west_.Kubectl(Arguments{"apply", "-f", "-"} + flags, Here(object).dump());
  }
  int Gated() const {
    return static_cast<int>(std::ranges::count_if(hub_.List(Here(Pod("", {}))), IsGated) +
                            std::ranges::count_if(west_.List(Here(Pod("", {}))), IsGated));
  }

  TempDir way_;
  Relay to_west_{{west_.port()}};
  std::optional<ReplicaSet> replicas_;
};

TEST_F(Fleet, Of400DeploymentsOnTwoClustersExactly100AreAdmitted) {
  Start("nominal: {cpu: 100}", 1);
  std::atomic<int> answered = 0;
  EXPECT_EQ(Burst(answered), (Codes{{200, 100}, {403, 300}}));
  EXPECT_SOON_EQ(Running().size(), 100U);
  EXPECT_SOON_EQ(Used(), "100");
  EXPECT_EQ(checker_->CheckedPeak(), 100);
  EXPECT_THAT(west_.Create(Here(Deployment("more", 1))).message, HasSubstr("exceeded quota: Budget/" + ns_));
}

// The room of a write that the killed leader may have admitted is held for the write window. So a client may be refused
// in that time, and gets the room when it tries again.
TEST_F(Fleet, WithThreeReplicasAndAKilledLeaderExactly100AreAdmitted) {
  Start("nominal: {cpu: 100}", 3);
  Replica& leader = replicas_->Leader();
  std::atomic<int> answered = 0;
  auto burst = std::async(std::launch::async, [&] { return Burst(answered); });
  Require("the burst", [&] { return answered >= 30; });
  replicas_->Stop(leader, SIGKILL);
  Codes codes = burst.get();
  std::cout << codes[200] << " were admitted at the first try\n";
  EXPECT_LE(codes[200], 100);
  replicas_->Start(leader);
  EXPECT_SOON_EQ(replicas_->Leader().Metric("fedquota_holds"), 0);
  EXPECT_EQ(Await([&] { return Burst(answered); }, Codes{{200, 100}, {403, 300}}), (Codes{{200, 100}, {403, 300}}));
  EXPECT_EQ(Deployments(), 100U);
  EXPECT_SOON_EQ(Running().size(), 100U);
  EXPECT_SOON_EQ(Used(), "100");
  EXPECT_EQ(checker_->CheckedPeak(), 100);
}

TEST_F(Fleet, ThirtyJobsRunInOrderFiveAtATimeAndAMinutesOutageLetsNoneIn) {
  Start("{nominal: {cpu: 5}, whenFull: Queue}");
  const auto name = [](int i) { return fmt::format("j{:02}", 50 - i); };
  const auto from = [&](int first) {
    Runs runs;
    for (int i = first; i < std::min(first + 5, 30); ++i) runs[name(i)] = 1;
    return runs;
  };
  for (int i = 0; i < 30; ++i) Must(ClusterOf(i / 2).Create(Here(Job(name(i), 1))));
  EXPECT_THAT(west_.Create(Here(Job("huge", 6))).message, HasSubstr("it could never fit"));
  ASSERT_SOON_EQ(Running(), from(0));
  EXPECT_THAT(Ask({"queue"}).out, testing::ContainsRegex(" 2 +" + ns_ + " +Job/j44 on west"));

  for (int i = 0; i < 30; ++i) {
    if (i == 10) StopAll();
    ClusterOf(i / 2).Finish(ns_, name(i));
    if (i == 10) {
      Runs left = from(10);
      left.erase(name(10));
      EXPECT_FALSE(Await([&] { return Running() != left; }, true, 60s)) << testing::PrintToString(Running());
      EXPECT_EQ(west_.Create(Here(Job("unseen", 6))).code, 500);
      EXPECT_EQ(hub_.Patch(Here(Job(name(20), 1)), Yaml("spec: {suspend: false}")).code, 500);
      StartAll();
    }
    ASSERT_SOON_EQ(Running(), from(i + 1));
  }
  EXPECT_EQ(checker_->CheckedPeak(), 5);
  EXPECT_SOON_EQ(Used(), "0");
}

TEST_F(Fleet, PlacesCloseUpBeforeTheLeaderHasPublishedThatAWorkloadHasLeftTheLine) {
  Start("{nominal: {cpu: 1}, whenFull: Queue}", 1);
  Must(hub_.Create(Here(Job("runs", 1))));
  ASSERT_SOON_EQ(Running(), (Runs{{"runs", 1}}));
  for (const char* name : {"a", "b", "c"}) Must(west_.Create(Here(Job(name, 1))));
  const Json view = Here(Named("fedquota.io/v1alpha1", "BudgetView", ns_));
  ASSERT_SOON_EQ(ItemsAt(hub_.Get(view).object, {"queue", "items"}).size(), 3U);
  StopAll();
  EXPECT_EQ(west_.Kubectl({"delete", "job", "b", "-n", ns_}).code, 0);
  EXPECT_THAT(Ask({"queue"}).out, testing::ContainsRegex(" 1 +" + ns_ + " +Job/a .* 2 +" + ns_ + " +Job/c "));
  StartAll();
}

TEST_F(Fleet, ALenderOnOneClusterGetsItsRoomBackFromABorrowerOnAnother) {
  const std::string lender = ns_ + "-lender";
  const std::string terms = "{parent: pool, nominal: {cpu: 3}, whenFull: Queue, reclaim: true}";
  Must(hub_.Create(Budget("pool", "{}")));
  Must(hub_.Create(Budget(lender, terms, lender)));
  Must(hub_.Create(TeamNamespace(lender, lender)));
  Start(terms);
  Must(west_.Create(Here(Preemptible(Job("batch", 3)))));
  Must(west_.Create(Here(Preemptible(Deployment("web", 3)))));
  ASSERT_SOON_EQ(Running(), (Runs{{"batch", 3}, {"web", 3}}));

  // The later borrower goes first. It has no field to suspend it by, so its pods are replaced by gated ones.
  Must(hub_.Create(InNamespace(Job("own", 3), lender)));
  EXPECT_SOON_EQ(Running(lender), (Runs{{"own", 3}}));
  ASSERT_EQ(Running().size(), 1U);
  hub_.Finish(lender, "own");
  EXPECT_SOON_EQ(Running(), (Runs{{"batch", 3}, {"web", 3}}));

  for (const char* name : {"batch", "web"}) {
    const bool job = name == std::string("batch");
    const Json other = job ? Deployment("web", 3) : Job("batch", 3);
    const Json victim = job ? Job("batch", 3) : Deployment("web", 3);
    Must(west_.Patch(Here(other), Yaml("metadata: {labels: {fedquota.io/preemptible: null}}")));
    Must(hub_.Create(InNamespace(Job(std::string("for-") + name, 3), lender)));
    EXPECT_SOON_EQ(Running(lender), (Runs{{std::string("for-") + name, 3}}));
    EXPECT_EQ(Running(), (Runs{{other["metadata"]["name"], 3}}));
    hub_.Finish(lender, std::string("for-") + name);
    ASSERT_SOON_EQ(Running(), (Runs{{"batch", 3}, {"web", 3}}));
    Must(west_.Patch(Here(other), Yaml("metadata: {labels: {fedquota.io/preemptible: 'true'}}")));
  }
  EXPECT_THAT(west_.Kubectl({"get", "events", "-n", ns_}).out, HasSubstr("TakenBack"));
}

TEST_F(Fleet, GangsWithoutASuspendFieldWaitWholeBehindGatesAndSoDoesAScaleUp) {
  Start("{nominal: {cpu: 6}, whenFull: Queue}");
  EXPECT_EQ(InParallel(2, 2, [&](int i) { return ClusterOf(i).Create(Here(Deployment("gang", 4))).code; }),
            (Codes{{200, 2}}));
  ExpectSteady({{"gang", 4}});
  EXPECT_EQ(Gated(), 4);
  const int first = hub_.Running(ns_).size() == 4 ? 0 : 1;
  const PlainCluster& waits = ClusterOf(first + 1);
  ASSERT_EQ(ClusterOf(first).Running(ns_).size(), 4U);

  const Json pod = waits.List(Here(Pod("", {}))).front();
  EXPECT_THAT(waits.Patch(pod, Yaml("spec: {schedulingGates: null}")).message, HasSubstr("waits in the queue"));
  EXPECT_THAT(
      waits.Patch(Here(Deployment("gang", 4)), Yaml("metadata: {annotations: {fedquota.io/parked: null}}")).message,
      HasSubstr("waits in the queue"));
  EXPECT_EQ(
      waits.Patch(pod, Yaml("{metadata: {ownerReferences: null, labels: null}, spec: {schedulingGates: null}}")).code,
      200)
      << "a pod of no workload may have free room";
  Must(waits.Delete(pod));
  EXPECT_THAT(waits
                  .Patch(Here(Deployment("gang", 4)),
                         Yaml("metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: a, uid: a}]}"))
                  .message,
              HasSubstr("cannot be given an owner"));
  Must(ClusterOf(first).Delete(Here(Deployment("gang", 4))));
  EXPECT_SOON_EQ(waits.Running(ns_).size(), 4U);
  EXPECT_SOON_EQ(Gated(), 0);

  Must(hub_.Create(Here(Job("short", 2))));
  ASSERT_SOON_EQ(Running(), (Runs{{"gang", 4}, {"short", 2}}));
  Must(waits.Patch(Here(Deployment("gang", 4)), Yaml("spec: {replicas: 6}")));
  ExpectSteady({{"gang", 4}, {"short", 2}});
  waits.FailAPod(ns_, "gang");
  EXPECT_SOON_EQ(Running()["gang"], 4) << "a pod that has room is replaced while more wait";
  hub_.Finish(ns_, "short");
  EXPECT_SOON_EQ(Running(), (Runs{{"gang", 6}}));
  EXPECT_EQ(checker_->CheckedPeak(), 6);
}

TEST_F(Fleet, AWorkloadThatIsMadeAgainOverItsOrphansKeepsTheirPods) {
  Start("{nominal: {cpu: 4}, whenFull: Queue}");
  const std::vector<Json> workloads = {Here(With(StatefulSet("db", 2), "spec: {volumeClaimTemplates: null}")),
                                       Here(Deployment("web", 2))};
  for (const Json& workload : workloads) Must(west_.Create(workload));
  ASSERT_SOON_EQ(Running(), (Runs{{"db", 2}, {"web", 2}}));
  const auto uids = [&] {
    return west_.Kubectl({"get", "pods", "-n", ns_, "-o", "jsonpath={.items[*].metadata.uid}"}).out;
  };
  const std::string before = uids();
  EXPECT_EQ(
      west_.Kubectl({"delete", "statefulset/db", "deploy/web", "--cascade=orphan", "--timeout=20s", "-n", ns_}).err,
      "");
  ExpectSteady({{"db", 2}, {"web", 2}});
  EXPECT_EQ(Used(), "4");
  for (const Json& workload : workloads) Must(west_.Create(workload));
  for (const Json& workload : workloads)
    EXPECT_SOON_EQ(TextAt(west_.Get(workload).object, {"metadata", "annotations", "fedquota.io/released-replicas"}),
                   "2");
  ExpectSteady({{"db", 2}, {"web", 2}});
  EXPECT_EQ(uids(), before);
  EXPECT_SOON_EQ(Used(), "4");
}

TEST_F(Fleet, ARolloutAtAFullBudgetEnds) {
  Start("{nominal: {cpu: 2}, whenFull: Queue}");
  Must(west_.Create(Here(Deployment("web", 2))));
  ASSERT_SOON_EQ(Running(), (Runs{{"web", 2}}));
  EXPECT_EQ(west_.Kubectl({"rollout", "restart", "deploy/web", "-n", ns_}).err, "");
  EXPECT_EQ(west_.Kubectl({"rollout", "status", "deploy/web", "-n", ns_, "--timeout=40s"}).code, 0);
  EXPECT_EQ(west_.Kubectl({"rollout", "undo", "deploy/web", "-n", ns_}).err, "");
  EXPECT_EQ(west_.Kubectl({"rollout", "status", "deploy/web", "-n", ns_, "--timeout=40s"}).code, 0);
  EXPECT_SOON_EQ(Used(), "2");
}

// Flux applies on the server's side and forces, and finds drift by a dry run. Argo CD applies as kubectl does.
TEST_F(Fleet, ASyncShowsNoDriftAndReleasesNothingAndALiftByHandIsRefused) {
  Start("{nominal: {cpu: 2}, whenFull: Queue}");
  Must(hub_.Create(Here(Job("first", 2))));
  const Arguments flux = {"--server-side", "--force-conflicts", "--field-manager=kustomize-controller"};
  const std::vector<std::pair<Json, Arguments>> applied = {
      {Job("flux", 1), flux},
      {With(Job("flux-explicit", 1), "spec: {suspend: false}"), flux},
      {Deployment("flux-web", 1), flux},
      {Job("argo", 1), {}},
      {With(Job("argo-explicit", 1), "spec: {suspend: false}"), {}},
      {Deployment("argo-web", 1), {}}};
  for (const auto& [object, flags] : applied) EXPECT_THAT(Apply(object, flags).err, HasSubstr("queued at place"));
  ASSERT_SOON_EQ(Gated(), 2);
  for (const auto& [object, flags] : applied) {
    const Outcome diff = west_.Kubectl(Arguments{"diff", "-f", "-"} + flags, Here(object).dump());
    EXPECT_EQ(diff.out + diff.err, "");
    const Json changed = With(object, "metadata: {labels: {revision: two}}");
    for (const Json& manifest : {object, changed}) EXPECT_EQ(Apply(manifest, flags).code, 0) << manifest;
  }
  EXPECT_EQ(west_.Kubectl({"replace", "-f", "-"}, Here(Deployment("argo-web", 1)).dump()).code, 0);
  for (const char* job : {"job/flux", "job/argo", "job/argo-explicit"}) {
    EXPECT_THAT(west_.Kubectl({"patch", job, "-n", ns_, "-p", R"({"spec": {"suspend": false}})"}).err,
                HasSubstr("it waits in the queue"));
  }
  ExpectSteady({{"first", 2}});
  hub_.Finish(ns_, "first");
  EXPECT_SOON_EQ(Running(), (Runs{{"flux", 1}, {"flux-explicit", 1}}));
  EXPECT_EQ(west_
                .Kubectl(Arguments{"diff", "-f", "-"} + flux,
                         Here(With(Job("flux", 1), "metadata: {labels: {revision: two}}")).dump())
                .out,
            "");
  EXPECT_EQ(checker_->CheckedPeak(), 2);
}

TEST_F(Fleet, ANamespaceThatOnlyAMemberHasIsUnderItsTeamsBudget) {
  const std::string there = ns_ + "-west";
  Must(west_.Create(TeamNamespace(there + "-old", ns_)));
  Must(west_.Create(InNamespace(GpuDeployment("old", 6), there + "-old")));
  Start("nominal: {nvidia.com/gpu: 8}");
  EXPECT_SOON_EQ(Used("nvidia.com/gpu"), "6");
  Must(west_.Create(TeamNamespace(there, ns_)));
  EXPECT_EQ(west_.Create(InNamespace(GpuJob("large", 16), there)).code, 403);
  EXPECT_EQ(west_.Create(InNamespace(GpuJob("small", 2), there)).code, 200);
  EXPECT_EQ(hub_.Create(Here(GpuJob("more", 1))).code, 403);

  // A user who may edit the namespace there may not thereby take it out of its Budget.
  EXPECT_EQ(west_.Kubectl({"create", "clusterrole", ns_, "--verb=get,patch", "--resource=namespaces"}).code, 0);
  EXPECT_EQ(west_.Kubectl({"create", "clusterrolebinding", ns_, "--clusterrole", ns_, "--user=ada"}).code, 0);
  EXPECT_SOON_EQ(
      west_.Kubectl({"label", "namespace", there, "team-", "--as=ada"}).err.find("assign") != std::string::npos, true);
  EXPECT_EQ(west_.Kubectl({"label", "namespace", there, "team-"}).err, "");
  EXPECT_SOON_EQ(Used("nvidia.com/gpu"), "6");
}

TEST_F(Fleet, AMemberThatIsCutOffHealsAndShrinksAndStallsNoOther) {
  Start("{nominal: {cpu: 6}, whenFull: Queue}");
  Must(west_.Create(Here(Deployment("web", 4))));
  Must(hub_.Create(Here(Job("first", 2))));
  ASSERT_SOON_EQ(Running(), (Runs{{"first", 2}, {"web", 4}}));
  Must(west_.Create(Here(Job("far", 2))));
  Must(hub_.Create(Here(Job("near", 2))));
  ASSERT_SOON_EQ(Ask({"queue"}).out.find("Job/near") != std::string::npos, true);

  // Neither reaches the other.
  Relay to_hub({replicas_->port()});
  Register(west_, hub_, to_hub.port(), {"--member", "west", "--workloads"});
  for (Relay* way : {&to_west_, &to_hub}) {
    way->SetBackends({});
    way->Cut();
  }
  west_.FailAPod(ns_, "web");
  EXPECT_SOON_EQ(west_.Running(ns_).size(), 4U);
  EXPECT_EQ(west_.Kubectl({"scale", "deploy/web", "--replicas=5", "-n", ns_}).code, 1);
  EXPECT_EQ(west_.Kubectl({"scale", "deploy/web", "--replicas=3", "-n", ns_}).err, "");
  Must(west_.Patch(Here(Deployment("web", 2)), Yaml("spec: {replicas: 2}")));
  hub_.Finish(ns_, "first");
  ExpectSteady({{"near", 2}, {"web", 2}});

  to_west_.SetBackends({west_.port()});
  to_hub.SetBackends({replicas_->port()});
  EXPECT_EQ(Await([&] { return Running(); }, Runs{{"far", 2}, {"near", 2}, {"web", 2}}, 60s).size(), 3U);
  EXPECT_EQ(checker_->CheckedPeak(), 6);
}

TEST_F(Fleet, WhatAnOperatorMakesBelongsToItsWorkload) {
  west_.InstallCrd(CrdAt("jobset.x-k8s.io", "v1alpha2", "JobSet"));
  Start("{nominal: {cpu: 4}, whenFull: Queue}");
  Json set = Here(Named("jobset.x-k8s.io/v1alpha2", "JobSet", "set"));
  set["spec"]["replicatedJobs"] = {
      {{"name", "workers"}, {"replicas", 2}, {"template", {{"spec", Job("", 2)["spec"]}}}}};
  Must(hub_.Create(Here(Job("first", 1))));
  ASSERT_SOON_EQ(Running().size(), 1U);
  const Json stored = Must(west_.Create(set));
  EXPECT_EQ(stored["spec"]["suspend"], true);
  hub_.Finish(ns_, "first");
  ASSERT_SOON_EQ(At(west_.Get(set).object, {"spec", "suspend"}), false);
  for (const char* name : {"a", "b"})
    EXPECT_EQ(Must(west_.Create(Here(OwnedBy(Job(name, 2), stored))))["spec"]["suspend"], false);
  EXPECT_SOON_EQ(Running(), (Runs{{"a", 2}, {"b", 2}}));
  EXPECT_SOON_EQ(Used(), "4");

  // An owner gives no more room than it has paid for.
  Must(west_.Create(Here(OwnedBy(Job("extra", 1), stored))));
  ExpectSteady({{"a", 2}, {"b", 2}});
  Must(west_.Delete(set));
}

TEST_F(Fleet, AJobEndsAtItsRunTimeLimitAndItsHoursAreSpent) {
  Start("{nominal: {cpu: 2}, whenFull: Queue, maxRunTime: 1h, hours: {limit: {cpu: 1000}}}");
  Must(west_.Create(Here(Lasting(Job("short", 2), "3s"))));
  Must(hub_.Create(Here(Job("next", 2))));
  ASSERT_SOON_EQ(Running(), (Runs{{"short", 2}}));
  EXPECT_SOON_EQ(Running(), (Runs{{"next", 2}}));
  hub_.Finish(ns_, "next");
  const auto hours = [&](const char* figure) {
    return TextAt(hub_.Get(Budget(ns_, "{}")).object, {"status", "hours", figure, "cpu"});
  };
  EXPECT_SOON_EQ(hours("inUse"), "0");
  EXPECT_GT(std::stod(hours("spent")) * 3600, 2);
}

TEST_F(Fleet, TheCommandsKnowDirectWorkloads) {
  Start("{nominal: {cpu: 5}, whenFull: Queue}");
  for (const int i : {0, 1}) Must(ClusterOf(i).Create(Here(Deployment("web", 1 + i))));
  Must(west_.Create(Here(Job("train", 4))));
  ASSERT_SOON_EQ(Running(), (Runs{{"web", 3}}));
  EXPECT_THAT(Ask({"usage"}).out, testing::ContainsRegex("cpu +5 +3 "));
  EXPECT_THAT(Ask({"explain", "deploy/web"}).err, HasSubstr("members hub, west each have a Deployment web"));
  const Json explained = Json::parse(Ask({"explain", "deploy/web", "--cluster", "west", "-o", "json"}).out);
  EXPECT_EQ(explained["cluster"], "west");
  EXPECT_THAT(Ask({"explain", "job/train"}).out, HasSubstr("cpu=2 more in Budget/" + ns_));
  EXPECT_EQ(Ask({"check", "-f", "-", "--cluster", "west"}, Deployment("web", 4)).code, 0);
  EXPECT_EQ(Ask({"check", "-f", "-"}, Deployment("web", 4)).code, 3);
  EXPECT_THAT(Ask({"check", "-f", "-", "--cluster", "east"}, Deployment("web", 4)).err,
              HasSubstr("no member \"east\""));
  const Outcome doctor = Ask({"doctor"});
  EXPECT_EQ(doctor.code, 0) << doctor.out;
  for (const Arguments& command : std::vector<Arguments>{{"queue"}, {"usage"}, {"explain", "job/train"}})
    EXPECT_EQ(Ask(command).err, "");
}

}  // namespace
}  // namespace fedquota::test
