// These tests run a single `helm install` on a host cluster, for a Karmada API server and its members.

#include "tests/support/budgets.h"
#include "tests/support/members.h"
#include "tests/support/relay.h"
#include "tests/support/release.h"

namespace fedquota::test {
namespace {

// The host cluster is also member m1.
Cluster& Host() {
  static Cluster cluster(SharedEtcd(), "host");
  return cluster;
}

// Writes that fail closed, one after another, until it is asked what became of them.
class Writer {
 public:
  Writer(const Cluster& cluster, const std::string& ns)
      : thread_([this, &cluster, ns](const std::stop_token& stop) {
          for (; !stop.stop_requested(); std::this_thread::sleep_for(50ms))
            ++answers_[cluster.Create(InNamespace(Binding("steady", 0), ns), "?dryRun=All").message];
        }) {}

  void ExpectNoneFailed() {
    thread_ = {};
    EXPECT_THAT(answers_, testing::ElementsAre(testing::Pair("", testing::Gt(20))));
  }

 private:
  std::map<std::string, int> answers_;
  std::jthread thread_;
};

class OneCommand : public NamespaceTest {
 protected:
  static void SetUpTestSuite() {
    ServeClusterApi();
    ControlPlane().Create(
        With(CrdAt("policy.karmada.io", "v1alpha1", "ClusterPropagationPolicy"), "spec: {scope: Cluster}"));
    ControlPlane().StartControllers("serviceaccount-token,clusterrole-aggregation");
  }
  void TearDown() override { Unregister(api_); }

  // As an installer of Karmada leaves it.
  void PutAdminSecret(const std::string& name, const std::string& key) const {
    Host().Create(Named("v1", "Namespace", ns_));
    Json secret = Here(Named("v1", "Secret", name));
    secret["stringData"][key] = api_.KubeconfigText();
    Must(Host().Create(secret));
  }
  std::string Values(const std::string& more = "") const {
    return "layout: host\nkarmada: {namespace: " + ns_ + "}\nextraArgs: [--register-delay=0s]\nwebhook: {url: '" +
           url_ + "', memberUrl: '" + url_ + "'}\n" + more;
  }
  static void Install(const Release& release, const std::string& values) {
    WithHook(release, "-setup", [&] { return release.Upgrade(values); });
  }
  // As a rolling update does.
  void Replace(std::optional<Instance>& old, std::optional<Instance>& next, const Release& release) {
    service_.SetBackends({next.emplace(release).Ready()});
    EXPECT_EQ(old->process().Stop(SIGTERM), 0);
    old.reset();
    EXPECT_SOON_EQ(next->Reports("fedquota_leader 1"), true);
  }

  Relay service_{{}};
  const std::string url_ = "https://" + Local(service_.port());
};

TEST_F(OneCommand, ItInstallsMembersJoinAndLeaveAndItUninstalls) {
  const std::string claims = "count/resourceclaims.resource.k8s.io";
  Cluster second(SharedEtcd(), "m2");
  PutAdminSecret("karmada-controller-manager-config", "karmada.config");
  Writer writer(api_, ns_);
  const Release release(Host(), "fresh");
  Install(release, Values());
  EXPECT_EQ(Host().Get(release.Own("v1", "ServiceAccount", "-setup")).code, 404)
      << "the admin's Secret is out of reach again";
  const std::string kubeconfig =
      FromBase64(Must(Host().Get(release.Own("v1", "Secret", "-karmada")))["data"]["kubeconfig"].get<std::string>())
          .value();
  EXPECT_THAT(kubeconfig, Not(HasSubstr(Yaml(api_.KubeconfigText())["users"][0]["user"]["token"].get<std::string>())));

  Instance pod(release);
  service_.SetBackends({pod.Ready()});
  ASSERT_SOON_EQ(Probe(api_), 422);
  AwaitParking(api_);
  Must(api_.Create(Budget(ns_, "{}")));
  Must(Create(Quota({{claims, "2"}})));
  for (const std::string name : {"m1", "m2"}) {
    const Cluster* member = name == "m1" ? &Host() : &second;
    member->Create(Named("v1", "Namespace", ns_));
    JoinMember(api_, *member, name);
    PropagateRoles(api_, *member);
    ASSERT_SOON_EQ(Probe(*member), 422);
    EXPECT_SOON_EQ(member->Create(Here(Claim("on-" + name, "nic"))).code, 200);
  }
  EXPECT_EQ(Host().Create(Here(Claim("third", "nic"))).code, 403);
  EXPECT_SOON_EQ(Used(claims), "2");
  // None of its calls shares a priority level with the tenants' accounts.
  const std::string served = api_.client().Send({"GET", "/metrics", "", "", "text/plain"}).value();
  for (const char* flow : {R"(flow_schema="fedquota-leader",priority_level="leader-election")",
                           R"(flow_schema="fedquota",priority_level="workload-high")"})
    EXPECT_GT(MetricIn(served, "apiserver_flowcontrol_dispatched_requests_total", flow), 0) << flow;
  const Outcome doctor = RunFedquota({"doctor", "--kubeconfig", api_.kubeconfig()});
  EXPECT_EQ(doctor.code, 0) << doctor.out;
  EXPECT_THAT(doctor.out, HasSubstr("member m2 reaches the webhook"));
  EXPECT_THAT(doctor.out, HasSubstr("system:serviceaccount:fresh:fedquota may watch"));

  Must(api_.Delete(ClusterObject("m2")));
  EXPECT_SOON_EQ(Used(claims), "1");
  // Karmada takes its roles from a member that leaves, and the member's garbage collector does the rest.
  second.StartControllers("garbagecollector");
  Must(second.Delete(Named("rbac.authorization.k8s.io/v1", "ClusterRole", "fedquota-guard")));
  EXPECT_SOON_EQ(second.Get(Registration()).code, 404);
  EXPECT_EQ(Host().Create(Here(Claim("third", "nic"))).code, 200);

  const Json readers = Named("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "fedquota-budget-reader");
  Install(release, Values("budgets: {readers: [{kind: User, name: ada}]}"));
  EXPECT_EQ(api_.Get(readers).code, 200);
  WithHook(release, "-setup", [&] { return release.RollBack(); });
  EXPECT_EQ(api_.Get(readers).code, 404);
  EXPECT_EQ(Probe(api_), 422) << "neither may empty the registration";

  EXPECT_THAT(pod.LackedRights(), testing::IsEmpty());
  pod.lacks_rights = true;
  UninstallWithHook(release, [&] {
    EXPECT_EQ(Instance(release, release.Own("batch/v1", "Job", "-unregister")).process().Wait(), 0)
        << "it can run again";
    for (const Cluster* cluster : {&api_, &Host()}) EXPECT_SOON_EQ(Probe(*cluster), 200);
    pod.process().Stop(SIGKILL);
  });
  writer.ExpectNoneFailed();
  EXPECT_EQ(Host().Get(Registration()).code, 404);
  EXPECT_EQ(Host().Get(release.Own("v1", "Secret", "-karmada")).code, 404);
  EXPECT_EQ(api_.Kubectl({"get", "clusterroles,clusterrolebindings,roles,serviceaccounts,flowschemas", "-A", "-l",
                          "app.kubernetes.io/name=fedquota", "-o", "name"})
                .out,
            "");
  EXPECT_EQ(api_.Get(Budget(ns_, "{}")).code, 200);
  Must(api_.Delete(ClusterObject("m1")));
}

// Argo CD renders the chart, runs pre-install and pre-upgrade hooks at every sync, and before 3.3 no pre-delete hook.
TEST_F(OneCommand, UnderArgoCdASyncChangesNothingAndDeletingThePodsBlocksNoWrite) {
  PutAdminSecret("karmada-admin-config", "karmada.config");
  const Release release(Host(), "argo");
  const std::string objects = release.Template(Values(), {"--no-hooks"});
  const auto sync = [&] {
    EXPECT_EQ(
        Host().Kubectl({"apply", "-f", "-"}, release.Template(Values(), {"--show-only=templates/setup.yaml"})).err, "");
    EXPECT_EQ(Instance(release, release.Own("batch/v1", "Job", "-setup")).process().Wait(), 0);
    EXPECT_EQ(Host().Kubectl({"apply", "-f", "-"}, objects).err, "");
  };
  sync();
  Writer writer(api_, ns_);
  std::optional<Instance> first(std::in_place, release);
  service_.SetBackends({first->Ready()});
  ASSERT_SOON_EQ(Probe(api_), 422);
  const Json account = Must(Host().Get(release.Own("v1", "Secret", "-karmada")));
  EXPECT_EQ(release.Template(Values(), {"--no-hooks"}), objects);
  sync();
  EXPECT_EQ(Must(Host().Get(account))["data"], account["data"]);
  std::optional<Instance> second;
  Replace(first, second, release);
  EXPECT_EQ(Probe(api_), 422) << "neither a sync nor a new pod may empty the registration";

  Must(Host().Delete(release.Own("apps/v1", "Deployment")));
  EXPECT_EQ(second->process().Stop(SIGTERM), 0);
  EXPECT_EQ(Probe(api_), 200);
  writer.ExpectNoneFailed();

  // The PostDelete hook runs when the Application's own objects have gone.
  EXPECT_EQ(Host().Kubectl({"delete", "--ignore-not-found", "-f", "-"}, objects).code, 0);
  EXPECT_EQ(Instance(release, release.Own("batch/v1", "Job", "-unregister")).process().Wait(), 0);
  EXPECT_EQ(api_.Get(Registration()).code, 404);
}

TEST_F(OneCommand, ItTakesOverAnInstallOfTwoReleases) {
  const Release account(api_, "released");
  const Release release(Host(), "released");
  account.Apply("layout: karmada");
  release.PutSecret("karmada", {{"kubeconfig", account.AccountKubeconfig()}});
  release.Apply("{layout: host, kubeconfigSecret: karmada, extraArgs: [--register-delay=0s], webhook: {url: '" + url_ +
                "'}}");
  Must(Create(Quota({{"cpu", "2"}})));
  Must(Create(Binding("full", 2)));

  PutAdminSecret("karmada-admin-config", "karmada.config");
  Install(release, Values());
  Instance pod(release);
  service_.SetBackends({pod.Ready()});
  ASSERT_SOON_EQ(Probe(api_), 422);
  EXPECT_EQ(Create(Binding("more", 1)).code, 403);
  AwaitParking(api_);
  EXPECT_THAT(pod.LackedRights(), testing::IsEmpty());
  pod.lacks_rights = true;
  UninstallWithHook(release, [&] {
    EXPECT_SOON_EQ(Probe(api_), 200);
    pod.process().Stop(SIGKILL);
  });
  EXPECT_EQ(account.Uninstall().code, 0);
}

TEST_F(OneCommand, ItSaysWhichAdminSecretItNeedsAndGoesOnAfterAFailedHook) {
  const Release release(Host(), "unsure");
  EXPECT_THAT(release.Upgrade(Values()).err, HasSubstr("no admin kubeconfig of Karmada was found in namespace " + ns_));
  for (const char* name : {"east-kubeconfig", "west-kubeconfig"}) PutAdminSecret(name, "kubeconfig");
  EXPECT_THAT(release.Upgrade(Values()).err, HasSubstr("one of east-kubeconfig, west-kubeconfig"));

  const std::string values = "{layout: host, karmada: {namespace: " + ns_ + ", adminSecret: east-kubeconfig";
  auto helm = std::async(std::launch::async,
                         [&] { return release.Upgrade(values + ", server: 'https://" + Local(FreePort()) + "'}}"); });
  const Json job = release.Own("batch/v1", "Job", "-setup");
  ASSERT_SOON_EQ(Host().Get(job).code, 200);
  Instance hook(release, job);
  EXPECT_EQ(hook.process().Wait(), 1);
  EXPECT_THAT(hook.Log(), HasSubstr("cannot reach Karmada's API server"));
  Must(Host().Patch(job,
                    Yaml("status: {startTime: '2030-01-01T00:00:00Z', conditions: [{type: FailureTarget, status: "
                         "'True'}, {type: Failed, status: 'True'}]}"),
                    "status"));
  EXPECT_NE(helm.get().code, 0);

  // Helm would replace the failed Job, but the test must not take it for the new one.
  EXPECT_EQ(Host().Kubectl({"delete", "job", "fedquota-setup", "-n", release.ns()}).code, 0);
  Install(release, values + "}}");
  Instance pod(release);
  pod.Ready();
  pod.process().Stop(SIGKILL);
  UninstallWithHook(release, [] {});
}

TEST_F(OneCommand, TheNetworkPolicyAdmitsOnlyKarmadasNamespaceIfItsApiServerIsOnThePodNetworkThere) {
  PutAdminSecret("karmada-admin-config", "karmada.config");
  const Release release(Host(), "fenced");
  const auto fenced = [&] {
    return release
               .Template("{layout: host, karmada: {namespace: " + ns_ + "}}",
                         {"--dry-run=server", "--show-only=templates/network-policy.yaml"})
               .find("namespaceSelector") != std::string::npos;
  };
  EXPECT_FALSE(fenced());
  const Json server = Must(Host().Create(Here(Deployment("karmada-apiserver", 1))));
  EXPECT_TRUE(fenced());
  Must(Host().Patch(server, Yaml("spec: {template: {spec: {hostNetwork: true}}}")));
  EXPECT_FALSE(fenced());
}

TEST_F(OneCommand, ATenantWithTheStockRoleSeesItsOwnRoomAndNoOtherTeam) {
  api_.InstallBudgetCrds();
  // What matters here of the rights that Karmada adds to the view role.
  Must(api_.Create(With(Named("rbac.authorization.k8s.io/v1", "ClusterRole", "karmada-view"), R"(
    metadata: {labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}
    rules: [{apiGroups: [policy.karmada.io], resources: [overridepolicies, propagationpolicies], verbs: [list]}])")));
  const Release release(api_, "tenants");
  release.Apply("layout: karmada");
  const TempDir dir;
  Replica fedquota(api_, {"--kubeconfig", dir.Write("account", release.AccountKubeconfig())});
  fedquota.Start();
  Register(api_, api_, fedquota.webhook_port());
  RegisterMutating(api_, fedquota.webhook_port());
  const std::string gpus = "flavor.fedquota.io/h100: 2";
  for (const Json& object :
       {Flavor("h100"), Budget("lab", "{}"),
        Budget("ours", "{parent: lab, whenFull: Queue, nominal: {cpu: 10, " + gpus + "}}", "ours"),
        Budget("rivals", "{parent: lab, nominal: {cpu: 10}}", "rivals"), TeamNamespace("rivals", "rivals"),
        InNamespace(Binding("secret", 13), "rivals"), Here(Quota({{"cpu", "50"}}))})
    Must(api_.Create(object));
  Must(api_.Patch(TeamNamespace(ns_, ""), TeamNamespace(ns_, "ours")));
  for (const Json& object :
       {Deployment("web", 3), BindingOf(Deployment("web", 3), {{"m1", 3}}), Job("train", 5), Unplaced(Job("train", 5))})
    Must(Create(object));
  EXPECT_EQ(api_.Kubectl({"create", "rolebinding", "ada", "--clusterrole=view", "--user=ada", "-n", ns_}).code, 0);
  const auto ask = [&](const Arguments& arguments, const Json& input = nullptr) {
    const Outcome asked =
        RunFedquota(arguments + Arguments{"--as=ada", "-n", ns_, "--kubeconfig", api_.kubeconfig()}, input.dump());
    EXPECT_THAT(asked.out + asked.err, Not(testing::ContainsRegex("rivals|secret")));
    return asked;
  };

  ASSERT_SOON_EQ(Used(), "3");
  EXPECT_SOON_EQ(std::regex_search(ask({"usage"}).out, std::regex("ours +1 .*\n +cpu +10 +3 +0 +3 +4\n")), true);
  EXPECT_THAT(ask({"usage"}).err, Not(HasSubstr("Budgets and Flavors are left out")));
  EXPECT_EQ(ask({"check", "-f", "-"}, Deployment("more", 4)).code, 0);
  EXPECT_THAT(ask({"check", "-f", "-"}, Deployment("more", 5)).out, HasSubstr("4 of 5 replicas would fit"));
  EXPECT_EQ(ask({"check", "-f", "-"}, GpuDeployment("gpus", 3, "nodeSelector: {gpu: h100}")).code, 3);
  EXPECT_EQ(ask({"check", "-f", "-"}, GpuDeployment("gpus", 3, "nodeSelector: {gpu: t4}")).code, 0);
  EXPECT_THAT(ask({"explain", "deploy/web"}).out, HasSubstr("Budget/ours"));
  const std::string reason = RunFedquota({"queue", "-n", ns_, "--kubeconfig", api_.kubeconfig()}).out;
  EXPECT_SOON_EQ(ask({"queue"}).out.find(reason.substr(reason.find("cpu=1 more in Budget/"))) != std::string::npos,
                 true);
  for (const Arguments& command :
       std::vector<Arguments>{{"queue"}, {"usage"}, {"explain", "job/train"}, {"check", "-f", "-"}})
    EXPECT_EQ(ask(command, Deployment("more", 1)).err, "");
  EXPECT_THAT(api_.Kubectl({"get", "budgetviews", "-n", ns_, "--as=ada"}).out, HasSubstr(R"("cpu":"4")"));
  EXPECT_NE(api_.Kubectl({"get", "budgetviews", "-n", "rivals", "--as=ada"}).code, 0);

  Must(api_.Patch(TeamNamespace(ns_, ""), TeamNamespace(ns_, "none")));
  EXPECT_SOON_EQ(api_.List(Here(Named("fedquota.io/v1alpha1", "BudgetView", ""))).size(), 0U);
  EXPECT_THAT(fedquota.Log(), Not(HasSubstr("forbidden")));
  EXPECT_EQ(release.Uninstall().code, 0);
}

}  // namespace
}  // namespace fedquota::test
