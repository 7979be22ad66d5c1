// An upgrade from a running release. FEDQUOTA_RELEASED_BIN names that program, and FEDQUOTA_RELEASED_CHART its chart.

#include "tests/support/members.h"
#include "tests/support/relay.h"
#include "tests/support/release.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

const char* ReleasedProgram() { return std::getenv("FEDQUOTA_RELEASED_BIN"); }

class Upgrade : public NamespaceTest {
 protected:
  Upgrade() {
    released_.program = ReleasedProgram();
    for (Replica* replica : {&released_, &current_}) {
      replica->flags = replica->Electing(ns_) + Arguments{"--lease-duration", "2s", "--shutdown-delay", "0s"};
    }
    api_.Create(Named("v1", "Namespace", "karmada-es-m1"));
    const Json web = Deployment("web", 1);
    for (const Json& object : {Here(Quota({{"cpu", "20"}})), Here(web), Here(BindingOf(web, {{"m1", 1}})),
                               WorkOf(Deployment("web", 2), "m1", ns_)})
      Must(api_.Create(object));
  }

  void TearDown() override { Unregister(api_); }

  bool Admits(const Replica& replica, const std::string& name, int cpu) const {
    return replica.Review(UnstoredReview(Binding(name, cpu)))["allowed"] == true;
  }

  Replica released_{api_};
  Replica current_{api_};
};

TEST_F(Upgrade, TheLeasePassesWithHoldsInFlight) {
  released_.Start();
  ASSERT_SOON_EQ(released_.Metric("fedquota_leader"), 1);
  current_.Start();
  ASSERT_TRUE(Admits(current_, "in-flight", 4)) << "the follower forwards it";
  ASSERT_EQ(released_.Review(UnstoredReview(WorkOf(Deployment("web", 2), "m2", ns_)))["allowed"], true);
  released_.Stop(SIGKILL);
  ASSERT_SOON_EQ(current_.Metric("fedquota_leader"), 1);
  EXPECT_EQ(current_.Metric("fedquota_quota_held", Mine()), 6);
  EXPECT_EQ(current_.Review(UnstoredReview(Binding("too-much", 13)))["status"]["code"], 403);
  EXPECT_TRUE(Admits(current_, "rest", 12));
}

TEST_F(Upgrade, TheStoreOpensWithItsHolds) {
  released_.flags = {};
  current_.flags = {"--data-dir", released_.data_dir()};
  released_.Start();
  ASSERT_TRUE(Admits(released_, "in-flight", 4));
  released_.Stop();
  current_.Start();
  EXPECT_EQ(current_.Metric("fedquota_quota_used", Mine()), 2);
  EXPECT_EQ(current_.Metric("fedquota_quota_held", Mine()), 4);
  EXPECT_EQ(current_.Metric("fedquota_watch_lists_total", "resourceslices."), 0);
}

// A promise is older than the write window when it is looked for, so no hold of a write in flight can stand in for it.
class PromiseOfTheRelease : public Upgrade {
 protected:
  void Promise() {
    for (Replica* replica : {&released_, &current_})
      replica->flags = replica->flags + Arguments{"--write-window", "2s"};
    released_.Start();
    Register(api_, api_, released_.webhook_port());
    ASSERT_SOON_EQ(Create(promised_).code, 200);
    Unregister(api_);
    std::this_thread::sleep_for(4s);
    ASSERT_EQ(released_.Metric("fedquota_quota_held", Mine()), 5);
  }

  void ExpectItKeptUntilTheBindingComes() {
    std::this_thread::sleep_for(4s);
    EXPECT_EQ(current_.Metric("fedquota_quota_held", Mine()), 5);
    EXPECT_EQ(current_.Review(UnstoredReview(Binding("too-much", 14)))["status"]["code"], 403);
    Must(Create(BindingOf(promised_, {{"m1", 5}})));
    EXPECT_SOON_EQ(current_.Metric("fedquota_quota_used", Mine()), 7);
    EXPECT_SOON_EQ(current_.Metric("fedquota_quota_held", Mine()), 0);
    EXPECT_TRUE(Admits(current_, "rest", 13));
  }

  const Json promised_ = Deployment("promised", 5);
};

TEST_F(PromiseOfTheRelease, PassesWithTheLease) {
  ASSERT_NO_FATAL_FAILURE(Promise());
  current_.Start();
  released_.Stop(SIGKILL);
  ASSERT_SOON_EQ(current_.Metric("fedquota_leader"), 1);
  ExpectItKeptUntilTheBindingComes();
}

TEST_F(PromiseOfTheRelease, OpensWithTheStore) {
  released_.flags = {};
  current_.flags = {"--data-dir", released_.data_dir()};
  ASSERT_NO_FATAL_FAILURE(Promise());
  released_.Stop(SIGKILL);
  current_.Start();
  ExpectItKeptUntilTheBindingComes();
}

TEST_F(Upgrade, TheChartRollsWithNoFailedWriteAndNoGapAndWhatRunsCanStillBeEdited) {
  ServeClusterApi();
  api_.Create(With(CrdAt("policy.karmada.io", "v1alpha1", "ClusterPropagationPolicy"), "spec: {scope: Cluster}"));
  api_.StartControllers("serviceaccount-token,clusterrole-aggregation");
  const Cluster host(SharedEtcd(), "host");
  Must(host.Create(Named("v1", "Namespace", "karmada-system")));
  Json admin = InNamespace(Named("v1", "Secret", "karmada-admin-config"), "karmada-system");
  admin["stringData"]["karmada.config"] = api_.KubeconfigText();
  Must(host.Create(admin));
  Relay service({});
  const Release release(host, "fedquota-system");
  const std::string values =
      "{layout: host, discoverMembers: true, webhook: {url: 'https://" + Local(service.port()) + "'}}";
  const Json deployment = release.Own("apps/v1", "Deployment");
  std::list<Instance> pods;
  const auto route = [&](const Instance* absent) {
    std::vector<int> ports;
    for (const Instance& pod : pods) {
      if (&pod != absent) ports.push_back(pod.Ready());
    }
    service.SetBackends(ports);
  };
  // This workload states no request, so it has to be there before a release that refuses such work.
  Json bare = Deployment("bare", 3, Yaml("containers: [{name: app, image: app}]"));
  Must(Create(bare));
  Must(Create(BindingOf(bare, {{"m1", 3}}, "Divided", "0")));
  WithHook(
      release, "-setup", [&] { return release.Upgrade(values, std::getenv("FEDQUOTA_RELEASED_CHART")); }, [] {},
      ReleasedProgram());
  for (int i = 0; i < 2; ++i) pods.emplace_back(release, deployment, ReleasedProgram()).lacks_rights = true;
  route(nullptr);
  ASSERT_SOON_EQ(Probe(api_), 422);
  EXPECT_THAT(RunFedquota({"compare", "-n", ns_, "--kubeconfig", api_.kubeconfig()}).out,
              testing::ContainsRegex("Deployment/bare[^\n]*does not specify cpu"));

  std::array<Codes, 2> codes;
  std::jthread writer([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(50ms)) {
      ++codes[0][Create(Binding("fits", 18), "?dryRun=All").code];
      ++codes[1][Create(Binding("too-much", 19), "?dryRun=All").code];
    }
  });
  WithHook(release, "-setup", [&] { return release.Upgrade(values); });
  const auto stop_old = [&](int left) {
    route(&pods.front());
    EXPECT_EQ(pods.front().process().Stop(SIGTERM), 0);
    pods.pop_front();
    Must(host.Patch(deployment, {{"status", {{"replicas", 2 + left}, {"updatedReplicas", 2}}}}, "status"));
  };
  Must(host.Patch(deployment, Yaml("status: {replicas: 4, updatedReplicas: 2}"), "status"));
  for (int i = 0; i < 2; ++i) pods.emplace_back(release).Ready();
  // The old leader goes first, and the other old pod takes calls for longer than a new key would need.
  if (!pods.front().Reports("fedquota_leader 1")) pods.splice(pods.begin(), pods, std::next(pods.begin()));
  stop_old(1);
  std::this_thread::sleep_for(15s);
  stop_old(0);
  ASSERT_SOON_EQ(
      StatusOf(
          Socket::ConnectTls(pods.front().port()).Post("/validate", ReviewOf(Here(bare), nullptr, "", true).dump())),
      401);
  writer = {};
  EXPECT_THAT(codes[0], testing::ElementsAre(testing::Key(200)));
  EXPECT_THAT(codes[1], testing::ElementsAre(testing::Key(403)));

  bare["spec"]["template"]["spec"]["containers"][0]["image"] = "next";
  EXPECT_EQ(Edit(bare).message, "");
  EXPECT_EQ(Patch(bare, "spec: {replicas: 4}").code, 422);
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_RELEASED_BIN");
const testing::Environment* const kNeedsChart = SkipWithout("FEDQUOTA_RELEASED_CHART");

}  // namespace
}  // namespace fedquota::test
