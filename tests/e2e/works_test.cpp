// Which writes of Works need fedquota, and installs that predate them. tests/e2e/karmada_test.cpp has what they cost.

#include "tests/support/works.h"

#include "tests/support/e2e.h"

namespace fedquota::test {
namespace {

class Works : public ServingTest {
 protected:
  Works() : ServingTest({"--write-window", "1s"}) {
    api_.Create(Named("v1", "Namespace", "karmada-es-m1"));
    for (const Json& object : {Quota({{"cpu", "4"}}), web_, BindingOf(web_, {{"m1", 1}})}) Must(Create(object));
  }

  Json Work(int replicas) const { return WorkOf(Deployment("web", replicas), "m1", ns_); }
  std::string Doctor() const {
    return RunFedquota({"doctor", "--kubeconfig", api_.kubeconfig(), "-n", ns_, "--service-account", ns_ + "/old"}).out;
  }

  const Json web_ = Deployment("web", 1);
};

TEST_F(Works, OnlyOneThatMayAddPodsNeedsTheWebhook) {
  EXPECT_EQ(api_.Create(Work(5)).code, 403);
  Must(api_.Create(Work(3)));
  EXPECT_SOON_EQ(Used(), "3");
  EXPECT_EQ(fedquota_.Stop(), 0);

  const Json dearer = WorkOf(Deployment("web", 3, "2"), "m1", ns_);
  for (const Json& growing : {dearer, Overridden(Work(3), "spec: {replicas: 4}")})
    EXPECT_EQ(api_.Patch(growing, growing).code, 500);
  EXPECT_EQ(api_.Patch(Work(2), {{"spec", Work(2)["spec"]}}).code, 200);
  EXPECT_EQ(api_.Create(WorkOf(With(Named("v1", "Secret", "key"), "stringData: {a: b}"), "m1", ns_)).code, 200);
  EXPECT_EQ(api_.Create(WorkOf(Deployment(ns_, 1), "m1", "kube-system")).code, 200);
  EXPECT_EQ(api_.Patch(Work(3), Yaml("metadata: {finalizers: [karmada.io/execution-controller]}")).code, 200);
  EXPECT_EQ(api_.Patch(Work(3), {{"status", Reporting(Work(3), "replicas: 3")["status"]}}, "status").code, 200);
  EXPECT_EQ(api_.Delete(Work(3)).code, 200);
  EXPECT_EQ(api_.Patch(Work(3), Yaml("metadata: {finalizers: null}")).code, 200);
  fedquota_.Start();
  EXPECT_SOON_EQ(Used(), "1");
}

TEST_F(Works, OneOfAScriptedKindIsJudgedThoughTheRegistrationDoesNotNameIt) {
  api_.InstallCrd(Crd("example.com", "Widget"));
  const Json script = Customization(
      "example.com/v1", "Widget",
      {{"replicaResource", "function GetReplicas(obj) return obj.spec.replicas, {resourceRequest = {cpu = 1}} end"}});
  Must(api_.Create(script));
  const Json widget = With(Named("example.com/v1", "Widget", "w"), "spec: {replicas: 2}");
  ASSERT_SOON_EQ(Create(widget).code, 200);
  Must(Create(BindingOf(widget, {{"m1", 2}})));
  EXPECT_THAT(api_.Create(Overridden(WorkOf(widget, "m1", ns_), "spec: {replicas: 9}")).message,
              HasSubstr("exceeded quota"));
  EXPECT_EQ(api_.Create(WorkOf(widget, "m1", ns_)).code, 200);
  Must(api_.Delete(script));
}

TEST_F(Works, WithoutTheirWebhookTheyAreChargedAndDoctorNamesTheGap) {
  Json registration =
      Must(api_.Get(Named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "fedquota")));
  std::erase_if(registration["webhooks"].get_ref<Json::array_t&>(),
                [](const Json& one) { return TextAt(one, {"name"}).ends_with("works.fedquota.io"); });
  Must(api_.Replace(registration));
  ASSERT_SOON_EQ(api_.Create(Work(9)).code, 200);
  EXPECT_SOON_EQ(Used(), "9");
  EXPECT_THAT(Doctor(), HasSubstr("lacks works.fedquota.io"));
}

TEST_F(Works, WithoutTheRightToReadThemNothingGrowsOrIsForgottenAndDoctorNamesTheGap) {
  Must(api_.Create(Work(3)));
  ASSERT_SOON_EQ(Used(), "3");
  EXPECT_EQ(fedquota_.Stop(), 0);
  const Json role = With(Named("rbac.authorization.k8s.io/v1", "ClusterRole", ns_), R"(
    rules:
      - {apiGroups: ["", apps, batch, resource.k8s.io, flink.apache.org, policy.karmada.io, config.karmada.io, fedquota.io], resources: ["*"], verbs: ["*"]}
      - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: ["*"]})");
  Must(api_.Create(role));
  ASSERT_EQ(
      api_.Kubectl({"create", "clusterrolebinding", ns_, "--clusterrole", ns_, "--serviceaccount", ns_ + ":old"}).code,
      0);
  fedquota_.flags = fedquota_.flags +
                    Arguments{"--kubeconfig", api_.dir().Write(ns_, api_.KubeconfigText(api_.TokenFor(ns_, "old")))};
  fedquota_.Launch();
  ASSERT_SOON_EQ(fedquota_.Log().find(R"(cannot watch resource "works")") != std::string::npos, true);
  EXPECT_EQ(Create(Binding("fits", 1)).code, 503);
  EXPECT_EQ(fedquota_.Readiness(), 503);
  EXPECT_EQ(fedquota_.Metric("fedquota_quota_used", Mine()), 3);
  EXPECT_THAT(Doctor(), HasSubstr("may not list/watch/get priorityclasses.scheduling.k8s.io, works.work.karmada.io"));

  Must(api_.Patch(role, Yaml("rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]")));
  EXPECT_SOON_EQ(Create(Binding("fits", 1)).code, 200);
  EXPECT_EQ(Create(Binding("does-not", 1)).code, 403);
}

}  // namespace
}  // namespace fedquota::test
