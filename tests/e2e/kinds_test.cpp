// Each kind and each key at apply, through a real API server. The oracles are kubectl and the built-in ResourceQuota.

#include "quota/cost/kinds/kinds.h"

#include <fmt/format.h>

#include "tests/support/e2e.h"
#include "tests/support/kind_fixtures.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

Json CrdFor(const Json& object) {
  const std::string api_version = object["apiVersion"];
  Json crd = Crd(quota::GroupOf(api_version), object["kind"]);
  crd["spec"]["versions"][0]["name"] = api_version.substr(api_version.find('/') + 1);
  if (TextAt(object, {"kind"}).starts_with("Cluster")) crd["spec"]["scope"] = "Cluster";
  // The server insists on this for a group of the Kubernetes project.
  return Annotated(crd, "api-approved.kubernetes.io", "unapproved, for a test");
}

class Kinds : public ServingTest {
 protected:
  static void SetUpTestSuite() {
    for (const KindFixture& fixture : KindFixtures()) {
      const Json crd = CrdFor(fixture.object);
      if (TextAt(crd, {"spec", "group"}).find('.') != std::string::npos && ControlPlane().Get(crd).code == 404)
        ControlPlane().InstallCrd(crd);
    }
  }

  std::string Warnings(const Json& object) const { return api_.Kubectl({"apply", "-f", "-"}, Here(object).dump()).err; }
};

TEST_F(Kinds, EachIsAdmittedAtItsCostAndRefusedBelowIt) {
  std::set<std::string> judged;
  int number = 0;
  for (const KindFixture& fixture : KindFixtures()) {
    const bool cluster_wide = TextAt(fixture.object, {"kind"}).starts_with("Cluster");
    const bool referred = fixture.cost.empty() || fixture.Name() == "Deployment/referred";
    if (referred) Must(cluster_wide ? api_.Create(fixture.object) : Create(fixture.object));
    Strings limits = fixture.cost;
    std::erase_if(limits, [](const auto& limit) { return limit.second == "0"; });
    if (limits.empty() || fixture.object.contains("status")) continue;

    SCOPED_TRACE(fixture.Name());
    const std::string name = "limit-" + std::to_string(++number);
    Must(Create(Lenient(Quota(limits, name))));  // operators add containers that ask for nothing
    EXPECT_EQ(Create(fixture.object, "?dryRun=All").message, "");
    const auto& [key, amount] = *limits.begin();
    Must(Edit(Quota({{key, "0"}}, name)));
    // A runtime may not have been seen yet.
    const std::string figure = fmt::format("requested: {}={},", key, amount);
    EXPECT_SOON_EQ(Create(fixture.object, "?dryRun=All").message.find(figure) != std::string::npos, true);
    Must(Delete(Quota({}, name)));
    judged.insert(quota::GroupOf(TextAt(fixture.object, {"apiVersion"})) + '/' + TextAt(fixture.object, {"kind"}));
  }
  // These kinds have tests of their own.
  judged.insert({"/Pod", "apps/Deployment", "apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job",
                 "batch/CronJob", "flink.apache.org/FlinkDeployment", "sparkoperator.k8s.io/SparkApplication",
                 "batch.volcano.sh/Job", "kubeflow.org/PyTorchJob", "kubeflow.org/TFJob", "kubeflow.org/MPIJob",
                 "ray.io/RayCluster", "ray.io/RayJob"});
  for (const quota::Kind& kind : quota::BuiltInKinds())
    EXPECT_TRUE(judged.contains(fmt::format("{}/{}", kind.group, kind.kind))) << kind.kind;
}

TEST_F(Kinds, ScalingALeaderWorkerSetAddsWholeGroupsAndStartingANotebookIsJudged) {
  const Json set = KindFixtureNamed("LeaderWorkerSet/groups");
  const Json notebook = KindFixtureNamed("Notebook/stopped");
  for (const Json& object : {Quota({{"pods", "12"}}), set, BindingOf(set, {{"m1", 2}}, "Duplicated"), notebook})
    Must(Create(object));
  ASSERT_SOON_EQ(Used("pods"), "8");
  EXPECT_THAT(Patch(set, "spec: {replicas: 4}", "scale").message, HasSubstr("requested: pods=8"));
  EXPECT_EQ(Patch(set, "spec: {replicas: 3}", "scale").code, 200);
  EXPECT_EQ(Patch(notebook, "metadata: {annotations: {kubeflow-resource-stopped: null}}").code, 403);
}

TEST_F(Kinds, ServicesAndClaimsCountAsInTheBuiltInQuota) {
  api_.StartControllers("resourcequota");
  const Strings limits = {{"services", "9"},
                          {"services.loadbalancers", "9"},
                          {"services.nodeports", "9"},
                          {"persistentvolumeclaims", "9"},
                          {"requests.storage", "1Ti"},
                          {"fast.storageclass.storage.k8s.io/requests.storage", "1Ti"},
                          {"fast.storageclass.storage.k8s.io/persistentvolumeclaims", "9"}};
  Json oracle = Named("v1", "ResourceQuota", "oracle");
  oracle["spec"]["hard"] = limits;
  Must(Create(oracle));
  Must(Create(Lenient(Quota(limits))));  // a claim has no class
  Require("the built-in quota", [&] { return !At(api_.Get(Here(oracle)).object, {"status", "used"}).is_null(); });
  api_.StopControllers();  // admission keeps its status from here on
  const Json objects = Yaml(R"(
    - {kind: Service, spec: {ports: [{port: 80}]}}
    - {kind: Service, spec: {type: ExternalName, externalName: example.com}}
    - {kind: Service, spec: {type: NodePort, ports: [{name: a, port: 80}, {name: b, port: 81}]}}
    - {kind: Service, spec: {type: LoadBalancer, ports: [{port: 80}]}}
    - {kind: Service, spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{name: a, port: 80, nodePort: 30007}, {name: b, port: 81}]}}
    - {kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1500m}}}}
    - {kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 3Gi}}}}
    - kind: PersistentVolumeClaim
      metadata: {annotations: {volume.beta.kubernetes.io/storage-class: fast}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5G}}})");
  int number = 0;
  for (const Json& part : objects) {
    const Json object = With(Named("v1", part["kind"], "o" + std::to_string(++number)), part.dump());
    Must(Create(object));
    Must(Create(BindingOf(object, {{"m1", 0}}, "Duplicated")));
  }
  ASSERT_SOON_EQ(Used("persistentvolumeclaims"), "3");
  const Json theirs = api_.Get(Here(oracle)).object["status"]["used"];
  EXPECT_EQ(theirs["services.nodeports"], "4");
  ExpectSameAmounts(api_.Get(Here(Quota({}))).object["status"]["overallUsed"], theirs, "in status");

  Must(Edit(Quota({{"services", "5"}})));
  EXPECT_EQ(Create(With(Named("v1", "Service", "more"), objects[0].dump())).code, 403);
}

TEST_F(Kinds, AnUnknownOneWithPodsAndAKeyThatIsNoResourceAreToldAtApply) {
  api_.InstallCrd(
      With(Crd("example.com", "Mouse"), "{metadata: {name: mice.example.com}, spec: {names: {plural: mice}}}"));
  const std::string misspelt = Here(Quota({{"count/mouses.example.com", "0"}})).dump();
  ASSERT_SOON_EQ(api_.Kubectl({"create", "--dry-run=server", "-f", "-"}, misspelt)
                         .err.find("did you mean count/mice.example.com?") != std::string::npos,
                 true);
  Must(Create(Lenient(Quota({{"count/mice.example.com", "0"}}))));
  EXPECT_THAT(Warnings(Annotated(Quota({{"count/mice.example.com", "0"}}), "fedquota.io/mdoe", "audit")),
              HasSubstr("did you mean fedquota.io/mode?"));
  Json mouse = Named("example.com/v1", "Mouse", "m");
  mouse["spec"]["template"]["spec"] = PodSpec("1");
  EXPECT_THAT(Warnings(mouse),
              HasSubstr("Warning: uncounted by quota: budget, because Mouse.example.com describes pods"));
  EXPECT_THAT(Create(BindingOf(mouse, {{"m1", 1}})).message, HasSubstr("requested: count/mice.example.com=1"));

  Must(Patch(Quota({}), "{metadata: {annotations: null}, spec: {overall: {cpu: '1'}}}"));
  EXPECT_THAT(Warnings(With(mouse, "metadata: {name: labelled, labels: {resourcebinding.karmada.io/permanent-id: a}}")),
              HasSubstr("denied the request: uncounted by quota"));
  EXPECT_THAT(Warnings(With(mouse, "metadata: {name: second}")), HasSubstr("denied the request: uncounted by quota"));
  EXPECT_EQ(Warnings(With(Named("example.com/v1", "Mouse", "harmless"), "spec: {cheese: much}")), "");
}

TEST_F(Kinds, AWriteStraightAfterAnythingThatFreesRoomIsNotRefused) {
  api_.Create(Named("v1", "Namespace", "karmada-es-m1"));
  Must(Create(Quota({{"cpu", "4"}})));
  const Json pod = Pod("p", PodSpec("4"));
  const Json job = Job("j", 4);
  const Json work = WorkOf(job, "m1", ns_);
  const Json own_binding = With(BindingOf(pod, {{"m1", 1}}, "Divided", "0"), "spec: {replicaRequirements: null}");
  const std::vector<std::pair<std::vector<Json>, std::function<void()>>> routes = {
      {{Here(pod), Here(own_binding)}, [&] { Must(Patch(pod, "status: {phase: Succeeded}", "status")); }},
      {{Here(pod), Here(own_binding)},
       [&] {
         ASSERT_TRUE(api_.client().Create(PathOf(Here(pod)) + "/eviction", Here(Named("policy/v1", "Eviction", "p"))));
       }},
      {{work}, [&] { Must(api_.Delete(work)); }},
      {{work}, [&] {
         Must(api_.Patch(work, {{"status", Reporting(work, "conditions: [{type: Failed, status: 'True'}]")["status"]}},
                         "status"));
       }}};
  for (int round = 0; round < 12; ++round) {
    const auto& [objects, free_room] = routes.at(round % routes.size());
    for (const Json& object : objects) Must(api_.Create(object));
    ASSERT_SOON_EQ(Used(), "4");
    // The watch gathers events for a moment after one has come.
    Must(api_.Patch(objects.front(), Yaml("metadata: {labels: {touched: 'yes'}}")));
    free_room();
    EXPECT_EQ(Create(Binding("next", 4), "?dryRun=All").message, "") << "route " << round % routes.size();
    for (const Json& object : objects) api_.Delete(object);
    ASSERT_SOON_EQ(Used(), "0");
  }
}

TEST_F(Kinds, AFileCostsWhatKubectlWouldStore) {
  const Strings forms = {{"010", "{cpu: 1}"},
                         {"0x10", "{cpu: 0.5}"},
                         {"1_0", "{cpu: .25}"},
                         {"0o17", "{cpu: 1e-1}"},
                         {"0b11", "{memory: 1e6}"},
                         {"08", "{memory: 0x400}"},
                         {"+2", "{memory: 010}"},
                         {"1e1", "{cpu: '010'}"},
                         {"2.0", "{cpu: 0.10000000000000000001}"},
                         {"!!int '3'", "{cpu: !!str 010}"},
                         {"1\n  replicas: 5", "{cpu: 1, cpu: 2}"},
                         {"2", "{cpu: 1, <<: {cpu: 2, memory: 3}}"},
                         {"3", "{<<: {cpu: 2}, cpu: 1}"},
                         {"4", "{<<: [{cpu: 2}, {cpu: 3, memory: 4}]}"},
                         {"5", "{cpu: 1}, requests: {memory: 2}"}};
  for (const auto& [replicas, requests] : forms) {
    const std::string yaml = fmt::format(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web, namespace: {}}}\nspec:\n  replicas: {}\n  "
        "selector: {{matchLabels: {{a: b}}}}\n"
        "  template:\n    metadata: {{labels: {{a: b}}}}\n    spec:\n      containers:\n        - name: app\n          "
        "image: app\n"
        "          imagePullPolicy: Always\n          imagePullPolicy: Never\n          resources: {{requests: {}}}\n",
        ns_, replicas, requests);
    const Outcome stored = api_.Kubectl({"apply", "--dry-run=server", "-o", "json", "-f", "-"}, yaml);
    ASSERT_EQ(stored.code, 0) << stored.err << yaml;
    const auto charge = [](const std::string& text) {
      return Json::parse(RunFedquota({"cost", "-f", "-", "-o", "json"}, text).out)["items"].at(0)["charge"];
    };
    EXPECT_EQ(charge(yaml), charge(stored.out)) << yaml;
  }
}

}  // namespace
}  // namespace fedquota::test
