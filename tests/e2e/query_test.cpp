// usage, check, explain, devices and doctor, against a real API server.

#include <filesystem>

#include "base/base64.h"
#include "tests/support/e2e.h"

namespace fedquota::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;

class Ask : public NamespaceTest {
 protected:
  Outcome Run(const Arguments& arguments, const std::string& input = "") const {
    return RunFedquota(arguments + Arguments{"-n", ns_}, input, {{"KUBECONFIG", kubeconfig_}});
  }
  Json Report(const Arguments& arguments, const std::string& input = "") const {
    const Outcome outcome = Run(arguments + Arguments{"-o", "json"}, input);
    if (outcome.out.empty()) throw std::runtime_error(outcome.err);
    return Json::parse(outcome.out);
  }
  // 10 CPU, of which web uses 6: its binding says 1 a replica, but its template says 2.
  void Populate() const {
    Must(Create(Quota({{"cpu", "10"}})));
    Must(Create(web_));
    Must(Create(BindingOf(web_, {{"m1", 2}, {"m2", 1}})));
  }
  // From now on, commands run as a user who may read only these resources, and only in this namespace.
  void Become(const std::string& resources) {
    Must(Create(With(Named("rbac.authorization.k8s.io/v1", "Role", "reader"),
                     "rules: [{apiGroups: ['*'], verbs: [get, list], resources: [" + resources + "]}]")));
    ASSERT_EQ(api_.Kubectl({"create", "rolebinding", "reader", "-n", ns_, "--role=reader",
                            "--serviceaccount=" + ns_ + ":dev"})
                  .code,
              0);
    kubeconfig_ = api_.dir().Write(ns_, api_.KubeconfigText(api_.TokenFor(ns_, "dev")));
    Require("the role", [&] { return Run({"usage"}).code == 0; });
  }

  const Json web_ = Deployment("web", 3, "2");
  std::string kubeconfig_ = api_.kubeconfig();
};

TEST_F(Ask, UsageShowsClustersSlicesAndTheLargestConsumers) {
  Populate();
  Must(Patch(Quota({}), "spec: {staticAssignments: [{clusterName: m1, hard: {cpu: '4'}}]}"));
  Must(Create(Binding("farm", 1)));
  EXPECT_EQ(Report({"usage"})["items"][0]["resources"], Yaml(R"(
    - resource: cpu
      used: "7"
      limit: "10"
      percent: 70
      clusters: [{cluster: m1, used: "5", limit: "4", percent: 125}, {cluster: m2, used: "2"}])"));
  EXPECT_EQ(Report({"usage", "--top", "1"})["items"][0]["consumers"],
            Yaml("[{kind: Deployment, name: web, used: {cpu: '6'}}]"));
  const Outcome table = Run({"usage"});
  EXPECT_THAT(table.out,
              AllOf(HasSubstr("[##############......] 70%"), HasSubstr("125% over"), HasSubstr("Farm/farm")));
  EXPECT_EQ(table.err, "");
  EXPECT_EQ(Yaml(Run({"usage", "-o", "yaml"}).out), Report({"usage"}));
}

TEST_F(Ask, ItFollowsKubectlsHabits) {
  Populate();
  Json config = Json::parse(api_.KubeconfigText());
  Json context = config["contexts"][0];
  context["name"] = "team";
  context["context"]["namespace"] = ns_;
  config["contexts"].push_back(context);
  const TempDir dir;
  std::filesystem::create_symlink(BuildPath("fedquota"), dir / "kubectl-fedquota");
  const Environment environment = {{"KUBECONFIG", dir.Write("config", config.dump())},
                                   {"PATH", dir.path() + ':' + std::getenv("PATH")},
                                   {"TERM", "xterm"}};
  const auto kubectl = [&](const Arguments& arguments) {
    return RunProgram(Arguments{"kubectl", "fedquota", "usage"} + arguments, "", environment);
  };
  EXPECT_EQ(kubectl({}).out, "Namespace default has no quota.\n");
  EXPECT_THAT(kubectl({"--context", "team"}).out, HasSubstr(ns_ + "/budget"));
  EXPECT_THAT(kubectl({"-A"}).out, HasSubstr(ns_ + "/budget"));
  EXPECT_THAT(kubectl({"--context", "absent"}).err, HasSubstr("absent"));
  EXPECT_THAT(RunProgram({"script", "-qec", "kubectl-fedquota usage -A", "/dev/null"}, "", environment).out,
              HasSubstr("reading resourcebindings.work.karmada.io: "));
}

TEST_F(Ask, AServerThatIsDownIsAnError) {
  kubeconfig_ = api_.dir().Write("down", api_.KubeconfigText("", FreePort()));
  for (const char* command : {"usage", "devices", "doctor"}) {
    const Outcome outcome = Run({command});
    EXPECT_EQ(outcome.code, 1);
    EXPECT_THAT(outcome.err, HasSubstr("cannot reach the control plane"));
  }
}

TEST_F(Ask, AReaderOfOneNamespaceGetsTheWholeAnswer) {
  Populate();
  Become("'*'");
  EXPECT_EQ(Report({"usage"})["items"][0]["resources"][0]["used"], "6");
  EXPECT_EQ(Run({"check", "-f", "-"}, Deployment("new", 4).dump()).code, 0);
  EXPECT_THAT(Run({"usage", "-A"}).err, HasSubstr("you may not list federatedresourcequotas"));
  const Outcome doctor = Run({"doctor"});
  EXPECT_THAT(doctor.out, ContainsRegex("skipped +registration"));
}

TEST_F(Ask, WhatMayNotBeReadIsSaid) {
  Populate();
  Become("federatedresourcequotas, resourcebindings");
  const Outcome usage = Run({"usage"});
  EXPECT_EQ(usage.code, 0);
  EXPECT_THAT(usage.err, HasSubstr("you may not list deployments.apps in namespace " + ns_));
  EXPECT_THAT(Report({"usage"})["unread"].dump(), HasSubstr("deployments.apps"));
  EXPECT_EQ(Run({"check", "-f", "-"}, Deployment("new", 5).dump()).code, 4);
  EXPECT_EQ(Run({"check", "-f", "-"}, Deployment("new", 11).dump()).code, 3);
}

TEST_F(Ask, ExplainShowsAPlacedWorkloadUnderAnyOfItsNames) {
  Populate();
  for (const char* name : {"deploy/web", "Deployment/web", "deployments.apps/web", "resourcebinding/web-deployment"}) {
    Json report = Report({"explain", name});
    EXPECT_EQ(report["charge"]["requests.cpu"], "6") << name;
    EXPECT_EQ(report["chargeByCluster"]["m1"]["requests.cpu"], "4");
    EXPECT_EQ(report["waiting"], nullptr);
  }
  EXPECT_THAT(Run({"explain", "deploy", "web"}).out, AllOf(HasSubstr("3 x requests.cpu=2"), HasSubstr("m1=2, m2=1")));
  EXPECT_THAT(Run({"explain", "deploy/absent"}).err, HasSubstr("not found"));
  EXPECT_THAT(Run({"explain", "deploy/web?x"}).err, HasSubstr("not found"));
  EXPECT_THAT(Run({"explain", "secret/web"}).err, HasSubstr("not a kind that has a charge"));
  EXPECT_EQ(Run({"explain", "web"}).code, 2);
}

TEST_F(Ask, ExplainNamesTheQuotaThatBlocks) {
  Populate();
  Must(Create(Deployment("small", 4)));
  EXPECT_EQ(Report({"explain", "deploy/small"})["waiting"]["blockedBy"], Json::array());

  Must(Patch(web_, "spec: {replicas: 8}"));
  Json waiting = Report({"explain", "deploy/web"})["waiting"];
  EXPECT_EQ(waiting["blockedBy"], Json::array({"budget"}));
  EXPECT_EQ(waiting["for"]["requests.cpu"], "10");
  EXPECT_EQ(waiting["replicas"]["fitting"], 5);

  Must(Create(With(Binding("farm", 5), "spec: {clusters: null}")));
  Must(Patch(Binding("farm", 5),
             "status: {conditions: [{type: Scheduled, status: 'False', reason: QuotaExceeded, message: refused, "
             "lastTransitionTime: '2025-01-01T00:00:00Z'}]}",
             "status"));
  EXPECT_THAT(Run({"explain", "resourcebinding/farm"}).out,
              AllOf(HasSubstr("requested: cpu=5, used: cpu=6, limited: cpu=10"), HasSubstr("QuotaExceeded: refused")));
}

TEST_F(Ask, ExplainGoesByTheSchedulerWhenOneCopyFitsButItsPlacementDidNot) {
  const Json web = Deployment("web", 4);
  const Json binding = BindingOf(web, {}, "Duplicated");
  for (const Json& object : {Quota({{"cpu", "6"}}), web, binding}) Must(Create(object));
  const std::string refusal = "exceeded quota: budget, requested: cpu=4, used: cpu=4, limited: cpu=6";
  Must(Patch(binding,
             "status: {conditions: [{type: Scheduled, status: 'False', reason: QuotaExceeded, message: 'denied: " +
                 refusal + "', lastTransitionTime: '2025-01-01T00:00:00Z'}]}",
             "status"));
  Json waiting = Report({"explain", "deploy/web"})["waiting"];
  EXPECT_EQ(waiting["blockedBy"], Json::array({"budget"}));
  EXPECT_EQ(waiting["message"], refusal);
}

TEST_F(Ask, AStoredScriptPricesItsKind) {
  api_.InstallCrd(Crd("example.com", "Widget"));
  const Json script = Customization(
      "example.com/v1", "Widget",
      {{"replicaResource", "function GetReplicas(o) return o.spec.replicas, {resourceRequest = {cpu = '3'}} end"}});
  const Json widget = With(Named("example.com/v1", "Widget", "w"), "spec: {replicas: 2}");
  Must(api_.Create(script));
  for (const Json& object : {Quota({{"cpu", "10"}}), widget, BindingOf(widget, {{"m1", 2}})}) Must(Create(object));
  EXPECT_EQ(Report({"explain", "widget/w"})["charge"]["requests.cpu"], "6");
  Json item = Report({"check", "-f", "-"}, With(widget, "spec: {replicas: 4}").dump())["items"][0];
  EXPECT_EQ(item["operation"], "update");
  EXPECT_EQ(item["replicas"]["fitting"], 3);
  Must(api_.Delete(script));
}

TEST_F(Ask, DevicesAndClaimsOfAMember) {
  const Cluster member(SharedEtcd(), "m1");
  Must(member.Create(Named("v1", "Namespace", ns_)));
  Must(member.Create(DeviceClass("nic", "contexts: {a: {slots: '2'}}")));
  for (const char* name : {"eth0", "eth1"}) Must(member.Create(Slice(name, {{"slots", "16"}})));
  for (const char* name : {"one", "two"}) {
    const Json claim = HintedClaim(name, "a");
    Must(member.Create(Here(claim)));
    Json allocated = Allocated(claim, "eth0", {{"slots", "1"}});
    Must(Allocate(allocated, member));
  }
  const Arguments m1 = {"--member", "m1=" + member.kubeconfig()};
  Json all = Report(Arguments{"devices", "-A"} + m1)["items"];
  ASSERT_EQ(all.size(), 2U);
  EXPECT_EQ(all[0]["capacity"]["slots"], Yaml("{used: '2', total: '2'}"));
  EXPECT_EQ(all[1]["state"], "free");
  EXPECT_THAT(Run(Arguments{"devices"} + m1).out,
              AllOf(ContainsRegex("m1 +nic.example.com/eth0/eth0 +full +a +slots=2/2 +" + ns_ + "/one, "),
                    Not(HasSubstr("eth1"))));

  Must(Create(Quota({{"nic.deviceclass.resource.k8s.io/devices", "2"}})));
  EXPECT_EQ(Report(Arguments{"usage"} + m1)["items"][0]["resources"][0]["used"], "2");
  EXPECT_EQ(Run(Arguments{"check", "-f", "-"} + m1, Claim("three", "nic").dump()).code, 3);
  EXPECT_THAT(Run(Arguments{"explain", "resourceclaim/one"} + m1).out, HasSubstr("eth0/eth0 on member m1: slots=1"));
  EXPECT_THAT(Run(Arguments{"doctor"} + m1).out, HasSubstr("not registered on member m1"));
  EXPECT_THAT(Run({"devices", "--member", "m1"}).err, HasSubstr("must be NAME=KUBECONFIG"));
  EXPECT_THAT(RunFedquota({"doctor", "--kubeconfig", member.kubeconfig()}).out, ContainsRegex("failed +crds"));
}

// With fedquota in front of the API server.
class AskServing : public Ask {
 protected:
  void SetUp() override {
    fedquota_.Start();
    Register(api_, api_, fedquota_.webhook_port());
    Populate();
    ASSERT_SOON_EQ(Used(), "6");
  }
  void TearDown() override { Unregister(api_); }

  void PatchWebhooks(const std::function<void(Json&)>& edit) const {
    Json registration =
        Must(api_.Get(Named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "fedquota")));
    for (Json& webhook : registration["webhooks"]) edit(webhook);
    Must(api_.Replace(registration));
  }

  Replica fedquota_{api_};
};

TEST_F(AskServing, CheckSaysWhatTheWebhookThenDoes) {
  const std::vector<Json> manifests = {Deployment("web", 4, "2"), Deployment("big", 3), Job("small", 2)};
  Json items = Report({"check", "-f", "-"}, Json(manifests).dump())["items"];
  EXPECT_EQ(api_.List(Here(web_)).size(), 1U);
  EXPECT_EQ(items[0]["result"], "fits");
  EXPECT_EQ(Edit(manifests[0]).code, 200);
  EXPECT_EQ(items[1]["result"], "exceeds");
  EXPECT_THAT(Create(manifests[1]).message, HasSubstr(items[1]["message"].get<std::string>()));
  EXPECT_EQ(Create(Deployment("big", items[1]["replicas"]["fitting"].get<int>()), "?dryRun=All").code, 200);
  EXPECT_EQ(items[2]["result"], "fits");
  EXPECT_EQ(Create(manifests[2]).code, 200);
}

TEST_F(AskServing, DoctorFindsASoundInstallationSound) {
  Json report = Report({"doctor", "--user", "root", "--group", "system:masters"});
  std::set<std::string> checks;
  for (const Json& finding : report["findings"]) {
    EXPECT_EQ(finding["result"], "ok") << finding;
    checks.insert(finding["check"].get<std::string>());
  }
  EXPECT_THAT(checks, testing::ElementsAre("certificate", "coverage", "crds", "karmada", "rbac", "reach",
                                           "registration", "status", "works"));
  EXPECT_EQ(Run({"doctor"}).code, 0);
  EXPECT_EQ(api_.List(Here(Quota({}))).size(), 1U);
}

TEST_F(AskServing, DoctorFindsEachFaultWithItsFix) {
  Must(Create(Binding("farm", 1)));
  ASSERT_SOON_EQ(Used(), "7");
  EXPECT_EQ(fedquota_.Stop(), 0);
  api_.client()
      .Patch(PathOf(Here(Quota({}))) + "/status?fieldManager=karmada-controller-manager", kube::kMergePatch,
             Yaml("status: {overallUsed: {cpu: '4'}}"))
      .value();
  PatchWebhooks([](Json& webhook) {
    for (Json& rule : webhook["rules"]) {
      if (rule["apiGroups"][0] == "apps") rule["resources"] = Json::array({"statefulsets"});
    }
  });
  const Outcome outcome = Run({"doctor", "--service-account", "default/nobody"});
  EXPECT_EQ(outcome.code, 3);
  for (const char* finding :
       {"failed +reach +[^\n]*connection refused[^\n]*\n +fix: check that a replica is ready",
        "failed +rbac +[^\n]*nobody may not [^\n]*list/watch/get [^;]*resourcebindings.work.karmada.io",
        "warning +coverage +Farm.example.com is judged only at its binding",
        "warning +coverage +Deployment.apps is priced[^\n]*\n[^\n]*--kind deployments.apps",
        "warning +karmada +karmada-controller-manager wrote[^\n]*\n[^\n]*webhook-config --mutating",
        "failed +status +[^\n]*cpu is 4 in status, but 7 when counted"}) {
    EXPECT_THAT(outcome.out, ContainsRegex(finding));
  }
}

TEST_F(AskServing, DoctorTakesTheAccountFromTheService) {
  Must(Create(Named("v1", "ServiceAccount", "quota")));
  PatchWebhooks([&](Json& webhook) {
    webhook["clientConfig"].erase("url");
    webhook["clientConfig"]["service"] = {{"namespace", ns_}, {"name", "quota"}, {"path", "/validate"}};
  });
  EXPECT_THAT(Run({"doctor"}).out, ContainsRegex("failed +rbac +system:serviceaccount:" + ns_ + ":quota may not"));
}

TEST_F(AskServing, DoctorFindsABadCaAndAnExemptNamespace) {
  const TempDir dir;
  RunProgram({"openssl", "req", "-new", "-newkey", "ed25519", "-nodes", "-subj", "/CN=old", "-keyout", dir / "key",
              "-out", dir / "request"});
  const Outcome expired =
      RunProgram({"openssl", "x509", "-req", "-in", dir / "request", "-key", dir / "key", "-days", "0"});
  ASSERT_EQ(expired.code, 0) << expired.err;
  PatchWebhooks([&](Json& webhook) {
    webhook["clientConfig"]["caBundle"] = ToBase64(expired.out);
    if (webhook["name"] == "workloads.fedquota.io")
      webhook["namespaceSelector"]["matchExpressions"][0]["values"].push_back(ns_);
    if (webhook["name"] == "allocations.fedquota.io") webhook["failurePolicy"] = "Ignore";
  });
  Require("the new CA", [&] { return Create(Quota({{"cpu", "1"}}, "probe"), "?dryRun=All").code == 500; });
  EXPECT_THAT(Run({"doctor"}).out,
              AllOf(ContainsRegex("failed +reach +[^\n]*x509[^\n]*\n +fix: the registration's caBundle"),
                    ContainsRegex("failed +certificate +the registration's CA expired"),
                    ContainsRegex("warning +registration"), HasSubstr(ns_ + " has a quota but is never reviewed")));
}

}  // namespace
}  // namespace fedquota::test
