// Who is heard, and which rights a write needs besides the API server's own check.

#include "tests/support/budgets.h"
#include "tests/support/e2e.h"
#include "tests/support/relay.h"
#include "tests/support/socket.h"

namespace fedquota::test {
namespace {

class Callers : public NamespaceTest {
 protected:
  Callers() { api_.InstallBudgetCrds(); }
  void TearDown() override { Unregister(api_); }

  void Serve(const Arguments& flags = {}) {
    fedquota_.flags = flags;
    fedquota_.Start();
    Register(api_, api_, fedquota_.webhook_port());
  }
  void ServeRegistering() {
    Must(api_.Create(Registration()));
    fedquota_.flags = {"--register-url=https://" + Local(service_.port()), "--register-delay=0s", "--tls-ca-file",
                       api_.certificate()};
    fedquota_.Start();
    Require("the registration", [&] { return Probe(api_) == 422; });
  }
  std::string RegisteredPath() const {
    const std::string url = Must(api_.Get(Registration()))["webhooks"][0]["clientConfig"]["url"];
    return url.substr(url.find("/validate"));
  }
  int Post(const std::string& path, const Json& review) const {
    return StatusOf(Socket::ConnectTls(fedquota_.webhook_port()).Post(path, review.dump()));
  }
  // An account that may do this much in all namespaces, or with `here` only in the test's own.
  User UserWith(const std::string& name, const std::string& rules, bool here = false) const {
    const std::string role = ns_ + '-' + name;
    Must(api_.Create(With(Named("rbac.authorization.k8s.io/v1", "ClusterRole", role), "rules: " + rules)));
    const std::string config = api_.KubeconfigText(api_.TokenFor(ns_, name));
    EXPECT_EQ(api_.Kubectl({"create", here ? "rolebinding" : "clusterrolebinding", role, "--clusterrole=" + role,
                            "--serviceaccount=" + ns_ + ':' + name, "-n", ns_})
                  .code,
              0);
    return User(config);
  }

  Replica fedquota_{api_};
  Relay service_{{fedquota_.webhook_port()}};
};

TEST_F(Callers, AReviewWithoutTheKeyIsNotHeardAndChangesNothing) {
  ServeRegistering();
  Must(Create(Quota({{"cpu", "10"}})));
  Json budget = With(Budget("all", "{nominal: {cpu: 0}, namespaceSelector: {}}"),
                     "{apiVersion: fedquota.io/v9, metadata: {uid: u}}");
  const std::string path = RegisteredPath();
  for (const std::string& wrong :
       Arguments{"/validate", "/mutate", "/validate/key/", path.substr(0, path.size() - 1), path + '0'}) {
    for (const Json& review : {UnstoredReview(Binding("forged", 10)), ReviewOf(budget, nullptr)})
      EXPECT_EQ(Post(wrong, review), 401) << wrong;
  }
  EXPECT_EQ(Create(Binding("real", 10)).code, 200);
  EXPECT_EQ(Post(path, UnstoredReview(Binding("heard", 1))), 200);
}

TEST_F(Callers, AKeyThatAFailedCallHasShownIsReplacedWithNoGap) {
  ServeRegistering();
  const std::string shown = RegisteredPath();
  fedquota_.Stop(SIGKILL);
  EXPECT_THAT(Create(Binding("b", 1)).message, HasSubstr(shown));
  fedquota_.Start();
  Codes probes;
  Require("the old key to end", [&] {
    ++probes[Probe(api_)];
    return Post(shown, ReviewOf(Here(Binding("b", 1)), nullptr, "", true)) == 401;
  });
  EXPECT_THAT(probes, testing::ElementsAre(testing::Key(422)));
  EXPECT_THAT(fedquota_.Log() + RunFedquota({"doctor", "--kubeconfig", api_.kubeconfig()}).out,
              Not(HasSubstr("/key/")));
}

TEST_F(Callers, ARegistrationByHandHasASecretThatCanBeReplaced) {
  const TempDir dir;
  const std::string first(32, 'a');
  const std::string second(32, 'b');
  fedquota_.flags = {"--webhook-secret-file", dir.Write("secrets", first)};
  fedquota_.Start();
  Register(api_, api_, fedquota_.webhook_port(), {"--secret-file", dir / "secrets"});
  const std::string old_path = RegisteredPath();
  const Json review = ReviewOf(Here(Binding("b", 1)), nullptr, "", true);
  EXPECT_EQ(Post("/validate", review), 401);

  dir.Write("secrets", second + "\r\n" + first + "\r\n");
  Register(api_, api_, fedquota_.webhook_port(), {"--secret-file", dir / "secrets"});
  EXPECT_NE(RegisteredPath(), old_path);
  EXPECT_EQ(Post(old_path, review), 200);
  dir.Write("secrets", second);
  EXPECT_SOON_EQ(Post(old_path, review), 401);
  EXPECT_EQ(Probe(api_), 422);
}

// The address is of a range for documentation, so nothing could listen on it.
TEST_F(Callers, OffLoopbackItDoesNotStartWithoutASecretOrAClientCa) {
  fedquota_.flags = {"--webhook-addr", "192.0.2.1:8443"};
  fedquota_.Launch();
  EXPECT_EQ(fedquota_.process().Wait(), 1);
  EXPECT_THAT(fedquota_.Log(), HasSubstr("add --webhook-secret-file or --client-ca-file"));
}

TEST_F(Callers, MetricsNeedHttpsAndATokenThatMayGetThemAndTheProbesNeither) {
  Serve({"--metrics-require-token"});
  const auto get = [&](const Socket& socket, const std::string& token) {
    socket.Send("GET /metrics HTTP/1.1\r\nHost: test\r\n" +
                (token.empty() ? "" : "Authorization: Bearer " + token + "\r\n") + "\r\n");
    return socket.ReceiveMessage();
  };
  const int port = fedquota_.metrics_port();
  UserWith("scraper", "[{nonResourceURLs: [/metrics], verbs: [get]}]");
  const std::string scraper = api_.TokenFor(ns_, "scraper");
  EXPECT_SOON_EQ(MetricIn(BodyOf(get(Socket::ConnectTls(port), scraper)), "fedquota_leader"), 1);
  EXPECT_EQ(StatusOf(get(Socket::ConnectTls(port), "")), 401);
  EXPECT_EQ(StatusOf(get(Socket::ConnectTls(port), "made-up")), 401);
  EXPECT_EQ(StatusOf(get(Socket::ConnectTls(port), api_.TokenFor(ns_, "tenant"))), 403);
  EXPECT_EQ(StatusOf(get(Socket::Connect(port), scraper)), 401);
  EXPECT_EQ(fedquota_.Readiness(), 200);
}

TEST_F(Callers, NoHoldOutlivesItsWindowBecauseItsVersionIsNotServed) {
  Serve({"--write-window", "2s"});
  Must(Create(Quota({{"cpu", "10"}})));
  const Json budget = With(Budget("all", "{nominal: {cpu: 0}, namespaceSelector: {}}"),
                           "{apiVersion: fedquota.io/v9, metadata: {uid: u}}");
  ASSERT_EQ(fedquota_.Review(ReviewOf(budget, nullptr))["allowed"], true);
  EXPECT_EQ(Create(Binding("b", 1)).code, 403);
  EXPECT_SOON_EQ(Create(Binding("b", 1)).code, 200);
  ASSERT_EQ(fedquota_.Review(UnstoredReview(With(Deployment("web", 9), "apiVersion: apps/v9")))["allowed"], true);
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_holds"), 0);
}

TEST_F(Callers, MovingANamespaceIntoOrOutOfABudgetNeedsTheVerbAssign) {
  Serve();
  for (const char* name : {"rich", "poor"}) Must(api_.Create(Budget(name, "nominal: {cpu: 1}", name)));
  const std::string writes = "{apiGroups: [''], resources: [namespaces, namespaces/status], verbs: [create, patch]}";
  const User owner = UserWith(
      "owner",
      '[' + writes + ", {apiGroups: [fedquota.io], resources: [budgets], resourceNames: [poor], verbs: [assign]}]");
  const std::string name = ns_ + "-new";
  EXPECT_SOON_EQ(owner.Create(TeamNamespace(name, "rich")).message.find("Budget rich, which needs the verb assign") !=
                     std::string::npos,
                 true);
  Must(owner.Create(TeamNamespace(name, "poor")));
  const Json moved = TeamNamespace(name, "rich");
  for (const char* subresource : {"", "status"}) EXPECT_EQ(owner.Patch(moved, moved, subresource).code, 403);
  Must(api_.Patch(moved, moved));
  EXPECT_EQ(owner.Patch(moved, Yaml("metadata: {labels: {team: null}}")).code, 403);
  EXPECT_EQ(owner.Patch(moved, Yaml("metadata: {labels: {colour: blue}}")).code, 200);
}

TEST_F(Callers, OnlyOneWhoMayWriteAllBindingsStartsOrProlongsAnEviction) {
  Serve();
  const std::string rules = "[{apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [get, patch]}]";
  const User karmada = UserWith("karmada", rules);
  const User tenant = UserWith("tenant", rules, true);
  const Json binding = Here(Binding("b", 4));
  Must(api_.Create(binding));
  const auto moved = [](const std::string& task) {
    return Yaml(
        "spec: {clusters: [{name: m2, replicas: 4}], gracefulEvictionTasks: [{fromCluster: m1, replicas: 4, producer: "
        "p, reason: r, " +
        task + "}]}");
  };
  const Json prolonged = moved("creationTimestamp: '2099-01-01T00:00:00Z'");
  ASSERT_SOON_EQ(tenant.Patch(binding, prolonged).code, 200) << "there is no limit yet";
  Must(api_.Patch(binding, {{"spec", With(binding["spec"], "{}")}}));
  Must(api_.Patch(binding, Yaml("spec: {gracefulEvictionTasks: null}")));

  Must(Create(Quota({{"cpu", "4"}})));
  ASSERT_SOON_EQ(Used(), "4");
  EXPECT_THAT(tenant.Patch(binding, prolonged).message, HasSubstr("writing gracefulEvictionTasks needs the right"));
  EXPECT_EQ(karmada.Patch(binding, moved("creationTimestamp: '2026-01-01T00:00:00Z'")).code, 200);
  EXPECT_EQ(tenant.Patch(binding, prolonged).code, 403);
  EXPECT_EQ(tenant.Patch(binding, moved("creationTimestamp: '2026-01-01T00:00:00Z', suppressDeletion: false")).code,
            200);
}

}  // namespace
}  // namespace fedquota::test
