// Faults of the API server, the network, the disk, the clock and credentials, against a real API server.

#include <sys/resource.h>

#include <filesystem>
#include <future>

#include "kube/timestamps.h"
#include "server/certificates/pki.h"
#include "store/rocks_storage.h"
#include "tests/support/e2e.h"
#include "tests/support/gate.h"
#include "tests/support/relay.h"

namespace fedquota::test {
namespace {

namespace fs = std::filesystem;

// Each test starts with 3 of 10 CPU used, and fedquota reaches the API server through a relay.
class Faults : public NamespaceTest {
 protected:
  void SetUp() override {
    UseKubeconfig(Yaml(api_.KubeconfigText("", network_.port())));
    fedquota_.Start();
    Register(api_, api_, fedquota_.webhook_port());
    Must(Create(Quota({{"cpu", "10"}})));
    Must(Create(Binding("base", 3)));
    ASSERT_SOON_EQ(Used(), "3");
  }
  void TearDown() override { Unregister(api_); }

  void UseKubeconfig(const Json& config) const { dir_.Write("kubeconfig", config.dump()); }
  bool Logged(const std::string& text) const { return fedquota_.Log().find(text) != std::string::npos; }

  // After any fault, exactly the rest fits.
  void ExpectExact() const {
    EXPECT_SOON_EQ(Create(Binding("too-much", 8)).code, 403);
    EXPECT_EQ(Create(Binding("rest", 7)).message, "");
    EXPECT_SOON_EQ(Used(), "10");
  }

  // Lets a ServiceAccount do everything, or everything but watch.
  void Grant(const std::string& account, bool watch) const {
    Json role =
        With(Named("rbac.authorization.k8s.io/v1", "ClusterRole", ns_ + account),
             "rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list, create, update, patch, delete]}]");
    if (watch) role["rules"][0]["verbs"].push_back("watch");
    if (api_.Create(role).code != 200) Must(api_.Replace(role));
    api_.Create(With(Named("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", ns_ + account),
                     "{roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: " + ns_ + account +
                         "}, subjects: [{kind: ServiceAccount, namespace: " + ns_ + ", name: " + account + "}]}"));
  }

  TempDir dir_;
  Relay network_{{api_.port()}};
  Replica fedquota_{api_, {"--kubeconfig", dir_ / "kubeconfig", "--watch-timeout", "4s", "--log-level", "debug"}};
};

// The API server keeps a driver's opaque parameters byte for byte.
TEST_F(Faults, BrokenUnicodeInAClaimStopsNeitherItsReviewNorAWatchNorAList) {
  const std::string key = "count/resourceclaims.resource.k8s.io";
  Must(Create(Quota({{key, "9"}}, "claims")));
  int count = 0;
  for (const char* text : {R"(\ud800)", R"(\udc00\ud83d\ude00)", "\xff\xc3"}) {
    std::string claim = With(Claim("c" + std::to_string(++count), "gpu"),
                             "spec: {devices: {config: [{opaque: {driver: example.com, parameters: {note: '@'}}}]}}")
                            .dump();
    claim.replace(claim.find('@'), 1, text);
    const auto created =
        api_.client().Send({"POST", "/apis/resource.k8s.io/v1/namespaces/" + ns_ + "/resourceclaims", claim});
    ASSERT_TRUE(created) << created.error().message;
    EXPECT_THAT(*created, HasSubstr(text));
  }
  EXPECT_SOON_EQ(Used(key, "claims"), "3");
  fedquota_.Stop();
  fedquota_.Wipe();
  fedquota_.Start();
  EXPECT_EQ(fedquota_.Metric("fedquota_quota_used", R"(quota="claims")"), 3);
  ExpectExact();
}

TEST_F(Faults, ARecountFindsAnObjectThatTheStoreHasLost) {
  fedquota_.Stop();
  ASSERT_TRUE(store::OpenStorage(fedquota_.data_dir()).value()->Write({{"e/w/" + ns_ + "/base", std::nullopt}}));
  fedquota_.flags = fedquota_.flags + Arguments{"--recount-interval", "1s"};
  fedquota_.Start();
  ASSERT_SOON_EQ(Logged("drift: a list of resourcebindings.work.karmada.io repaired 1 objects"), true);
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_drift_total") >= 2, true) << "the total, and then the object";
  ExpectExact();
}

TEST_F(Faults, TheApiServerAndEtcdRestart) {
  SharedEtcd().Kill();
  api_.Kill();
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_cluster_stale"), 1);
  SharedEtcd().Start();
  api_.Start();
  ExpectExact();
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_cluster_stale"), 0);
}

TEST_F(Faults, AWatchThatIsCutResumes) {
  const double lists = fedquota_.Metric("fedquota_watch_lists_total");
  network_.Cut();
  ExpectExact();
  EXPECT_EQ(fedquota_.Metric("fedquota_watch_lists_total"), lists);
}

TEST_F(Faults, AWatchThatGoesSilentIsReplaced) {
  network_.Silence();
  Must(Create(Binding("unseen", 7)));
  EXPECT_EQ(Create(Binding("over", 1)).code, 403) << "a hold covers what the watch does not show";
  EXPECT_SOON_EQ(Used(), "10");
  EXPECT_TRUE(Logged("the watch has gone silent"));
}

TEST_F(Faults, APositionThatHasExpiredIsListedAgain) {
  Must(Create(Binding("gone", 5)));
  ASSERT_SOON_EQ(Used(), "8");
  fedquota_.Stop();
  Must(Delete(Binding("gone", 5)));
  // A restarted API server has no history from before it started.
  api_.Kill();
  api_.Start();
  fedquota_.Start();
  EXPECT_TRUE(Logged("the position in resourcebindings.work.karmada.io has expired"));
  ExpectExact();
}

TEST_F(Faults, UntilTheFirstSyncGrowthGetsARetryableRefusal) {
  fedquota_.Stop();
  network_.SetBackends({});
  fedquota_.Launch();
  ASSERT_SOON_EQ(fedquota_.Readiness(), 503);
  const Answer refused = Create(Binding("new", 1));
  EXPECT_EQ(refused.code, 503);
  EXPECT_THAT(refused.message, HasSubstr("has not finished its first sync"));
  EXPECT_EQ(Edit(Binding("base", 3, "500m")).message, "");
  network_.SetBackends({api_.port()});
  EXPECT_SOON_EQ(Used(), "1500m");
  EXPECT_EQ(fedquota_.Readiness(), 200);
}

TEST_F(Faults, AMissingVerbIsNamedInTheLog) {
  fedquota_.Stop();
  Grant("limited", false);
  UseKubeconfig(Yaml(api_.KubeconfigText(api_.TokenFor(ns_, "limited"))));
  fedquota_.Launch();
  EXPECT_SOON_EQ(Logged(R"(cannot watch resource "resourcebindings" in API group "work.karmada.io")"), true);
  Grant("limited", true);
  ExpectExact();
}

TEST_F(Faults, AScriptForAKindThatMayNotBeListedDoesNotKeepItFromStarting) {
  fedquota_.Stop();
  Grant("narrow", true);
  Must(api_.Patch(Named("rbac.authorization.k8s.io/v1", "ClusterRole", ns_ + "narrow"), Yaml(R"(
    rules:
      - apiGroups: ["", apps, batch, resource.k8s.io, flink.apache.org, work.karmada.io, policy.karmada.io, config.karmada.io, fedquota.io]
        resources: ["*"]
        verbs: ["*"])")));
  UseKubeconfig(Yaml(api_.KubeconfigText(api_.TokenFor(ns_, "narrow"))));
  const Json script =
      Customization("networking.k8s.io/v1", "Ingress", {{"replicaResource", "function GetReplicas(o) return 1 end"}});
  Must(api_.Create(script));
  fedquota_.Start();
  EXPECT_SOON_EQ(Logged(R"(cannot list resource "ingresses")"), true);
  ExpectExact();
  Must(api_.Delete(script));
}

TEST_F(Faults, WhileTheDiskIsFullGrowthIsRefusedAndAfterwardsItRecovers) {
  const auto limit_files_to = [&](rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    ASSERT_EQ(prlimit(fedquota_.process().pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  };
  limit_files_to(0);
  const Answer refused = Create(Binding("new", 1));
  EXPECT_EQ(refused.code, 503);
  EXPECT_THAT(refused.message, HasSubstr("cannot use its store (IO error"));
  EXPECT_EQ(fedquota_.Readiness(), 503);
  EXPECT_EQ(Edit(Binding("base", 2)).message, "");
  limit_files_to(RLIM_INFINITY);
  ASSERT_SOON_EQ(fedquota_.Readiness(), 200);
  EXPECT_SOON_EQ(Used(), "2");
  EXPECT_EQ(Create(Binding("new", 8)).message, "");
  EXPECT_EQ(Create(Binding("over", 1)).code, 403);
}

TEST_F(Faults, ATruncatedStoreIsSetAsideAndRebuilt) {
  fedquota_.Stop(SIGKILL);
  for (const auto& file : fs::directory_iterator(fedquota_.data_dir() + "/ledger"))
    fs::resize_file(file, file.file_size() / 2);
  fedquota_.Start();
  EXPECT_TRUE(Logged("will be rebuilt from the API, because it is corrupt"));
  ExpectExact();
}

TEST_F(Faults, ADeletedStoreCostsOnlyAList) {
  fedquota_.Wipe();
  fedquota_.Stop(SIGKILL);
  fedquota_.Start();
  ExpectExact();
}

TEST_F(Faults, AStoreOfAnotherClusterIsSetAside) {
  fedquota_.Stop();
  const Cluster other(SharedEtcd(), "other");
  Replica moved(other, {"--data-dir", fedquota_.data_dir()});
  moved.Start();
  EXPECT_THAT(moved.Log(), HasSubstr("because it mirrors another cluster"));
  EXPECT_THAT(moved.Metrics(), Not(HasSubstr(Mine())));

  fedquota_.Launch();
  EXPECT_EQ(fedquota_.process().Wait(), 1);
  EXPECT_TRUE(Logged("data directory " + fedquota_.data_dir() + " is locked by another fedquota"));
}

TEST_F(Faults, AWallClockThatJumpsFreesNoRoom) {
  fedquota_.Stop();
  fedquota_.environment = FalseClock(dir_.Write("offset", "+0"));
  fedquota_.flags = fedquota_.flags + Arguments{"--recount-interval", "1s"};
  fedquota_.Start();
  Gate gate(api_);
  auto in_flight = std::async([&] { return Create(Gate::Kept(Binding("rest", 7))).code; });
  gate.AwaitKept(1);
  ASSERT_SOON_EQ(fedquota_.Metric("fedquota_quota_held", Mine()), 7);
  for (const int days : {2, -2}) {
    dir_.Write("offset", (days > 0 ? "+" : "") + std::to_string(days) + "d");
    const std::string date =
        kube::FormatTimestamp(std::chrono::system_clock::now() + std::chrono::days(days)).substr(0, 11);
    ASSERT_SOON_EQ(Logged(date), true) << "the process sees the jump";
    const double recounts = fedquota_.Metric("fedquota_recounts_total");
    ASSERT_SOON_EQ(fedquota_.Metric("fedquota_recounts_total") > recounts + 1, true);
    EXPECT_EQ(Create(Binding("over", 1)).code, 403);
  }
  gate.Open();
  EXPECT_EQ(in_flight.get(), 200);
}

TEST_F(Faults, CertificatesAndTokensRotateUnderLoad) {
  const server::KeyPair authority = server::Issue({"ca", {}, 24h, true}, nullptr).value();
  const auto serve_as = [&](const std::string& name) {
    const server::KeyPair pair = server::Issue({name, {"127.0.0.1"}, 24h}, &authority).value();
    dir_.Write("tls.crt", pair.certificate);
    dir_.Write("tls.key", pair.key);
  };
  const std::string first_token = api_.TokenFor(ns_, "first");
  const std::string second_token = api_.TokenFor(ns_, "second");
  Grant("first", true);
  Grant("second", true);
  Json config = Yaml(api_.KubeconfigText("", network_.port()));
  config["users"][0]["user"] = {{"tokenFile", dir_.Write("token", first_token + '\n')}};
  UseKubeconfig(config);
  serve_as("old");
  fedquota_.Stop();
  fedquota_.flags =
      fedquota_.flags + Arguments{"--tls-cert-file", dir_ / "tls.crt", "--tls-key-file", dir_ / "tls.key"};
  fedquota_.Start();
  const std::string url = "https://127.0.0.1:" + std::to_string(fedquota_.webhook_port());
  api_.Kubectl({"replace", "-f", "-"},
               RunFedquota({"webhook-config", "--url", url, "--ca-file", dir_.Write("ca", authority.certificate)}).out);
  ASSERT_SOON_EQ(Create(Binding("probe", 1), "?dryRun=All").message, "");

  std::jthread load([&](const std::stop_token& stop) {
    for (int i = 0; i < 3000 && !stop.stop_requested(); ++i) {
      EXPECT_EQ(Edit(Binding("base", 1 + i % 3)).message, "");
      std::this_thread::sleep_for(20ms);
    }
  });
  const auto served = [&] { return Socket::ConnectTls(fedquota_.webhook_port()).ServerName(); };
  dir_.Write("tls.crt", "half written");
  ASSERT_SOON_EQ(Logged("cannot load the new certificate, so the old one stays"), true);
  EXPECT_EQ(served(), "old");
  serve_as("new");
  dir_.Write("token", second_token);
  Must(api_.Delete(Named("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", ns_ + "first")));
  EXPECT_SOON_EQ(served(), "new");
  network_.Cut();
  load = {};
  Must(Edit(Binding("base", 3)));
  ExpectExact();
  for (const std::string& secret : {first_token, second_token, std::string("PRIVATE KEY")})
    EXPECT_FALSE(Logged(secret));
}

TEST_F(Faults, RequestsThatAreThrottledAreTriedAgain) {
  fedquota_.Stop();
  fedquota_.Wipe();
  Grant("throttled", true);
  UseKubeconfig(Yaml(api_.KubeconfigText(api_.TokenFor(ns_, "throttled"))));
  // Priority and fairness lets this account have one request at a time, and answers the others with 429.
  Must(api_.Create(With(Named("flowcontrol.apiserver.k8s.io/v1", "PriorityLevelConfiguration", "narrow"),
                        "spec: {type: Limited, limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, "
                        "limitResponse: {type: Reject}}}")));
  const Json schema = With(Named("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", "narrow"), R"(
    spec:
      matchingPrecedence: 50
      priorityLevelConfiguration: {name: narrow}
      rules:
        - subjects: [{kind: Group, group: {name: "system:serviceaccounts:)" + ns_ + R"("}}]
          resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}])");
  Must(api_.Create(schema));
  Require("the flow schema", [&] { return api_.Get(schema).object["status"].contains("conditions"); });
  fedquota_.Start();
  EXPECT_THAT(api_.client().Send({"GET", "/metrics", "", "", "text/plain"}).value(),
              HasSubstr(R"(apiserver_flowcontrol_rejected_requests_total{flow_schema="narrow")"));
  ExpectExact();
}

TEST(Restore, AnEtcdThatGoesBackInTimeIsListedAgain) {
  Etcd etcd;
  Cluster api(etcd, "restored");
  api.InstallKarmadaCrds();
  const auto here = [](const Json& object) { return InNamespace(object, "default"); };
  Must(api.Create(here(Quota({{"cpu", "10"}}))));
  Must(api.Create(here(Binding("b", 3))));
  const TempDir backup;
  const auto copy_while_down = [&](const std::string& from, const std::string& to) {
    api.Kill();
    etcd.Kill();
    fs::remove_all(to);
    fs::copy(from, to, fs::copy_options::recursive);
    etcd.Start();
    api.Start();
  };
  copy_while_down(etcd.data_dir(), backup / "etcd");
  Replica fedquota(api);
  fedquota.Start();
  Must(api.Delete(here(Binding("b", 3))));
  InParallel(200, 8, [&](int i) { return api.Create(here(Named("v1", "ConfigMap", "c" + std::to_string(i)))).code; });
  fedquota.Stop();
  fedquota.Start();  // so that it has seen the server at its furthest
  ASSERT_SOON_EQ(fedquota.Metric("fedquota_quota_used"), 0);
  copy_while_down(backup / "etcd", etcd.data_dir());
  EXPECT_SOON_EQ(fedquota.Metric("fedquota_quota_used"), 3);
  EXPECT_SOON_EQ(fedquota.Log().find("replaced or restored from a backup") != std::string::npos, true);
}

TEST(Compaction, AListThatExpiresBetweenPagesAndAWatchThatGetsA410StartAgain) {
  const Etcd etcd;
  const Cluster api(etcd, "compacting", {"--watch-cache=false", "--etcd-compaction-interval=1s"});
  api.InstallKarmadaCrds();
  const auto here = [](const Json& object) { return InNamespace(object, "default"); };
  const auto used = [&] { return TextAt(api.Get(here(Quota({}))).object, {"status", "overallUsed", "pods"}); };
  Must(api.Create(here(Quota({{"pods", "999"}}))));
  ASSERT_EQ(InParallel(600, 16, [&](int i) { return api.Create(here(Binding("b" + std::to_string(i), 1))).code; }),
            (Codes{{200, 600}}));
  const std::string bindings = PathOf(Binding("", 1), true);
  // Waits until the present revision has been compacted away.
  const auto compact = [&] {
    const std::string version = api.client().Get(bindings + "?limit=1").value()["metadata"]["resourceVersion"];
    Require("a compaction", [&] {
      return !api.client().Get(bindings + "?limit=1&resourceVersionMatch=Exact&resourceVersion=" + version);
    });
  };
  const auto listed = api.client().List(bindings, [&](const Json& /*items*/) { compact(); });
  ASSERT_FALSE(listed);
  EXPECT_EQ(listed.error().code, kube::kGone);

  Replica fedquota(api);
  fedquota.Start();
  ASSERT_SOON_EQ(used(), "600");
  fedquota.Stop();
  Must(api.Delete(here(Binding("b0", 1))));
  compact();
  fedquota.Start();
  EXPECT_THAT(fedquota.Log(), HasSubstr("the position in resourcebindings.work.karmada.io has expired"));
  EXPECT_SOON_EQ(used(), "599");
}

}  // namespace
}  // namespace fedquota::test
