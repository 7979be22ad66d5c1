// Templates judged at apply, through a real API server. The tests write the bindings that Karmada would.

#include <random>

#include "tests/support/e2e.h"

namespace fedquota::test {
namespace {

class Workloads : public ServingTest {
 protected:
  Outcome Scale(const std::string& object, int replicas) const {
    return api_.Kubectl({"scale", "-n", ns_, object, "--replicas", std::to_string(replicas)});
  }

  // Makes each recorded write again, in this namespace.
  void Replay(const std::vector<Json>& requests) const {
    for (const Json& request : requests) {
      Json object = request[request["operation"] == "DELETE" ? "oldObject" : "object"];
      object["metadata"] = {{"name", request["name"]}};
      Answer answer;
      if (request["operation"] == "DELETE") {
        answer = Delete(object);
      } else if (request.value("subResource", "") == "scale") {
        answer = api_.Patch(Here(Deployment(request["name"], 1)), {{"spec", object["spec"]}}, "scale");
      } else {
        answer = request["operation"] == "CREATE" ? Create(object) : Edit(object);
      }
      ASSERT_EQ(answer.message, "") << object.dump();
    }
  }
};

TEST_F(Workloads, ABurstOfDeploymentsIsJudgedAtApplyAndItsBindingsThenPass) {
  Must(Create(Quota({{"cpu", "10"}})));
  EXPECT_EQ(InParallel(50, 50, [&](int i) { return Create(Deployment("d" + std::to_string(i), 1)).code; }),
            (Codes{{200, 10}, {403, 40}}));
  for (const Json& deployment : api_.List(Here(Deployment("", 1)))) {
    EXPECT_EQ(Create(BindingOf(deployment, {})).message, "");
    EXPECT_EQ(Edit(BindingOf(deployment, {{"m1", 1}})).message, "");
  }
  EXPECT_SOON_EQ(Used(), "10");
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_holds"), 0);
}

TEST_F(Workloads, KubectlScaleIsJudged) {
  Must(Create(Quota({{"cpu", "4"}})));
  Must(Create(Deployment("web", 2)));
  EXPECT_THAT(Scale("deployment/web", 5).err,
              HasSubstr("exceeded quota: budget, requested: cpu=5, used: cpu=0, limited: cpu=4"));
  EXPECT_EQ(Scale("deployment/web", 4).err, "");
}

TEST_F(Workloads, ReadingAnUnrequestedHugepageSizeWarnsAtApply) {
  Json deployment = Here(Deployment("web", 1));
  deployment["spec"]["template"]["spec"]["containers"][0]["env"] =
      Yaml("[{name: PAGES, valueFrom: {resourceFieldRef: {resource: requests.hugepages-1Gi}}}]");
  const Outcome created = api_.Kubectl({"create", "-f", "-"}, deployment.dump());
  EXPECT_EQ(created.code, 0);
  EXPECT_THAT(created.err, HasSubstr("Warning: env PAGES reads requests.hugepages-1Gi of container app"));
}

TEST_F(Workloads, TheRecordedResizeIsAdmittedWriteByWrite) {
  const std::vector<Json> requests = Recording("deployment-divided");
  Must(Create(Quota({{"cpu", "10"}})));
  Replay({requests.begin(), requests.begin() + 9});
  EXPECT_SOON_EQ(Used(), "8");
  Must(Edit(Quota({{"cpu", "12"}})));
  Replay({requests.begin() + 9, requests.end()});
  EXPECT_SOON_EQ(Used(), "12");
  Must(Delete(Binding("web-deployment", 1)));
  EXPECT_SOON_EQ(Used(), "0");
}

TEST_F(Workloads, TheRecordedSidecarIsChargedThoughItsBindingLeavesItOut) {
  Must(Create(Quota({{"cpu", "24"}})));
  Replay(Recording("deployment-duplicated-sidecar"));
  EXPECT_SOON_EQ(Used(), "24");
}

TEST_F(Workloads, TheRecordedFlinkDeploymentIsChargedInItsOwnUnits) {
  const std::vector<Json> requests = Recording("flink-components");
  Must(Create(Quota({{"cpu", "9"}, {"memory", "10Gi"}})));
  Replay({requests.begin(), requests.begin() + 4});
  EXPECT_SOON_EQ(Used() + ' ' + Used("memory"), "5 6Gi");
  Replay({requests.begin() + 4, requests.end()});
  EXPECT_SOON_EQ(Used() + ' ' + Used("memory"), "9 10Gi");
  EXPECT_EQ(Patch(Named("flink.apache.org/v1beta1", "FlinkDeployment", "etl"), "spec: {job: {parallelism: 9}}").code,
            403);
}

TEST_F(Workloads, RecordedReviewsAreAllAdmittedAsTheyAre) {
  for (const char* name : {"deployment-divided", "deployment-duplicated-sidecar", "flink-components"}) {
    for (const Json& request : Recording(name)) {
      const Json response = fedquota_.Review({{"apiVersion", "admission.k8s.io/v1"}, {"request", request}});
      EXPECT_EQ(response, (Json{{"allowed", true}, {"uid", request["uid"]}}));
    }
  }
}

TEST_F(Workloads, AJobThatCompletesCostsNothing) {
  Must(Create(Quota({{"cpu", "4"}})));
  const Json job = Job("batch", 4);
  Must(Create(job));
  Must(Create(BindingOf(job, {{"m1", 4}})));
  ASSERT_SOON_EQ(Used(), "4");
  Must(Patch(job, R"(
    status:
      startTime: "2026-01-01T00:00:00Z"
      completionTime: "2026-01-01T00:01:00Z"
      conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}])",
             "status"));
  EXPECT_SOON_EQ(Used(), "0");
}

TEST_F(Workloads, AnInPlaceResizeIsJudged) {
  Must(Create(Quota({{"cpu", "2"}})));
  Must(Create(Pod("p", PodSpec("1"))));
  const auto resize = [&](const std::string& cpu) {
    const Json patch = {{{"op", "replace"}, {"path", "/spec/containers/0/resources/requests/cpu"}, {"value", cpu}}};
    const auto result = api_.client().Patch(PathOf(Here(Pod("p", {}))) + "/resize", kube::kJsonPatch, patch);
    return result ? 200 : result.error().code;
  };
  EXPECT_EQ(resize("3"), 403);
  EXPECT_EQ(resize("2"), 200);
}

TEST_F(Workloads, ACrdInstalledLaterIsPickedUp) {
  Must(Create(Quota({{"cpu", "13"}})));
  api_.InstallCrd(
      Annotated(Crd("sparkoperator.k8s.io", "SparkApplication"), "api-approved.kubernetes.io", "unapproved, a test"));
  const Json spark = With(Named("sparkoperator.k8s.io/v1", "SparkApplication", "pi"),
                          "spec: {driver: {cores: 1}, executor: {cores: 1, instances: 10}}");
  Must(Create(spark));
  Must(Create(BindingOf(spark, {{"m1", 0}})));
  EXPECT_SOON_EQ(Used(), "11");
  EXPECT_EQ(Patch(spark, "spec: {executor: {instances: 13}}").code, 403);
}

TEST_F(Workloads, AUsersScriptPricesItsKindAndTheBindingStandsInWhenItFails) {
  api_.InstallCrd(Crd("example.com", "Widget"));
  Register(api_, api_, fedquota_.webhook_port(), {"--kind", "widgets.example.com"});
  const auto customization = [](const std::string& body) {
    return Customization("example.com/v1", "Widget",
                         {{"replicaResource", "function GetReplicas(obj) " + body + " end"}});
  };
  Must(api_.Create(customization("return obj.spec.replicas, {resourceRequest = {cpu = obj.spec.size}}")));
  ASSERT_SOON_EQ(fedquota_.Metric("fedquota_watch_up", "widgets.example.com"), 1);
  Must(Create(Quota({{"cpu", "10"}})));
  const Json widget = With(Named("example.com/v1", "Widget", "w"), "spec: {replicas: 3, size: '2'}");
  EXPECT_EQ(Create(With(widget, "spec: {replicas: 6}")).code, 403);
  Must(Create(widget));
  Must(Create(BindingOf(widget, {{"m1", 3}})));
  EXPECT_SOON_EQ(Used(), "6");
  EXPECT_THAT(Scale("widget/w", 6).err, HasSubstr("exceeded quota"));

  fedquota_.Stop();
  Must(api_.Patch(customization(""), customization("return obj.spec.replicas, {resourceRequest = {cpu = 3}}")));
  fedquota_.Start();
  EXPECT_EQ(fedquota_.Metric("fedquota_quota_used", Mine()), 9) << "it is not ready until the new script has been run";

  Must(api_.Patch(customization(""), customization("error('no size')")));
  EXPECT_SOON_EQ(Used(), "3");
  EXPECT_THAT(api_.Kubectl({"patch", "-n", ns_, "widget/w", "--type=merge", "-p", R"({"spec":{"size":"3"}})"}).err,
              HasSubstr("the binding's figures are charged: GetReplicas: script:1: no size"));
  Must(api_.Delete(customization("")));
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_watch_up", "widgets.example.com"), -1);
}

// Pods that are valid, and that use every part of the arithmetic.
class RandomPods {
 public:
  explicit RandomPods(unsigned seed) : random_(seed) {}

  Json Next(const std::string& name) {
    const bool pod_level = OneIn(3);
    // The API server adds up a pod-level default before it rounds, and then finds its own sum too small.
    least_cpu_ = pod_level ? "1m" : "100u";
    Json spec;
    for (int i = Below(4); i > 0; --i) {
      spec["initContainers"].push_back(NextContainer("init-" + std::to_string(i)));
      if (OneIn(2)) spec["initContainers"].back()["restartPolicy"] = "Always";
    }
    for (int i = Below(3); i >= 0; --i) spec["containers"].push_back(NextContainer("app-" + std::to_string(i)));
    // These are above anything that the containers can add up to.
    for (const auto& [resource, unit] : {std::pair{"cpu", ""}, {"memory", "Gi"}}) {
      if (pod_level && OneIn(2)) spec["resources"]["requests"][resource] = std::to_string(30 + Below(5)) + unit;
      if (pod_level && OneIn(2)) spec["resources"]["limits"][resource] = std::to_string(40 + Below(5)) + unit;
    }
    if (spec.contains("resources") && OneIn(3)) spec["resources"]["limits"]["hugepages-2Mi"] = "1Gi";
    if (OneIn(4)) spec.update(Yaml("{runtimeClassName: sandbox, overhead: {cpu: 50m, memory: 200Mi}}"));
    return Pod(name, spec);
  }

 private:
  int Below(int bound) { return static_cast<int>(random_() % bound); }
  bool OneIn(int odds) { return Below(odds) == 0; }

  Json NextContainer(const std::string& name) {
    Strings requests;
    Strings limits;
    const std::vector<std::pair<std::string, std::vector<std::string>>> sizes = {
        {"cpu", {"0", least_cpu_, "0.25", "333m", "1", "15e-1", "2"}},
        {"memory", {"0", "1e6", "100M", "128Mi", "0.5Gi", "1G", "2Gi"}},
        {"ephemeral-storage", {"1Ki", "1500k", "1Gi"}}};
    for (const auto& [resource, ascending] : sizes) {
      const int low = Below(static_cast<int>(ascending.size()));
      if (!OneIn(3)) requests[resource] = ascending[low];
      if (OneIn(2)) limits[resource] = ascending[low + Below(static_cast<int>(ascending.size()) - low)];
    }
    if (OneIn(4)) limits["example.com/gpu"] = std::to_string(1 + Below(3));
    if (OneIn(4) && requests.contains("cpu")) limits["hugepages-2Mi"] = std::to_string(2 + 2 * Below(20)) + "Mi";
    if (OneIn(6) && requests.contains("cpu")) limits["hugepages-1Gi"] = "1Gi";
    return Container(name, requests, limits);
  }

  std::mt19937 random_;
  std::string least_cpu_;
};

using BuiltInQuota = NamespaceTest;

// The built-in quota demands a request or limit in every container for the keys that it limits at admission, so each
// pod is created in a namespace of its own and the quota afterwards, for the controller to count.
TEST_F(BuiltInQuota, RandomPodsCostTheSame) {
  constexpr int kPods = 200;
  constexpr unsigned kSeed = 20261225;
  api_.StartControllers("resourcequota");
  Must(api_.Create(With(Named("node.k8s.io/v1", "RuntimeClass", "sandbox"),
                        "{handler: sandbox, overhead: {podFixed: {cpu: 50m, memory: 200Mi}}}")));
  Json quota = Named("v1", "ResourceQuota", "oracle");
  for (const char* key :
       {"pods", "requests.cpu", "requests.memory", "requests.ephemeral-storage", "limits.cpu", "limits.memory",
        "limits.ephemeral-storage", "requests.example.com/gpu", "requests.hugepages-2Mi", "requests.hugepages-1Gi"}) {
    quota["spec"]["hard"][key] = "1P";
  }
  RandomPods random(kSeed);
  Json pods = Json::array();
  for (int i = 0; i < kPods; ++i) pods.push_back(InNamespace(random.Next("p"), ns_ + '-' + std::to_string(i)));
  const auto create = [&](int i) {
    const std::string ns = pods[i]["metadata"]["namespace"];
    api_.Create(Named("v1", "Namespace", ns));
    const Answer pod = api_.Create(pods[i]);
    EXPECT_EQ(pod.message, "") << pods[i].dump();
    return api_.Create(InNamespace(quota, ns)).code;
  };
  ASSERT_EQ(InParallel(kPods, 8, create), (Codes{{200, kPods}}));

  // We price the pods as they were written, before the API server's defaulting.
  const Json ours = Json::parse(RunFedquota({"cost", "-f", "-", "-o", "json"}, pods.dump()).out)["items"];
  ASSERT_EQ(ours.size(), kPods);
  for (int i = 0; i < kPods; ++i) {
    const Json oracle = InNamespace(quota, pods[i]["metadata"]["namespace"]);
    Json used;
    int edits = 1;
    Require("the built-in quota", [&] {
      used = At(api_.Get(oracle).object, {"status", "used"});
      // If its controller saw the quota before the pod, only an edit of the quota makes it count again.
      if (TextAt(used, {"pods"}) == "0")
        api_.Patch(oracle, {{"spec", {{"hard", {{"pods", std::to_string(++edits)}}}}}});
      return TextAt(used, {"pods"}) == "1";
    });
    ExpectSameAmounts(ours[i]["charge"], used, "seed " + std::to_string(kSeed) + ": " + pods[i].dump());
  }
}

}  // namespace
}  // namespace fedquota::test
