// The README's install on a Karmada with no flags, from the first `doctor` to the uninstall.

#include "tests/support/budgets.h"
#include "tests/support/members.h"
#include "tests/support/under_karmada.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

using testing::ContainsRegex;

class AsInstalled : public UnderKarmada {
 protected:
  Outcome Doctor() const { return RunFedquota({"doctor", "--kubeconfig", api_.kubeconfig()}); }
  double StatusWrites() const {
    return MetricIn(api_.Kubectl({"get", "--raw", "/metrics"}).out, "apiserver_request_total",
                    R"(resource="federatedresourcequotas",scope="resource",subresource="status")");
  }
};

TEST_F(AsInstalled, DoctorIsContentAtOnceAndTheAccountCanOnlyReadTheMembers) {
  const Outcome doctor = Doctor();
  EXPECT_EQ(doctor.code, 0);
  EXPECT_THAT(doctor.out, ContainsRegex("ok +members +every member is followed: m1; m2"));
  EXPECT_THAT(doctor.out, Not(ContainsRegex("\n(warning|failed|skipped)")));

  const User account(api_.KubeconfigText(api_.TokenFor("fedquota-system", "fedquota")));
  const kube::Client member = account.client().Under(PathOf(ClusterObject("m1")) + "/proxy");
  EXPECT_TRUE(member.Get("/api/v1/pods").has_value());
  EXPECT_EQ(member.Get("/api/v1/secrets").error().code, 403);
  EXPECT_EQ(member.Create(PathOf(Here(Pod("p", {})), true), Pod("p", PodSpec("1"))).error().code, 403);
  EXPECT_EQ(account.Get(InNamespace(Named("v1", "Secret", "m1"), "karmada-cluster")).code, 403);
  EXPECT_EQ(tenant_.client().Get(PathOf(ClusterObject("m1")) + "/proxy/api/v1/pods").error().code, 403);
}

TEST_F(AsInstalled, TheStatusIsAlwaysRightAndNobodyWritesItAtRest) {
  const Json web = App("web", 4);
  Must(Create(Quota({{"cpu", "10"}})));
  Propagate(web, PolicyFor(web, kBoth));
  ExpectRunning({{"m1", 2}, {"m2", 2}});
  std::this_thread::sleep_for(2s);
  const double writes = StatusWrites();
  ASSERT_GT(writes, 0);
  for (int look = 0; look < 40; ++look, std::this_thread::sleep_for(150ms)) EXPECT_EQ(Used(), "4");
  EXPECT_EQ(StatusWrites(), writes);
}

TEST_F(AsInstalled, NoReplicaHearsACallerWithoutTheKey) {
  Must(Create(Quota({{"cpu", "10"}})));
  for (const Instance& pod : fedquota_.pods()) {
    for (const char* path : {"/validate", "/validate/key/0123456789abcdef0123456789abcdef", "/validate/members/m1"})
      EXPECT_EQ(StatusOf(Socket::ConnectTls(pod.port()).Post(path, UnstoredReview(Binding("forged", 10)).dump())), 401)
          << path;
  }
  EXPECT_EQ(Create(App("web", 10)).code, 200);
}

TEST_F(AsInstalled, KarmadaAcceptsAnEditOfAQuotaThatUsesHalfACoreOfAFlavor) {
  const std::string key = "flavor.fedquota.io/" + ns_;
  const Json web = App("web", 1, "500m");
  Must(api_.Create(With(Flavor(ns_), "spec: {resource: cpu}")));
  Must(Create(Quota({{"cpu", "10"}, {key, "2"}})));
  Propagate(web, PolicyFor(web, {{"m1", 1}}));
  ASSERT_SOON_EQ(Used() + ' ' + Used(key), "500m 1");
  EXPECT_EQ(Edit(Quota({{key, "3"}})).message, "");
}

TEST_F(AsInstalled, WithBothReplicasDownAWorkloadScalesDownAndFailsOver) {
  karmada_.TurnOn({.failover = true});
  const Json web = App("web", 8);
  Must(Create(Quota({{"cpu", "8"}})));
  Propagate(web, PolicyFor(web, kBoth));
  ExpectRunning({{"m1", 4}, {"m2", 4}});
  fedquota_.KillPods();
  EXPECT_EQ(Edit(App("web", 9)).code, 500);
  EXPECT_EQ(Edit(App("web", 6)).code, 200);
  EXPECT_SOON_EQ(karmada_.CpuByMember(ns_), (Clusters{{"m1", 3}, {"m2", 3}}));
  karmada_.SetTainted("m2", true);
  EXPECT_SOON_EQ(karmada_.CpuByMember(ns_), (Clusters{{"m1", 6}}));
  karmada_.SetTainted("m2", false);
  karmada_.SetTainted("m1", true);
  EXPECT_SOON_EQ(karmada_.CpuByMember(ns_), (Clusters{{"m2", 6}}));
  fedquota_.StartPods();
  ExpectUsed(6);
}

TEST_F(AsInstalled, DoctorNeverSaysOkOfAMemberThatIsNotFollowed) {
  karmada_.JoinPull("edge");
  Must(api_.Patch(ClusterObject("m2"), Yaml("metadata: {labels: {fedquota.io/follow: 'false'}}")));
  EXPECT_THAT(Doctor().out,
              testing::AllOf(ContainsRegex("warning +members +member edge is not followed[^\n]*--cluster-api-endpoint"),
                             ContainsRegex("warning +members +member m2 is not followed"),
                             Not(ContainsRegex("ok +(members|pods)"))));
  const Json role = Named("rbac.authorization.k8s.io/v1", "ClusterRole", "fedquota-follower");
  EXPECT_SOON_EQ(karmada_.member("m2").Get(role).code, 404);
  Must(api_.Patch(ClusterObject("m2"), Yaml("metadata: {labels: {fedquota.io/follow: null}}")));
  EXPECT_SOON_EQ(karmada_.member("m2").Get(role).code, 200);
}

TEST_F(AsInstalled, APolicyForAllSecretsAndConfigMapsShipsNoneOfOurs) {
  const Json policy = With(Named("policy.karmada.io/v1alpha1", "ClusterPropagationPolicy", "all"),
                           "spec: {placement: {}, resourceSelectors: [{apiVersion: v1, kind: Secret, namespace: "
                           "fedquota-system}, {apiVersion: v1, kind: ConfigMap, namespace: fedquota-system}]}");
  const Json control = InNamespace(Named("v1", "Secret", "control"), "fedquota-system");
  Must(api_.Create(policy));
  Must(api_.Create(control));
  const auto bound = [&] {
    return api_
        .Kubectl({"get", "resourcebindings", "-n", "fedquota-system", "-o", "jsonpath={.items[*].metadata.name}"})
        .out;
  };
  ASSERT_SOON_EQ(bound(), "control-secret");
  EXPECT_FALSE(Await([&] { return bound() != "control-secret"; }, true, 3s)) << bound();
  EXPECT_THAT(api_.Kubectl({"get", "secrets,configmaps", "-n", "fedquota-system"}).out,
              testing::AllOf(HasSubstr("fedquota-tls"), HasSubstr("fedquota-peer"), HasSubstr("configmap/fedquota")));
  for (const Json& object : {control, policy}) Must(api_.Delete(object));
}

TEST_F(AsInstalled, AnUninstallLeavesNothingOnTheMembersAndBlocksNoWrite) {
  Must(Create(Quota({{"cpu", "1"}})));
  ASSERT_SOON_EQ(Used(), "0");
  fedquota_.Uninstall();
  EXPECT_EQ(Create(App("web", 2)).code, 200);
  for (const Cluster* cluster : {static_cast<const Cluster*>(&api_), &karmada_.member("m1"), &karmada_.member("m2")}) {
    EXPECT_SOON_EQ(cluster
                       ->Kubectl({"get", "clusterroles,clusterrolebindings,validatingwebhookconfigurations", "-l",
                                  "app.kubernetes.io/name=fedquota", "-o", "name"})
                       .out,
                   "");
  }
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_KARMADA_BIN");

}  // namespace
}  // namespace fedquota::test
