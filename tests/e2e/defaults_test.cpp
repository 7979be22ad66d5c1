// What holds under default settings, against a real API server. The Karmada tier has what needs its controllers.

#include "tests/support/e2e.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

class Defaults : public ServingTest {
 protected:
  static void SetUpTestSuite() {
    for (const Json& crd :
         {CrdAt("argoproj.io", "v1alpha1", "Rollout"), CrdAt("helm.toolkit.fluxcd.io", "v2", "HelmRelease"),
          CrdAt("sparkoperator.k8s.io", "v1beta2", "SparkApplication"),
          With(CrdAt("config.karmada.io", "v1alpha1", "ResourceInterpreterWebhookConfiguration"),
               "spec: {scope: Cluster}")})
      ControlPlane().InstallCrd(Annotated(crd, "api-approved.kubernetes.io", "unapproved, for a test"));
    for (const char* name : {"karmada-es-m1", "karmada-es-m2"})
      Must(ControlPlane().Create(Named("v1", "Namespace", name)));
  }

  int Change(const Json& object) const { return api_.Patch(Here(object), {{"spec", object["spec"]}}).code; }

  const Json web_ = Deployment("web", 10);
};

TEST_F(Defaults, AnOutageStopsGrowthButNoScaleDownOrFailover) {
  const Json binding = With(BindingOf(web_, {{"m1", 10}}), "spec: {suspension: {scheduling: false}}");
  for (const Json& object : {Quota({{"cpu", "10"}}), web_, binding}) Must(Create(object));
  Must(Patch(binding, "spec: {suspension: {scheduling: null}}"));
  Must(api_.Create(WorkOf(web_, "m1", ns_)));
  const auto set = [](int replicas) {
    return WorkOf(With(Deployment("set", replicas), "kind: ReplicaSet"), "m1", "default");
  };
  Must(api_.Create(set(1)));
  Must(api_.Patch(set(1),
                  Yaml("status: {manifestStatuses: [{identifier: {kind: ReplicaSet, ordinal: 0, version: v1, resource: "
                       "r, name: set}, status: {replicas: 1}}]}"),
                  "status"));
  fedquota_.Stop(SIGKILL);

  EXPECT_EQ(Change(Deployment("web", 11)), 500);
  EXPECT_EQ(Change(Deployment("web", 9, "2")), 500);
  EXPECT_EQ(Patch(web_, "spec: {replicas: 11}", "scale").code, 500);
  EXPECT_EQ(Patch(binding, "spec: {clusters: [{name: m1, replicas: 10}, {name: m2, replicas: 1}]}").code, 500);
  EXPECT_EQ(Create(Deployment("more", 1)).code, 500);

  EXPECT_EQ(Change(Deployment("web", 9)), 200);
  EXPECT_EQ(Patch(web_, "spec: {replicas: 8}", "scale").code, 200);
  for (const char* step :
       {"spec: {replicas: 8, suspension: null}", "spec: {clusters: [{name: m1, replicas: 8}]}",
        "spec: {clusters: null, gracefulEvictionTasks: [{fromCluster: m1, replicas: 8, producer: p, reason: r}]}",
        "spec: {clusters: [{name: m2, replicas: 8}]}", "spec: {gracefulEvictionTasks: null}"})
    EXPECT_EQ(Patch(binding, step).message, "") << step;
  EXPECT_EQ(api_.Create(WorkOf(Deployment("web", 8), "m2", ns_)).message, "");
  EXPECT_EQ(api_.Delete(WorkOf(web_, "m1", ns_)).message, "");
  EXPECT_EQ(api_.Patch(set(2), set(2)).message, "") << "it takes over another cluster's share";
  fedquota_.Start();
  EXPECT_SOON_EQ(Used(), "8");
}

TEST_F(Defaults, AnotherWritersUpdateOfTheStatusChangesNothing) {
  RegisterMutating(api_, fedquota_.webhook_port());
  for (const Json& object : {Quota({{"cpu", "10"}}), Binding("b", 4)}) Must(Create(object));
  ASSERT_SOON_EQ(Used(), "4");
  const Json stored = Must(api_.Get(Here(Quota({}))));
  for (const char* theirs :
       {"status: {overallUsed: null}", "status: {overallUsed: {cpu: '1', pods: '2'}}", "status: null"})
    EXPECT_EQ(Must(api_.Replace(With(stored, theirs), "status")), stored) << theirs;
}

TEST_F(Defaults, AnEditOfWhatARolloutRefersToIsJudgedForIt) {
  const Json pods = Deployment("pods", 0);
  const Json rollout = RolloutOf("web", 10, pods);
  for (const Json& object : {Quota({{"cpu", "10"}}), pods}) Must(Create(object));
  ASSERT_SOON_EQ(Create(rollout).code, 200);
  Must(Create(BindingOf(rollout, {{"m1", 10}})));
  ASSERT_SOON_EQ(Used(), "10");
  EXPECT_THAT(Edit(Deployment("pods", 0, "8")).message, HasSubstr("requested: cpu=70"));
  EXPECT_THAT(Create(RolloutOf("early", 1, Deployment("missing", 0))).message, HasSubstr("uncounted"));
}

TEST_F(Defaults, APodThatAsksByItsDeviceClassCountsUnderTheExtendedName) {
  Must(Create(Quota({{"nvidia.com/gpu", "2"}})));
  const Json spec = {{"containers", {Container("app", {}, {{"deviceclass.resource.kubernetes.io/gpu", "8"}})}}};
  EXPECT_THAT(Create(Deployment("web", 1, spec)).message, HasSubstr("may stand for nvidia.com/gpu"));
  Must(api_.Create(With(DeviceClass("gpu"), "spec: {extendedResourceName: nvidia.com/gpu}")));
  EXPECT_SOON_EQ(Create(Deployment("web", 1, spec)).message.find("requested: nvidia.com/gpu=8") != std::string::npos,
                 true);
}

TEST_F(Defaults, ACopyThatItsOperatorDeletesAndKarmadaMakesAgainKeepsItsRoom) {
  const Json spark = With(Named("sparkoperator.k8s.io/v1beta2", "SparkApplication", "once"),
                          "spec: {driver: {cores: 1}, executor: {cores: 1, instances: 1}}");
  Must(Create(Quota({{"cpu", "4"}})));
  for (const Json& one : {spark, With(spark, "{metadata: {name: again}, spec: {timeToLiveSeconds: 60}}")}) {
    Must(Create(one));
    Must(Create(BindingOf(one, {{"m1", 1}})));
    const Json work = WorkOf(one, "m1", ns_);
    Must(api_.Create(work));
    Must(api_.Patch(work, {{"status", Reporting(work, "applicationState: {state: COMPLETED}")["status"]}}, "status"));
  }
  Must(Create(Binding("later", 1)));
  EXPECT_SOON_EQ(Used(), "3");
  EXPECT_EQ(Create(Binding("more", 2)).code, 403);
}

TEST_F(Defaults, APropagatedHelmReleaseIsUncounted) {
  const Json release =
      With(Named("helm.toolkit.fluxcd.io/v2", "HelmRelease", "app"), "spec: {chart: {spec: {chart: app}}}");
  for (const Json& object : {Quota({{"cpu", "4"}}), release}) Must(Create(object));
  EXPECT_THAT(Create(With(BindingOf(release, {{"m1", 0}}, "Duplicated"), "spec: {replicaRequirements: null}")).message,
              HasSubstr("uncounted by quota: budget"));
}

TEST_F(Defaults, TheRoomOfDescheduledReplicasIsKeptForTheirMove) {
  for (const Json& object : {Quota({{"cpu", "10"}}), web_, BindingOf(web_, {{"m1", 10}})}) Must(Create(object));
  Must(Patch(BindingOf(web_, {}), "spec: {clusters: [{name: m1, replicas: 4}]}"));
  ASSERT_SOON_EQ(Used(), "4");
  EXPECT_EQ(Create(Binding("other", 1)).code, 403);
  EXPECT_EQ(Change(BindingOf(web_, {{"m1", 4}, {"m2", 6}})), 200);
}

TEST_F(Defaults, ARolloutThatAnInterpreterWebhookDividesIsChargedOnce) {
  const Json rollout = With(web_, "{apiVersion: argoproj.io/v1alpha1, kind: Rollout}");
  for (const Json& object : {Quota({{"cpu", "30"}}), rollout, BindingOf(rollout, {{"m1", 4}, {"m2", 3}, {"m3", 3}})})
    Must(Create(object));
  ASSERT_SOON_EQ(Used(), "30");
  const Json interpreter = With(Named("config.karmada.io/v1alpha1", "ResourceInterpreterWebhookConfiguration", "argo"),
                                "webhooks: [{rules: [{operations: [InterpretReplica, ReviseReplica], apiGroups: "
                                "[argoproj.io], kinds: [Rollout]}]}]");
  Must(api_.Create(interpreter));
  EXPECT_SOON_EQ(Used(), "10");
  Must(api_.Delete(interpreter));
}

}  // namespace
}  // namespace fedquota::test
