// Replicas of which one is cut off in one way, through a real API server.

#include "tests/support/budgets.h"
#include "tests/support/e2e.h"
#include "tests/support/fault_proxy.h"

namespace fedquota::test {
namespace {

// The first replica leads, and reaches the API server through a proxy.
class OneSided : public NamespaceTest {
 protected:
  void SetUp() override {
    api_.InstallBudgetCrds();
    Must(Create(Quota({{"cpu", "10"}})));
    struck_.flags = struck_.Electing(ns_) + proxy_.Flags() + Arguments{"--lease-duration", "2s"};
    healthy_.flags = healthy_.Electing(ns_) + Arguments{"--lease-duration", "2s"};
    struck_.Start();
    healthy_.Start();
    ASSERT_EQ(struck_.Metric("fedquota_leader"), 1);
  }

  int Grow(const Replica& replica, const std::string& name, int cpu) const {
    const Json response = replica.Review(UnstoredReview(Binding(name, cpu)), "?timeout=2s");
    return At(response, {"allowed"}) == true ? 200 : std::stoi('0' + TextAt(response, {"status", "code"}));
  }

  FaultProxy proxy_{api_};
  Replica struck_{api_};
  Replica healthy_{api_};
};

TEST_F(OneSided, AFormerLeaderWhoseWritesFailForwards) {
  proxy_.Fail("^(PUT|POST|PATCH) ", 500);
  ASSERT_SOON_EQ(healthy_.Metric("fedquota_leader"), 1);
  EXPECT_SOON_EQ(Grow(struck_, "fits", 6), 200);
  EXPECT_EQ(Grow(struck_, "does-not", 6), 403);
  EXPECT_EQ(struck_.Readiness(), 200);
}

TEST_F(OneSided, ALeaderThatCannotStoreTheHandoverLeavesTheLeaseToAnother) {
  proxy_.Fail("^(PUT|POST) .*/configmaps", 500);
  EXPECT_SOON_EQ(Grow(struck_, "fits", 6), 200);
  EXPECT_EQ(healthy_.Metric("fedquota_leader"), 1);
}

TEST_F(OneSided, AReplicaThatNeitherLeadsNorForwardsIsNotReadyAndEndsItsConnections) {
  proxy_.Fail("/leases", 500);
  ASSERT_SOON_EQ(struck_.Readiness(), 503);
  const auto closes = [&] {
    const std::string review = UnstoredReview(Binding("b", 0)).dump();
    return Socket::ConnectTls(struck_.webhook_port()).Post("/validate", review).find("Connection: close") !=
           std::string::npos;
  };
  EXPECT_SOON_EQ(closes(), true);
  EXPECT_EQ(healthy_.Readiness(), 200);
  proxy_.Heal();
  EXPECT_SOON_EQ(struck_.Readiness(), 200);
  EXPECT_SOON_EQ(closes(), false);
}

TEST_F(OneSided, ALeaderWhoseWatchOfBindingsFailsHandsOverAndRoomIsFreedAgain) {
  Must(Create(Binding("full", 10)));
  ASSERT_SOON_EQ(Used(), "10");
  proxy_.Fail("/resourcebindings", 500);
  proxy_.Cut();
  ASSERT_SOON_EQ(proxy_.struck() > 0, true);
  Must(Delete(Binding("full", 10)));
  EXPECT_SOON_EQ(Grow(struck_, "next", 10), 200);
  EXPECT_EQ(healthy_.Metric("fedquota_leader"), 1);
  EXPECT_EQ(struck_.Readiness(), 503);
  proxy_.Heal();
  EXPECT_SOON_EQ(struck_.Readiness(), 200);
}

TEST_F(OneSided, AReplicaThatMayNotReadBudgetsOrWorksIsNotReadyAndForgetsNothing) {
  Must(api_.Create(Budget(ns_, "nominal: {cpu: 4}", ns_)));
  Must(api_.Patch(TeamNamespace(ns_, ""), TeamNamespace(ns_, ns_)));
  Must(Create(Binding("full", 4)));
  const std::string budget = "budget=\"" + ns_ + '"';
  ASSERT_SOON_EQ(struck_.Metric("fedquota_budget_used", budget), 4);
  EXPECT_EQ(healthy_.Stop(), 0);
  struck_.flags = struck_.flags + Arguments{"--write-window", "2s"};
  for (const char* resource : {"/budgets\\?", "/works\\?"}) {
    EXPECT_EQ(struck_.Stop(), 0);
    proxy_.Heal();
    proxy_.Fail(resource, 403);
    const int before = proxy_.struck();
    struck_.Launch();
    // With its backoff, this takes longer than the write window.
    ASSERT_SOON_EQ(proxy_.struck() >= before + 7, true);
    EXPECT_EQ(struck_.Readiness(), 503);
    EXPECT_EQ(struck_.Metric("fedquota_leader"), 0);
    EXPECT_EQ(struck_.Metric("fedquota_budget_used", budget), 4);
    EXPECT_EQ(Grow(struck_, "more", 1), 503);
  }
  proxy_.Heal();
  EXPECT_SOON_EQ(Grow(struck_, "more", 1), 403);
}

TEST_F(OneSided, AnOperatorsKindWhoseConversionFailsStopsNoOtherWrite) {
  Json crd = Crd("ray.io", "RayCluster");
  api_.InstallCrd(crd);
  const Json stored = Named("ray.io/" + TextAt(crd["spec"]["versions"][0], {"name"}), "RayCluster", "stored");
  Must(Create(stored));
  // The preferred version now needs a webhook, at a port where nothing listens.
  Json preferred = crd["spec"]["versions"][0];
  preferred.update({{"name", "v9"}, {"storage", false}});
  crd["spec"]["versions"].push_back(preferred);
  crd["spec"]["conversion"] = Yaml("{strategy: Webhook, webhook: {conversionReviewVersions: [v1]}}");
  crd["spec"]["conversion"]["webhook"]["clientConfig"]["url"] = "https://" + Local(FreePort());
  Must(api_.Patch(crd, crd));
  ASSERT_SOON_EQ(api_.Get(Here(Named("ray.io/v9", "RayCluster", "stored"))).code, 500);

  EXPECT_EQ(healthy_.Stop(), 0);
  EXPECT_EQ(struck_.Stop(), 0);
  healthy_.Wipe();
  healthy_.Start();
  EXPECT_EQ(healthy_.Metric("fedquota_watch_up", "rayclusters"), 0);
  EXPECT_SOON_EQ(Grow(healthy_, "fits", 6), 200);
  EXPECT_EQ(Grow(healthy_, "does-not", 6), 403);
  Must(api_.Patch(crd, Yaml("spec: {conversion: {strategy: None, webhook: null}}")));
}

TEST_F(OneSided, ABudgetViewThatIsRefusedIsLoggedCountedAndTriedAgainAndHoldsUpNoOther) {
  const std::string other = ns_ + "-other";
  proxy_.Fail("^PATCH .*/namespaces/" + ns_ + "/budgetviews", 403);
  Must(api_.Create(Budget(ns_, "nominal: {cpu: 4}", ns_)));
  Must(api_.Patch(TeamNamespace(ns_, ""), TeamNamespace(ns_, ns_)));
  Must(api_.Create(TeamNamespace(other, ns_)));
  const Json view = Named("fedquota.io/v1alpha1", "BudgetView", ns_);
  EXPECT_SOON_EQ(api_.Get(InNamespace(view, other)).code, 200);
  EXPECT_SOON_EQ(struck_.Metric("fedquota_publish_failures_total", "budget_view") > 0, true);
  EXPECT_SOON_EQ(struck_.Log().find("cannot publish the Budgets' room") != std::string::npos, true);
  proxy_.Heal();
  EXPECT_SOON_EQ(api_.Get(Here(view)).code, 200);
}

}  // namespace
}  // namespace fedquota::test
