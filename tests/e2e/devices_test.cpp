// Devices, with a real kube-scheduler and real member API servers.

#include <random>

#include "tests/support/e2e.h"

namespace fedquota::test {
namespace {

using Placed = std::map<std::string, std::map<std::string, int>>;  // by device, then context

class Devices : public ServingTest {
 protected:
  static void SetUpTestSuite() {
    ControlPlane().StartScheduler();
    Must(ControlPlane().Create(With(Named("v1", "Node", "node-1"), "status: {allocatable: {cpu: '64', pods: '500'}}")));
    Must(ControlPlane().Create(DeviceClass("nic")));
  }

  void TearDown() override {
    for (const Json& like : {Here(Pod("", {})), Here(Claim("", "")), Slice("")}) {
      for (const Json& object : api_.List(like)) Remove(object);
    }
    EXPECT_SOON_EQ(Rules().size(), 0U);
    ServingTest::TearDown();
  }

  // Does the part of the claim controller too.
  void Remove(const Json& object) const {
    api_.Patch(object, Yaml("metadata: {finalizers: null}"));
    api_.Delete(object);
  }

  void Publish(int devices) const {
    for (int i = 0; i < devices; ++i) Must(api_.Create(Slice("nic-" + std::to_string(i), {{"slots", "16"}})));
  }

  int Launch(const std::string& name, const std::string& context) const {
    Json pod = Pod(name, PodSpec("0"));
    pod["spec"]["resourceClaims"] = {{{"name", "nic"}, {"resourceClaimName", name}}};
    Create(HintedClaim(name, context));
    return Create(pod).code;
  }

  void LaunchAtOnce(int pods, const std::vector<std::string>& contexts) const {
    const auto launch = [&](int i) { return Launch("p" + std::to_string(i), contexts[i % contexts.size()]); };
    ASSERT_EQ(InParallel(pods, pods, launch), (Codes{{200, pods}}));
  }

  Placed Allocations() const {
    Placed placed;
    for (Json claim : api_.List(Here(Claim("", "")))) {
      for (const Json& result : ItemsAt(claim, {"status", "allocation", "devices", "results"})) {
        ++placed[result["device"]][claim["spec"]["devices"]["config"][0]["opaque"]["parameters"]["context"]];
      }
    }
    return placed;
  }

  int Running() const {
    const std::vector<Json> pods = api_.List(Here(Pod("", {})));
    return static_cast<int>(
        std::count_if(pods.begin(), pods.end(), [](const Json& pod) { return pod["spec"].contains("nodeName"); }));
  }

  std::vector<Json> Rules() const { return api_.List(Named("resource.k8s.io/v1alpha3", "DeviceTaintRule", "")); }
  double Refusals(const std::string& reason) const {
    return fedquota_.Metric("fedquota_device_refusals_total", reason);
  }
};

TEST_F(Devices, ABurstGetsOnlyTheSlotsOfTheContext) {
  Publish(1);
  LaunchAtOnce(16, {"subnet-a"});
  ASSERT_SOON_EQ(Running(), 4);
  ASSERT_SOON_EQ(Rules().size(), 1U);
  EXPECT_EQ(Rules()[0]["spec"]["taint"]["effect"], "NoSchedule");
  // Every pod has had its turn once each is either running or marked as unschedulable.
  const auto judged = [&] {
    const std::vector<Json> pods = api_.List(Here(Pod("", {})));
    return std::all_of(pods.begin(), pods.end(), [](const Json& pod) { return pod["status"].contains("conditions"); });
  };
  ASSERT_SOON_EQ(judged(), true);
  EXPECT_EQ(Allocations(), (Placed{{"nic-0", {{"subnet-a", 4}}}}));
  EXPECT_EQ(fedquota_.Metric("fedquota_device_capacity", "nic-0"), 4);
  EXPECT_EQ(fedquota_.Metric("fedquota_device_used", "nic-0"), 4);
  EXPECT_EQ(fedquota_.Metric("fedquota_device_locked", "subnet-a"), 1);
}

TEST_F(Devices, ThePodsThatDoNotFitMoveToTheNextDevice) {
  Publish(2);
  LaunchAtOnce(8, {"subnet-a"});
  ASSERT_EQ(Await([&] { return Running(); }, 8, 90s), 8);
  EXPECT_EQ(Allocations(), (Placed{{"nic-0", {{"subnet-a", 4}}}, {"nic-1", {{"subnet-a", 4}}}}));

  ASSERT_SOON_EQ(Rules().size(), 2U);
  fedquota_.Stop(SIGKILL);
  for (const Json& like : {Here(Pod("", {})), Here(Claim("", ""))}) {
    for (const Json& object : api_.List(like)) Remove(object);
  }
  fedquota_.Wipe();
  fedquota_.Start();
  EXPECT_SOON_EQ(Rules().size(), 0U) << "an earlier process's rules are removed too";
}

TEST_F(Devices, AnotherContextWaitsUntilTheLastHolderHasLeft) {
  Publish(1);
  Launch("a", "subnet-a");
  ASSERT_SOON_EQ(Running(), 1);
  fedquota_.Stop(SIGKILL);
  fedquota_.Wipe();
  fedquota_.Start();  // the lock is rebuilt from the claims
  Launch("b", "subnet-b");
  ASSERT_SOON_EQ(Refusals("context") > 0, true);
  EXPECT_EQ(Allocations(), (Placed{{"nic-0", {{"subnet-a", 1}}}}));

  ASSERT_SOON_EQ(Rules().size(), 1U);
  Launch("a2", "subnet-a");
  EXPECT_EQ(Await([&] { return Running(); }, 2, 90s), 2)
      << "steering does not shut out the context that holds the lock";

  for (const char* name : {"a", "a2"}) {
    Remove(Here(Pod(name, {})));
    Remove(Here(Claim(name, "")));
  }
  const Placed moved = {{"nic-0", {{"subnet-b", 1}}}};
  EXPECT_EQ(Await([&] { return Allocations(); }, moved, 90s), moved);
}

TEST_F(Devices, SixteenPodsOfTwoContextsFillFourDevices) {
  Publish(4);
  LaunchAtOnce(16, {"subnet-a", "subnet-b"});
  ASSERT_EQ(Await([&] { return Running(); }, 16, 180s), 16) << testing::PrintToString(Allocations());
  ASSERT_EQ(Allocations().size(), 4);
  for (const auto& [device, contexts] : Allocations()) {
    EXPECT_THAT(contexts, testing::ElementsAre(testing::Pair(testing::_, 4))) << device;
  }
}

TEST_F(Devices, OfManyAllocationsOfAnExclusiveDeviceOneIsAdmitted) {
  Must(api_.Create(Slice("gpu-0")));
  const auto claim = [](int i) { return Claim("c" + std::to_string(i), "nic"); };
  for (int i = 0; i < 8; ++i) Must(Create(claim(i)));
  EXPECT_EQ(InParallel(8, 8, [&](int i) { return Allocate(Allocated(claim(i), "gpu-0")).code; }),
            (Codes{{200, 1}, {403, 7}}));

  fedquota_.Stop();
  for (int i = 0; i < 8; ++i)
    EXPECT_EQ(Patch(claim(i), "status: {allocation: null}", "status").message, "") << "a release needs no fedquota";
  fedquota_.Start();
  EXPECT_EQ(Allocate(Allocated(claim(7), "gpu-0")).message, "");
  Must(Patch(claim(7), "status: {allocation: null}", "status"));
  EXPECT_EQ(Allocate(Allocated(claim(0), "gpu-0")).message, "") << "a release frees the device at once";
}

using Members = NamespaceTest;

TEST_F(Members, ClaimsOnAllMembersShareOneBudget) {
  Cluster a(SharedEtcd(), "a");
  Cluster b(SharedEtcd(), "b",
            {"--runtime-config=resource.k8s.io/v1alpha3=false", "--feature-gates=DRADeviceTaints=false"});
  Replica fedquota(api_, {"--member", "a=" + a.kubeconfig(), "--member", "b=" + b.kubeconfig()});
  fedquota.Start();
  Register(api_, api_, fedquota.webhook_port());
  for (const auto& [name, member] : {std::pair{"a", &a}, {"b", &b}}) {
    Must(member->Create(Named("v1", "Namespace", ns_)));
    Register(*member, api_, fedquota.webhook_port(), {"--member", name});
  }
  ASSERT_SOON_EQ(fedquota.Metric("fedquota_cluster_stale"), 0);
  const std::string key = "gpu.deviceclass.resource.k8s.io/devices";
  Must(Create(Quota({{key, "4"}})));
  EXPECT_EQ(a.Create(Here(Claim("two", "gpu", 2))).message, "");
  EXPECT_EQ(b.Create(Here(Claim("two", "gpu", 2))).message, "");
  for (const Cluster* cluster : {&a, &b, &api_}) EXPECT_EQ(cluster->Create(Here(Claim("one", "gpu", 1))).code, 403);
  EXPECT_SOON_EQ(Used(key), "4");
  EXPECT_SOON_EQ(fedquota.Log().find("member b does not serve DeviceTaintRules") != std::string::npos, true);

  // A member that is down keeps its usage, and holds up neither a restart nor the others.
  b.Kill();
  EXPECT_SOON_EQ(fedquota.Metric("fedquota_cluster_stale", "\"b\""), 1);
  fedquota.Stop();
  fedquota.Start();
  ASSERT_SOON_EQ(fedquota.Metric("fedquota_cluster_stale", "\"a\""), 0);
  Must(a.Delete(Here(Claim("two", "gpu"))));
  EXPECT_EQ(a.Create(Here(Claim("three", "gpu", 3))).code, 403);
  EXPECT_EQ(a.Create(Here(Claim("again", "gpu", 2))).message, "");

  // Member a has no Karmada CRDs, so it also serves as a plain cluster.
  fedquota.Stop();
  Unregister(api_);
  Replica plain(a);
  plain.Start();
  Register(a, a, plain.webhook_port());
  Must(a.Create(Slice("gpu-0")));
  for (const char* name : {"x", "y"}) Must(a.Create(Here(Claim(name, "gpu"))));
  EXPECT_EQ(Allocate(Allocated(Claim("x", "gpu"), "gpu-0"), a).message, "");
  EXPECT_THAT(Allocate(Allocated(Claim("y", "gpu"), "gpu-0"), a).message,
              HasSubstr("device nic.example.com/gpu-0/gpu-0 is already allocated"));
}

Json RandomRequest(std::mt19937& random) {
  Json request = {{"deviceClassName", std::string(1, static_cast<char>('a' + random() % 3))}};
  if (random() % 6 == 0) request["allocationMode"] = "All";
  if (!request.contains("allocationMode") && random() % 4 != 0) request["count"] = 1 + random() % 9;
  return request;
}

using BuiltInQuota = NamespaceTest;

TEST_F(BuiltInQuota, RandomClaimsCostTheSame) {
  constexpr unsigned kSeed = 34;
  api_.StartControllers("resourcequota");
  Json quota = Named("v1", "ResourceQuota", "oracle");
  quota["spec"]["hard"]["count/resourceclaims.resource.k8s.io"] = "1M";
  for (const std::string name : {"a", "b", "c"})
    quota["spec"]["hard"][name + ".deviceclass.resource.k8s.io/devices"] = "1M";
  Must(Create(quota));
  const auto used = [&] { return At(api_.Get(Here(quota)).object, {"status", "used"}); };
  Require("the built-in quota", [&] { return used().size() == 4; });
  // The quota controller's recount can miss a claim that admission has just added.
  api_.StopControllers();

  std::mt19937 random(kSeed);
  std::map<std::string, int> total;
  for (int i = 0; i < 60; ++i) {
    Json claim = Named("resource.k8s.io/v1", "ResourceClaim", "c" + std::to_string(i));
    for (int r = static_cast<int>(random() % 3); r >= 0; --r) {
      Json request = {{"name", "r" + std::to_string(r)}};
      for (int alternative = static_cast<int>(random() % 4); alternative > 0; --alternative) {
        request["firstAvailable"].push_back(With(RandomRequest(random), "name: s" + std::to_string(alternative)));
      }
      if (!request.contains("firstAvailable")) request["exactly"] = RandomRequest(random);
      claim["spec"]["devices"]["requests"].push_back(request);
    }
    Must(Create(claim));
    const Json charge =
        Json::parse(RunFedquota({"cost", "-f", "-", "-o", "json"}, claim.dump()).out)["items"][0]["charge"];
    for (const auto& item : charge.items()) total[item.key()] += std::stoi(item.value().get<std::string>());
    // The built-in quota adds each claim to its status as it admits it.
    ExpectSameAmounts(total, used(), "seed " + std::to_string(kSeed) + ": " + claim.dump());
  }
}

}  // namespace
}  // namespace fedquota::test
