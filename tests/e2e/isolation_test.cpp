// No single answer of the API, and no namespace, reaches the others. A TLS proxy makes the faults.

#include <future>

#include "tests/support/e2e.h"
#include "tests/support/fault_proxy.h"
#include "tests/support/replica_set.h"

namespace fedquota::test {
namespace {

class OneProcess : public NamespaceTest {
 protected:
  void SetUp() override {
    fedquota_.Start();
    Register(api_, api_, fedquota_.webhook_port());
    Must(Create(Quota({{"cpu", "10"}})));
  }
  void TearDown() override { Unregister(api_); }

  FaultProxy proxy_{api_};
  Replica fedquota_{api_, proxy_.Flags() + Arguments{"--write-window", "2s"}};
};

TEST_F(OneProcess, A404ForWhatIsServedForgetsNothingAndAdmitsNothing) {
  Must(Create(Binding("full", 10)));
  ASSERT_SOON_EQ(Used(), "10");
  // The last also hides the API group from discovery's second request.
  for (const char* path : {"/resourcebindings\\?", "/federatedresourcequotas\\?", "/apis/work.karmada.io/"}) {
    const int struck = proxy_.struck();
    proxy_.Fail(std::string("^GET \\S*") + path, 404);
    proxy_.Cut();
    ASSERT_SOON_EQ(proxy_.struck() >= struck + 2, true);
    EXPECT_EQ(Create(Binding("over", 10), "?dryRun=All").code, 403) << path;
    proxy_.Heal();
    ASSERT_SOON_EQ(fedquota_.Metric("fedquota_cluster_stale"), 0);
  }
  Must(Edit(Binding("full", 4)));
  EXPECT_SOON_EQ(Used(), "4");
}

TEST_F(OneProcess, AWatchThatIsSilentAfterARestartHasNotCaughtUp) {
  fedquota_.Stop();
  Unregister(api_);
  Must(Create(Binding("meanwhile", 10)));
  proxy_.Mute("/resourcebindings\\?.*watch=true");
  fedquota_.flags = fedquota_.flags + Arguments{"--watch-timeout", "4s"};
  fedquota_.Launch();
  ASSERT_SOON_EQ(proxy_.struck() >= 2, true);
  EXPECT_EQ(fedquota_.Review(UnstoredReview(Binding("over", 10)))["status"]["code"], 503);
  proxy_.Heal();
  EXPECT_SOON_EQ(fedquota_.Review(UnstoredReview(Binding("over", 10)))["status"]["code"], 403);
}

TEST_F(OneProcess, ReadsThatFailInOneNamespaceKeepNoRoomHeldInAnother) {
  const std::string before = Neighbour("a", 10);
  const std::string after = Neighbour("b", 10);
  proxy_.Fail("^GET \\S*/namespaces/" + before + "/resourcebindings/", 500);
  for (const std::string& ns : {before, after}) {
    ASSERT_EQ(fedquota_.Review(UnstoredReview(InNamespace(Binding("lost", 8), ns)))["allowed"], true);
  }
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_quota_held", '"' + after + '"'), 0);
  EXPECT_EQ(fedquota_.Metric("fedquota_quota_held", '"' + before + '"'), 8) << "time alone frees nothing";
}

TEST_F(OneProcess, AnObjectThatNamesTooManyResourcesIsRefusedByTheLimit) {
  Strings names;
  for (int i = 0; i < 8000; ++i) names["example.com/r" + std::to_string(i)] = "1";
  const Json wide = Deployment("wide", 1, Json{{"containers", Json::array({Container("app", names, names)})}});
  const Json answer = fedquota_.Review(UnstoredReview(wide));
  EXPECT_EQ(TextAt(answer, {"status", "code"}), "422");
  EXPECT_THAT(TextAt(answer, {"status", "message"}), HasSubstr("different resource names; the limit is 32"));
}

TEST_F(OneProcess, ScriptsThatRunToTheirLimitHoldUpNoNeighbour) {
  const Json script = Customization("example.com/v1", "Spinner",
                                    {{"replicaResource", "function GetReplicas(o) while true do end end"}});
  Must(api_.Create(script));
  const Json slow = UnstoredReview(With(Named("example.com/v1", "Spinner", "s"), "spec: {}"));
  ASSERT_SOON_EQ(fedquota_.Review(slow).dump().find("GetReplicas") != std::string::npos, true);
  const Json quick = UnstoredReview(InNamespace(Binding("b", 1), Neighbour("quiet", 10)));

  constexpr int kSlow = 32;
  std::atomic<int> answered = 0;
  auto load = std::async([&] {
    return InParallel(kSlow, kSlow, [&](int /*i*/) {
      const bool unanswered = fedquota_.Review(slow).empty();
      ++answered;
      return static_cast<int>(unanswered);
    });
  });
  ASSERT_SOON_EQ(answered > 0, true);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(fedquota_.Review(quick)["allowed"], true);
  EXPECT_LT(answered, kSlow / 2) << "the neighbour's reviews waited behind the scripts";
  EXPECT_EQ(load.get(), (Codes{{0, kSlow}}));
  Must(api_.Delete(script));
}

TEST_F(OneProcess, EveryNamespaceGetsItsEventHoweverManyAreDeniedAtOnce) {
  constexpr int kNamespaces = 201;
  const auto name = [&](int i) { return ns_ + '-' + std::to_string(i); };
  InParallel(kNamespaces, 8, [&](int i) { return static_cast<int>(Neighbour(std::to_string(i), 1).size()); });
  const auto deny = [&](int i) { return api_.Create(InNamespace(Binding("b", 2), name(i))).code; };
  const auto with_events = [&] {
    EXPECT_EQ(InParallel(kNamespaces, 8, deny), (Codes{{403, kNamespaces}}));
    const std::vector<Json> events = api_.List(Named("v1", "Event", ""));
    return std::count_if(events.begin(), events.end(), [&](const Json& event) {
      return TextAt(event, {"metadata", "namespace"}).starts_with(ns_ + '-') && event["reason"] == "QuotaExceeded";
    });
  };
  EXPECT_SOON_EQ(with_events(), kNamespaces);
}

class ThreeReplicas : public NamespaceTest {
 protected:
  void Start(const Arguments& flags = {}) {
    replicas_.emplace(api_, 3, ns_, proxy_.Flags() + Arguments{"--lease-duration", "3s"} + flags);
    Must(Create(Quota({{"cpu", "10"}})));
  }
  void TearDown() override { Unregister(api_); }

  FaultProxy proxy_{api_};
  std::optional<ReplicaSet> replicas_;
};

TEST_F(ThreeReplicas, ATakeoverThatWaitsForOneNamespacesListsKeepsTheLeaseAndServesTheRest) {
  Start();
  const std::string crowded = Neighbour("crowded", 10000);
  Replica& leader = replicas_->Leader();
  const auto hold = [&](int i) {
    return static_cast<int>(
        leader.Review(UnstoredReview(InNamespace(Binding("b" + std::to_string(i), 1), crowded)))["allowed"] == true);
  };
  ASSERT_EQ(InParallel(600, 4, hold), (Codes{{1, 600}}));
  proxy_.Stall("^GET \\S*/namespaces/" + crowded + '/');
  replicas_->Stop(leader, SIGKILL);

  EXPECT_SOON_EQ(Create(Binding("b", 1)).code, 200);
  ASSERT_SOON_EQ(proxy_.struck() > 0, true);
  const Json lease = Here(Named("coordination.k8s.io/v1", "Lease", "fedquota"));
  const Json taken = api_.Get(lease).object["spec"];
  std::this_thread::sleep_for(4s);  // longer than the Lease lasts
  EXPECT_EQ(api_.Get(lease).object["spec"]["acquireTime"], taken["acquireTime"]);
  EXPECT_EQ(Create(Binding("c", 1)).message, "");
  proxy_.Heal();
  EXPECT_SOON_EQ(api_.Create(InNamespace(Binding("new", 1), crowded)).code, 200);
  EXPECT_GE(replicas_->Leader().Metric("fedquota_quota_held", '"' + crowded + '"'), 600);
}

TEST_F(ThreeReplicas, AHandoverThatCannotBeDecodedIsWaitedOutAndExplained) {
  Start({"--write-window", "6s"});
  for (Replica& replica : replicas_->all()) replicas_->Stop(replica, SIGKILL);
  Must(Patch(Named("v1", "ConfigMap", "fedquota-holds"), "binaryData: {handover: AAAA}"));
  Replica& successor = replicas_->all().front();
  successor.Launch();
  ASSERT_SOON_EQ(successor.Metric("fedquota_handover_unreadable"), 1);
  const Json review = UnstoredReview(Binding("b", 1));
  EXPECT_THAT(successor.Review(review, "?timeout=100ms").dump(),
              HasSubstr("cannot read what its last leader admitted"));
  EXPECT_THAT(RunFedquota({"doctor", "--kubeconfig", api_.kubeconfig()}).out, HasSubstr(ns_ + "/fedquota-holds"));
  EXPECT_SOON_EQ(successor.Review(review, "?timeout=1s")["allowed"], true);
  EXPECT_THAT(successor.Log(), HasSubstr("the handover cannot be read, because it is damaged"));
  EXPECT_EQ(successor.Metric("fedquota_handover_unreadable"), 0);
}

TEST_F(ThreeReplicas, ASuccessorThatCannotWatchTheQuotasAdmitsNoGrowthByTheirOldLimits) {
  Start();
  for (Replica& replica : replicas_->all()) ASSERT_SOON_EQ(replica.Metric("fedquota_quota_limit", Mine()), 10);
  Unregister(api_);
  proxy_.Fail("^GET \\S*/federatedresourcequotas\\?", 403);
  proxy_.Cut();
  ASSERT_SOON_EQ(proxy_.struck() >= 3, true);
  // No leader hears of this edit.
  Must(Edit(Quota({{"cpu", "1"}})));
  replicas_->Stop(replicas_->Leader(), SIGTERM);
  const Json review = UnstoredReview(Binding("b", 5));
  EXPECT_EQ(replicas_->Leader().Review(review, "?timeout=500ms")["status"]["code"], 503);
  proxy_.Heal();
  EXPECT_SOON_EQ(replicas_->Leader().Review(review)["status"]["code"], 403);
}

TEST_F(ThreeReplicas, AWriteThatCannotBeRecordedHoldsNothingAndItsRetriesBackOff) {
  Start();
  Replica& leader = replicas_->Leader();
  ASSERT_SOON_EQ(leader.Metric("fedquota_holds"), 0);
  proxy_.Fail("^PUT \\S*/configmaps/", 502);
  EXPECT_EQ(leader.Review(UnstoredReview(Binding("refused", 8)), "?timeout=4s")["status"]["code"], 503);
  EXPECT_EQ(leader.Metric("fedquota_quota_held", Mine()), 0);
  EXPECT_THAT(proxy_.struck(), testing::AllOf(testing::Gt(0), testing::Lt(15)));
  proxy_.Heal();
  EXPECT_EQ(Create(Binding("other", 8)).message, "");
}

TEST_F(ThreeReplicas, APromiseSurvivesAChangeOfLeaderBesideHundredsOfOthers) {
  Start();
  // The name "crowd" sorts before this test's namespace.
  Must(api_.Create(Named("v1", "Namespace", "crowd")));
  Must(api_.Create(InNamespace(Quota({{"cpu", "10000"}}), "crowd")));
  const auto promise = [&](int i) {
    return api_.Create(InNamespace(Deployment("d" + std::to_string(i), 1), "crowd")).code;
  };
  ASSERT_EQ(InParallel(700, 16, promise), (Codes{{200, 700}}));
  Must(Create(Deployment("first", 8)));
  Replica& leader = replicas_->Leader();
  ASSERT_SOON_EQ(leader.Metric("fedquota_watch_events_total", "deployments.apps"), 701);
  replicas_->Stop(leader, SIGTERM);
  EXPECT_EQ(Create(Deployment("second", 8)).code, 403);
  EXPECT_EQ(replicas_->Leader().Metric("fedquota_quota_held", R"("crowd")"), 700);
}

}  // namespace
}  // namespace fedquota::test
