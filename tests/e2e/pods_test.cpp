#include "tests/support/pods.h"

#include <fmt/format.h>

#include "tests/support/budgets.h"
#include "tests/support/e2e.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/replica_set.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

Cluster& Member(const std::string& name) {
  static std::map<std::string, Cluster> members;
  const auto [member, is_new] = members.try_emplace(name, SharedEtcd(), name);
  if (is_new) {
    member->second.StartControllers("deployment,replicaset,statefulset,job,garbagecollector,pvc-protection");
    ControlPlane().Create(Named("v1", "Namespace", "karmada-es-" + name));
  }
  return member->second;
}

Arguments MemberFlags() {
  return {"--member", "m1=" + Member("m1").kubeconfig(), "--member", "m2=" + Member("m2").kubeconfig()};
}

// Two replicas in front of the control plane and of two members, whose real controllers make pods. The test does
// Karmada's part. There is no kubelet, so pods stay Pending.
class Pods : public NamespaceTest {
 protected:
  Pods() {
    for (const char* name : {"m1", "m2"}) {
      Must(Member(name).Create(Named("v1", "Namespace", ns_)));
      Register(Member(name), api_, replicas_.port(), {"--member", name, "--pods"});
    }
  }
  void TearDown() override {
    for (Replica& replica : replicas_.all()) EXPECT_EQ(replica.Metric("fedquota_drift_total"), 0);
    for (const char* name : {"m1", "m2"}) {
      Unregister(Member(name));
      Member(name).Kubectl({"delete", "deployments,statefulsets,jobs", "--all", "-n", ns_, "--wait=false"});
    }
    Delete(Quota({}));
    Unregister(api_);
  }

  void Limit(int cpu, const char* mode = "enforce") {
    Must(Create(WithPods(Quota({{"cpu", std::to_string(cpu)}}), mode)));
    for (Replica& replica : replicas_.all())
      Require("the pods' watches", [&] { return replica.Metric("fedquota_pods_followed") == 2; });
    if (mode == std::string("enforce"))
      Require("the pods to be enforced", [&] { return Create(Bare("probe", 1), "?dryRun=All").code == 200; });
  }

  void Ship(const Json& workload, int replicas, const std::string& member = "m1") const {
    Must(Create(workload));
    Must(Create(BindingOf(workload, {{member, replicas}})));
    Must(api_.Create(WorkOf(workload, member, ns_)));
    Must(Member(member).Create(Here(workload)));
  }

  std::vector<Json> PodsOn(const std::string& member, const std::string& prefix = "") const {
    std::vector<Json> pods = Member(member).List(Here(Pod("", {})));
    std::erase_if(pods, [&](const Json& pod) { return !TextAt(pod, {"metadata", "name"}).starts_with(prefix); });
    return pods;
  }
  int Running(const std::string& prefix = "") const {
    return static_cast<int>(PodsOn("m1", prefix).size() + PodsOn("m2", prefix).size());
  }
  std::string Events(const std::string& member) const {
    return Member(member).Kubectl({"get", "events", "-n", ns_}).out;
  }
  Answer Start(const std::string& member, const Json& pod) const { return Member(member).Create(Here(pod)); }
  Outcome Ask(const Arguments& arguments) const {
    return RunFedquota(arguments + MemberFlags() + Arguments{"-n", ns_, "--kubeconfig", api_.kubeconfig()});
  }

  ReplicaSet replicas_{api_, 2, ns_, MemberFlags() + Arguments{"--shutdown-delay", "0"}};
};

TEST_F(Pods, ALimitRangesDefaultsAreCountedAndShown) {
  Limit(30, "count");
  EXPECT_EQ(Create(Bare("web", 20)).code, 422) << "counting refuses no pod";
  Must(Edit(Lenient(Quota({{"cpu", "30"}}))));
  ASSERT_SOON_EQ(Create(Bare("web", 20), "?dryRun=All").code, 200);
  Must(Start("m1", With(Named("v1", "LimitRange", "defaults"),
                        "spec: {limits: [{type: Container, defaultRequest: {cpu: '1'}}]}")));
  Ship(Bare("web", 20), 20);
  EXPECT_SOON_EQ(Used(), "20");
  Must(Start("m2", Pod("stray", PodSpec("40"))));
  EXPECT_SOON_EQ(Used(), "60");
  EXPECT_EQ(replicas_.Leader().Metric("fedquota_pods_unpaid", Mine() + R"(,cluster="m2",resource="requests.cpu")"), 40);

  const Json shown = Json::parse(Ask({"usage", "-o", "json"}).out);
  EXPECT_EQ(shown["items"][0]["resources"][0]["used"], "60");
  EXPECT_EQ(shown["memberPods"][0]["clusters"][0]["running"]["requests.cpu"], "20");
  EXPECT_EQ(shown["memberPods"][0]["unpropagatedCount"], 1);
  EXPECT_THAT(Ask({"usage"}).out, testing::ContainsRegex("Pod/stray +m2"));
  EXPECT_THAT(Ask({"explain", "deploy/web"}).out, testing::ContainsRegex("PAID +RUNNING +UNPAID"));
}

TEST_F(Pods, ASurgeCountsWhileItLasts) {
  Limit(20, "count");
  const Json web = With(Deployment("web", 8), "spec: {strategy: {rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}}}");
  Ship(web, 8);
  ASSERT_SOON_EQ(Running(), 8);
  EXPECT_SOON_EQ(Used(), "8");
  Must(Member("m1").Patch(Here(web), Yaml("spec: {template: {metadata: {annotations: {version: two}}}}")));
  EXPECT_SOON_EQ(Used(), "16");
  Must(Member("m1").Patch(Here(web), Yaml("spec: {strategy: {type: Recreate, rollingUpdate: null}}")));
  EXPECT_SOON_EQ(Used(), "8");
}

TEST_F(Pods, WhatIsPreservedOnDeletionStaysCharged) {
  Limit(4);
  const Json web = Deployment("web", 4);
  Ship(web, 4);
  ASSERT_SOON_EQ(Running(), 4);
  for (const Json& object : {Here(web), Here(BindingOf(web, {})), WorkOf(web, "m1", ns_)}) Must(api_.Delete(object));
  EXPECT_EQ(Create(Deployment("next", 4)).code, 403);
  EXPECT_SOON_EQ(Used(), "4");
  Must(Member("m1").Delete(Here(web)));
  EXPECT_SOON_EQ(Used(), "0");
}

TEST_F(Pods, ClaimsAreTracedToTheirStatefulSetByNameAlsoIfTheyComeFirst) {
  Must(Create(WithPods(Quota({{"requests.storage", "9Gi"}}), "count")));
  Must(Start("m1", Volume("my-data-db-0")));
  Must(Start("m1", Volume("my-data-db-7", 2)));
  ASSERT_SOON_EQ(Used("requests.storage"), "3Gi");
  Ship(StatefulSet("db", 2, "my-data"), 2);
  ASSERT_SOON_EQ(Running(), 2);
  const auto shown = [&] { return Json::parse(Ask({"usage", "-o", "json"}).out); };
  EXPECT_EQ(shown()["items"][0]["resources"][0]["used"], "4Gi");
  EXPECT_EQ(shown()["memberPods"][0]["clusters"][0]["unpaid"],
            Yaml("requests.storage: 2Gi\npersistentvolumeclaims: '1'"));
  // Until they are listed again, the first two count on top of what the set has paid for. Its own claim never does.
  EXPECT_FALSE(Await([&] { return Used("requests.storage") == "6Gi"; }, true, 3s));
  EXPECT_EQ(Await([&] { return Used("requests.storage"); }, std::string("4Gi"), 90s), "4Gi");
}

TEST_F(Pods, ReplicasWithEmptyDisksStillKnowWhoseALeftoverClaimWas) {
  const Json set = StatefulSet("db", 2, "my-data");
  Must(Create(WithPods(Quota({{"requests.storage", "2Gi"}}), "count")));
  const double saves = replicas_.Leader().Metric("fedquota_api_writes_total", "members");
  Must(Start("m1", set));
  ASSERT_SOON_EQ(Used("requests.storage"), "2Gi");
  Must(Member("m1").Delete(Here(set)));
  ASSERT_SOON_EQ(Running(), 0);
  ASSERT_SOON_EQ(replicas_.Leader().Metric("fedquota_api_writes_total", "members") > saves, true);
  // The first save may have had only one of the claims.
  std::this_thread::sleep_for(6s);
  for (Replica& replica : replicas_.all()) EXPECT_EQ(replicas_.Stop(replica, SIGTERM), 0);
  for (Replica& replica : replicas_.all()) {
    replica.Wipe();
    replicas_.Start(replica);
  }
  for (Replica& replica : replicas_.all()) ASSERT_SOON_EQ(replica.Metric("fedquota_pods_followed"), 2);
  EXPECT_SOON_EQ(Create(StatefulSet("other", 1)).code, 403);
  EXPECT_EQ(Create(set).code, 200);
}

TEST_F(Pods, OfTwentyOnEachOfTwoMembersExactlyTenRun) {
  Limit(10);
  InParallel(
      2, 2, [&](int i) { return Start(i == 0 ? "m1" : "m2", i == 0 ? Deployment("web", 20) : Job("batch", 20)).code; });
  for (const char* member : {"m1", "m2"})
    EXPECT_SOON_EQ(Events(member).find("exceeded quota: budget") != std::string::npos, true);
  EXPECT_SOON_EQ(Used(), "10");
  EXPECT_EQ(InParallel(20, 10,
                       [&](int i) {
                         return Start(i % 2 == 0 ? "m1" : "m2", Pod("p" + std::to_string(i), PodSpec("1"))).code;
                       }),
            (Codes{{403, 20}}));
  EXPECT_EQ(Running(), 10);
}

TEST_F(Pods, PaidPodsComeBackBesideAnUnpaidNeighbourAndWithoutTheLeader) {
  Limit(4);
  Ship(Deployment("web", 4), 4);
  ASSERT_SOON_EQ(Running("web"), 4);
  {
    const std::jthread neighbour([&](const std::stop_token& stop) {
      for (int i = 0; i < 1000 && !stop.stop_requested(); ++i)
        EXPECT_EQ(Start("m1", Pod("greedy" + std::to_string(i), PodSpec("1"))).code, 403);
    });
    for (int round = 0; round < 3; ++round) {
      for (const Json& pod : PodsOn("m1", "web")) Must(Member("m1").Delete(With(pod, "{apiVersion: v1, kind: Pod}")));
      ASSERT_SOON_EQ(Running("web"), 4);
    }
  }
  // The webhook fails open, so only the follower's own count shows that it has decided.
  Replica& leader = replicas_.Leader();
  const auto follower = std::ranges::find_if(replicas_.all(), [&](const Replica& one) { return &one != &leader; });
  Register(Member("m1"), api_, follower->webhook_port(), {"--member", "m1", "--pods"});
  const auto admitted = [&] {
    return follower->Metric("fedquota_admission_decisions_total", R"(kind="pod",outcome="admitted")");
  };
  const double before = admitted();
  replicas_.Pause(leader);
  Must(Member("m1").Delete(With(PodsOn("m1", "web").front(), "{apiVersion: v1, kind: Pod}")));
  EXPECT_SOON_EQ(Running("web"), 4);
  EXPECT_GT(admitted(), before);
  EXPECT_EQ(follower->Metric("fedquota_leader"), 0);
  replicas_.Resume(leader);
}

TEST_F(Pods, AMadeUpOwnerGetsNoRoom) {
  Limit(2);
  const Json web = With(Deployment("web", 2), "spec: {paused: true}");
  Ship(web, 2);
  Json owner = Must(Member("m1").Get(Here(web)));
  const auto start = [&] {
    return Member("m1").Create(Here(OwnedBy(Pod("p", PodSpec("1")), owner)), "?dryRun=All").code;
  };
  EXPECT_EQ(start(), 200);
  owner["metadata"]["uid"] = "00000000-0000-0000-0000-000000000000";
  EXPECT_EQ(start(), 403);
  // A true object that claims to be the Deployment's is no better.
  owner = Must(Start("m1", OwnedBy(With(Job("between", 0), "metadata: {finalizers: [example.com/keep]}"), owner)));
  EXPECT_EQ(start(), 403);
}

TEST_F(Pods, AResizeAndANodesFlavorApply) {
  api_.InstallBudgetCrds();
  for (const char* model : {"h100", "t4"}) Must(api_.Create(Flavor(model)));
  Must(Member("m1").Create(With(Named("v1", "Node", "small"), "metadata: {labels: {gpu: t4}}")));
  Limit(3);
  const std::string h100 = "flavor.fedquota.io/h100";
  ASSERT_SOON_EQ(Create(WithPods(Quota({{h100, "1"}}, "models"))).code, 200);
  const Json pod = Pod("p", GpuDeployment("p", 1)["spec"]["template"]["spec"]);
  Must(Start("m1", pod));
  EXPECT_SOON_EQ(Used(h100, "models"), "1");
  ASSERT_TRUE(Member("m1").client().Create(PathOf(Here(pod)) + "/binding",
                                           With(Named("v1", "Binding", "p"), "target: {name: small}")));
  EXPECT_SOON_EQ(Used(h100, "models"), "0");
  const auto resize = [&](int cpu) {
    return Member("m1").Kubectl(
        {"patch", "pod", "p", "-n", ns_, "--subresource", "resize", "-p",
         fmt::format(R"({{"spec":{{"containers":[{{"name":"app","resources":{{"requests":{{"cpu":"{}"}}}}}}]}}}})",
                     cpu)});
  };
  // The API server resizes only a pod whose kubelet has shown that it can.
  Must(Member("m1").Patch(Here(pod),
                          Yaml("status: {containerStatuses: [{name: app, image: app, imageID: a, ready: true, "
                               "restartCount: 0, state: {running: {}}, resources: {requests: {cpu: '1'}}}]}"),
                          "status"));
  EXPECT_THAT(resize(4).err, HasSubstr("requested: cpu=3"));
  EXPECT_EQ(resize(3).err, "");
  EXPECT_SOON_EQ(Used(), "3");
  Must(Delete(Quota({}, "models")));
  for (const char* model : {"h100", "t4"}) Must(api_.Delete(Flavor(model)));
}

TEST_F(Pods, AMemberThatIsDownKeepsItsUsageAndStallsNoOther) {
  Limit(5);
  Must(Start("m2", Pod("far", PodSpec("3"))));
  ASSERT_SOON_EQ(Used(), "3");
  Member("m2").Kill();
  EXPECT_SOON_EQ(replicas_.Leader().Metric("fedquota_pods_followed", "m2"), 0);
  for (Replica& replica : replicas_.all()) {
    EXPECT_EQ(replicas_.Stop(replica, SIGTERM), 0);
    replicas_.Start(replica);
    Require("m1", [&] { return replica.Metric("fedquota_pods_followed", "m1") == 1; });
  }
  EXPECT_EQ(Start("m1", Pod("too-large", PodSpec("3"))).code, 403);
  EXPECT_EQ(Start("m1", Pod("fits", PodSpec("2"))).code, 200);
  Member("m2").Start();
  Must(Member("m2").Delete(Here(Pod("far", {}))));
  EXPECT_SOON_EQ(Used(), "2");
}

TEST_F(Pods, WhatStartsWhileFedquotaIsAwayIsCounted) {
  Limit(2);
  for (Replica& replica : replicas_.all()) EXPECT_EQ(replicas_.Stop(replica, SIGTERM), 0);
  EXPECT_EQ(Start("m1", Pod("slips-in", PodSpec("5"))).code, 200);
  for (Replica& replica : replicas_.all()) replicas_.Start(replica);
  EXPECT_SOON_EQ(Used(), "5");
}

// These tests run a single replica, which reaches a member with no controllers through a proxy.
class FarPods : public NamespaceTest {
 protected:
  void SetUp() override {
    for (const std::string& ns : {ns_, neighbour_}) {
      if (ns != ns_) Must(api_.Create(Named("v1", "Namespace", ns)));
      Must(member_.Create(Named("v1", "Namespace", ns)));
      Must(api_.Create(InNamespace(WithPods(Quota({{"cpu", "1"}})), ns)));
    }
    fedquota_.Start();
    Register(member_, api_, fedquota_.webhook_port(), {"--member", "far", "--pods"});
    Require("the pods' webhook",
            [&] { return member_.Create(Here(Pod("probe", PodSpec("2"))), "?dryRun=All").code == 403; });
  }
  void TearDown() override {
    Unregister(member_);
    for (const std::string& ns : {ns_, neighbour_}) api_.Delete(InNamespace(Quota({}), ns));
  }

  // A pod of a Deployment that has paid for the namespace's whole limit.
  Json PaidPod(const std::string& ns) const {
    const Json web = InNamespace(Deployment("web", 1), ns);
    for (const Json& object : {web, InNamespace(BindingOf(web, {{"far", 1}}), ns)}) Must(api_.Create(object));
    return InNamespace(OwnedBy(Pod("paid", PodSpec("1")), Must(member_.Create(web))), ns);
  }

  static Cluster& FarMember() {
    static Cluster member(SharedEtcd(), "far");
    return member;
  }

  const std::string neighbour_ = ns_ + "-neighbour";
  Cluster& member_ = FarMember();
  FaultProxy way_{member_};
  Replica fedquota_{api_, {"--member", "far=" + way_.kubeconfig()}};
};

TEST_F(FarPods, OfSixtyWithSixtyOwnersOneIsAdmittedAndANeighboursPaidPodStarts) {
  std::vector<Json> pods;
  for (int i = 0; i < 60; ++i) {
    const std::string name = "p" + std::to_string(i);
    pods.push_back(Here(OwnedBy(Pod(name, PodSpec("1")), Must(member_.Create(Here(Deployment(name, 1)))))));
  }
  pods.push_back(PaidPod(neighbour_));
  way_.Delay(200ms);
  const Codes codes = InParallel(61, 61, [&](int i) {
    if (i == 60) std::this_thread::sleep_for(300ms);
    return member_.Create(pods.at(i)).code + (i == 60 ? 1000 : 0);
  });
  EXPECT_EQ(codes, (Codes{{200, 1}, {403, 59}, {1200, 1}}));
  EXPECT_SOON_EQ(Used(), "1");
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_holds"), 0);
}

TEST_F(FarPods, AnOwnerThatCannotBeReadAffectsOnlyItsPodUntilItCan) {
  const Json pod = PaidPod(ns_);
  const Json neighbours = PaidPod(neighbour_);
  way_.Fail("/namespaces/" + ns_ + "/deployments", 500);
  EXPECT_SOON_EQ(member_.Create(pod).message.find("its owner could not be read in time") != std::string::npos, true);
  Must(Edit(WithPods(Quota({{"cpu", "2"}}))));
  ASSERT_SOON_EQ(member_.Create(pod).code, 200);
  EXPECT_SOON_EQ(Used(), "2");
  EXPECT_EQ(member_.Create(neighbours).code, 200);
  const double lists = fedquota_.Metric("fedquota_watch_lists_total", R"(cluster="far",resource="pods")");
  way_.Heal();
  EXPECT_SOON_EQ(Used(), "1");
  EXPECT_EQ(fedquota_.Metric("fedquota_watch_lists_total", R"(cluster="far",resource="pods")"), lists);
}

TEST_F(FarPods, WhileTheMemberCannotBeReadItsPodsAreJudgedByWhatIsKnownOrRefused) {
  way_.Fail(".", 503);
  way_.Cut();
  ASSERT_SOON_EQ(fedquota_.Metric("fedquota_pods_followed"), 0);
  EXPECT_EQ(member_.Create(Here(Pod("fits", PodSpec("1")))).code, 200);
  EXPECT_EQ(member_.Create(Here(Pod("does-not", PodSpec("1")))).code, 403);
  EXPECT_EQ(fedquota_.Stop(), 0);
  fedquota_.Wipe();
  fedquota_.Start();
  EXPECT_SOON_EQ(member_.Create(Here(Pod("unknown", PodSpec("1")))).code, 503);
  way_.Heal();
  EXPECT_SOON_EQ(member_.Create(Here(Pod("unknown", PodSpec("1")))).code, 403);
}

}  // namespace

}  // namespace fedquota::test
