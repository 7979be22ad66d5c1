// Bindings against quotas, through a real API server.

#include <future>

#include "tests/support/e2e.h"
#include "tests/support/gate.h"

namespace fedquota::test {
namespace {

class Quotas : public ServingTest {
 protected:
  Codes Burst(int count) const {
    return InParallel(count, 64, [&](int i) { return Create(Binding("b" + std::to_string(i), 1)).code; });
  }
  double Held() const { return fedquota_.Metric("fedquota_quota_held", Mine()); }
};

TEST_F(Quotas, ABurstFillsTheLimitExactly) {
  Must(Create(Quota({{"cpu", "100"}})));
  EXPECT_EQ(Burst(400), (Codes{{200, 100}, {403, 300}}));
  EXPECT_EQ(api_.List(Here(Binding("", 1))).size(), 100);
  EXPECT_SOON_EQ(Used(), "100");
  EXPECT_EQ(fedquota_.Metric("fedquota_quota_denials_total", Mine()), 300);
  const Json event = Here(Named("v1", "Event", ""));
  ASSERT_SOON_EQ(api_.List(event).size(), 1U);
  EXPECT_EQ(api_.List(event)[0]["reason"], "QuotaExceeded");
  EXPECT_EQ(api_.List(event)[0]["involvedObject"]["name"], "budget");
}

TEST_F(Quotas, ABurstThatFitsIsAdmittedWhole) {
  Must(Create(Quota({{"cpu", "10000"}})));
  EXPECT_EQ(Burst(400), (Codes{{200, 400}}));
  EXPECT_SOON_EQ(Used(), "400");
  EXPECT_SOON_EQ(Held(), 0);
}

TEST_F(Quotas, PatchesThatLoseRacesAreChargedOnce) {
  Must(Create(Quota({{"cpu", "20"}})));
  Must(Create(Binding("b", 1)));
  std::jthread relabel([&](const std::stop_token& stop) {
    for (int i = 0; i < 2000 && !stop.stop_requested(); ++i)
      Patch(Binding("b", 1), "metadata: {labels: {n: v" + std::to_string(i) + "}}");
  });
  for (int replicas = 2; replicas <= 20; ++replicas) EXPECT_EQ(Edit(Binding("b", replicas)).message, "");
  relabel = {};
  EXPECT_SOON_EQ(Used(), "20");
  EXPECT_SOON_EQ(Held(), 0);
}

TEST_F(Quotas, RepeatedCreatesOfOneNameAreChargedOnce) {
  Must(Create(Quota({{"cpu", "10"}})));
  EXPECT_EQ(InParallel(10, 1, [&](int) { return Create(Binding("same", 1)).code; }), (Codes{{200, 1}, {409, 9}}));
  EXPECT_EQ(Create(Binding("five", 5)).code, 200);
  EXPECT_EQ(Create(Binding("four", 4)).code, 200);
}

TEST_F(Quotas, DryRunsHoldNothing) {
  Must(Create(Quota({{"cpu", "2"}})));
  for (const char* name : {"a", "b", "c"}) EXPECT_EQ(Create(Binding(name, 2), "?dryRun=All").code, 200);
  EXPECT_EQ(Create(Binding("d", 3), "?dryRun=All").code, 403);
  EXPECT_EQ(Create(Binding("e", 2)).code, 200);
}

TEST_F(Quotas, OverTheLimitShrinksPassAndGrowthDoesNot) {
  Must(Create(Quota({{"cpu", "10"}})));
  Must(Create(Binding("b", 10)));
  ASSERT_SOON_EQ(Used(), "10");
  const Outcome lowered = api_.Kubectl({"apply", "-f", "-"}, Here(Quota({{"cpu", "4"}})).dump());
  EXPECT_THAT(lowered.err, HasSubstr("Warning: cpu is limited to 4, below the current usage of 10"));
  EXPECT_EQ(Edit(Binding("b", 8)).code, 200);
  EXPECT_EQ(Edit(Binding("b", 9)).code, 403);
  EXPECT_SOON_EQ(Used(), "8");
}

TEST_F(Quotas, EveryFormOfKeyIsEnforced) {
  const Json gpus = Binding("b", {{"cpu", "1"}, {"nvidia.com/gpu", "1"}}, {{"m1", 3}});
  const std::vector<std::pair<Strings, Json>> cases = {{{{"requests.cpu", "2"}}, Binding("b", 3)},
                                                       {{{"requests.nvidia.com/gpu", "2"}}, gpus},
                                                       {{{"nvidia.com/gpu", "2"}}, gpus},
                                                       {{{"pods", "3"}}, Binding("b", 5)},
                                                       {{{"count/farms.example.com", "0"}}, Binding("b", 1)}};
  for (const auto& [limits, binding] : cases) {
    Must(Create(Quota(limits)));
    const Answer answer = Create(binding);
    EXPECT_EQ(answer.code, 403);
    EXPECT_THAT(answer.message, HasSubstr("limited: " + limits.begin()->first + '=' + limits.begin()->second));
    Must(Delete(Quota({})));
  }
}

TEST_F(Quotas, RoomFreedByADeleteIsThereAtOnce) {
  Must(Create(Quota({{"cpu", "1"}})));
  for (int i = 0; i < 50; ++i) {
    Json binding = Binding("b" + std::to_string(i % 5 == 0 ? i - 1 : i), 1);
    const bool finalized = i % 2 == 0;
    if (finalized) binding = With(binding, "metadata: {finalizers: [karmada.io/binding-controller]}");
    ASSERT_EQ(Create(binding).message, "") << i;
    Must(Delete(binding));
    if (finalized) Must(Patch(binding, "metadata: {finalizers: null}"));
  }
}

TEST_F(Quotas, AQuotaIsEnforcedTheInstantItIsCreated) {
  Gate gate(api_);
  auto created = std::async([&] { return Create(Gate::Kept(Quota({{"cpu", "1"}}))).code; });
  gate.AwaitKept(1);
  ASSERT_SOON_EQ(fedquota_.Metric("fedquota_holds"), 1);
  EXPECT_EQ(Create(Binding("b", 2)).code, 403);
  gate.Open();
  EXPECT_EQ(created.get(), 200);
  EXPECT_EQ(Create(Binding("b", 2)).code, 403);
}

TEST_F(Quotas, AWriteInFlightKeepsItsRoomAcrossACrash) {
  Gate gate(api_);
  Must(Create(Quota({{"cpu", "10"}})));
  Must(Create(Binding("other", 2)));
  auto first = std::async([&] { return Create(Gate::Kept(Binding("first", 8))).code; });
  gate.AwaitKept(1);
  ASSERT_SOON_EQ(Held(), 8);
  Must(Delete(Binding("other", 2)));
  ASSERT_SOON_EQ(fedquota_.Metric("fedquota_quota_used", Mine()), 0);
  EXPECT_THAT(Create(Binding("second", 8)).message,
              HasSubstr("used: cpu=8, limited: cpu=10 (of used, cpu=8 is only held"));

  fedquota_.Stop(SIGKILL);
  fedquota_.Start();
  EXPECT_EQ(Create(Binding("second", 8)).code, 403);
  EXPECT_EQ(fedquota_.Metric("fedquota_watch_lists_total"), 0) << "a restart resumes its watches";
  gate.Open();
  EXPECT_EQ(first.get(), 200);
  EXPECT_SOON_EQ(Used(), "8");
}

TEST_F(Quotas, RoomOfAWriteThatWasNeverStoredComesBack) {
  fedquota_.Stop();
  fedquota_.flags = {"--write-window", "3s"};
  fedquota_.Start();
  const Gate gate(api_);
  Must(Create(Quota({{"cpu", "4"}})));
  ASSERT_EQ(Create(Gate::Doomed(Binding("lost", 3))).code, 418);
  EXPECT_SOON_EQ(fedquota_.Metric("fedquota_holds_expired_total"), 1);
  EXPECT_SOON_EQ(Used(), "0");
  EXPECT_EQ(Create(Binding("b", 4)).code, 200);
}

TEST_F(Quotas, NothingIsLeftOfANamespaceEmptiedWhileStopped) {
  const Json binding = With(Binding("b", 3), "metadata: {finalizers: [example.com/keep]}");
  Must(Create(Quota({{"cpu", "4"}})));
  Must(Create(binding));
  ASSERT_SOON_EQ(Used(), "3");
  ASSERT_EQ(fedquota_.Stop(), 0);

  EXPECT_EQ(Create(Binding("new", 1)).code, 500) << "growth fails closed";
  EXPECT_EQ(Patch(binding, "metadata: {labels: {a: b}, annotations: {a: b}}").message, "");
  EXPECT_EQ(Patch(binding, "status: {schedulerObservedGeneration: 1}", "status").message, "");
  EXPECT_EQ(Patch(Quota({}), "metadata: {annotations: {a: b}}").message, "");
  EXPECT_EQ(Delete(binding).message, "");
  EXPECT_EQ(Patch(binding, "metadata: {finalizers: null}").message, "");
  EXPECT_EQ(Delete(Quota({})).message, "");
  EXPECT_EQ(api_.Create(InNamespace(Binding("exempt", 1), "kube-system")).message, "");

  fedquota_.Start();
  EXPECT_THAT(fedquota_.Metrics(), Not(HasSubstr(Mine())));
  Must(Create(Quota({{"cpu", "4"}})));
  EXPECT_EQ(Create(Binding("new", 4)).code, 200);
}

TEST_F(Quotas, KubectlShowsTheDenialAndTheUsage) {
  Must(Create(Quota({{"cpu", "10"}, {"memory", "4Gi"}, {"nvidia.com/gpu", "2"}})));
  Must(Create(Binding("a", {{"cpu", "1500m"}, {"memory", "1Gi"}}, {{"m1", 2}, {"m2", 1}})));
  ASSERT_SOON_EQ(Used(), "4500m");
  const Json large = Here(Binding("b", {{"cpu", "3"}, {"memory", "768Mi"}}, {{"m1", 2}}));
  const Outcome denied = api_.Kubectl({"create", "-f", "-"}, large.dump());
  EXPECT_EQ(denied.code, 1);
  EXPECT_THAT(denied.err, HasSubstr("Error from server (QuotaExceeded)"));
  EXPECT_THAT(denied.err,
              HasSubstr("exceeded quota: budget, requested: cpu=6,memory=1536Mi, used: cpu=4500m,memory=3Gi, "
                        "limited: cpu=10,memory=4Gi\n"));
  EXPECT_THAT(api_.Kubectl({"get", "federatedresourcequota", "-n", ns_}).out,
              HasSubstr(R"({"cpu":"4500m","memory":"3Gi","nvidia.com/gpu":"0"})"));
}

TEST_F(Quotas, StatusIsRepairedAndOtherwiseLeftAlone) {
  Must(Create(Quota({{"cpu", "10"}, {"memory", "1Gi"}})));
  Must(Create(Binding("b", {{"cpu", "1"}, {"memory", "1Mi"}}, {{"m1", 2}})));
  ASSERT_SOON_EQ(Used(), "2");
  Must(Patch(Quota({}), "status: {overallUsed: {cpu: '29'}}", "status"));
  EXPECT_SOON_EQ(Used(), "2");
  Must(Patch(Quota({}), "spec: {overall: {memory: null}}"));
  EXPECT_SOON_EQ(Used("memory"), "");

  fedquota_.Stop();
  fedquota_.flags = {"--recount-interval", "1s"};
  fedquota_.Start();
  ASSERT_SOON_EQ(fedquota_.Metric("fedquota_watch_lists_total", "resourcebindings") >= 2, true);
  EXPECT_EQ(fedquota_.Metric("fedquota_api_writes_total", "status"), 0);
  EXPECT_THAT(fedquota_.Log(), Not(HasSubstr("listing it again"))) << "a recount that agrees pauses no watch";
}

TEST_F(Quotas, QuotasAreValidated) {
  const Answer negative = Create(Quota({{"cpu", "-1"}}));
  EXPECT_EQ(negative.code, 422);
  EXPECT_THAT(negative.message, HasSubstr("spec.overall.cpu: \"-1\" must not be negative"));
  EXPECT_THAT(Create(Quota({{"cpus", "1"}})).message, HasSubstr("spec.overall.cpus: unknown resource name"));
  Must(Create(Quota({{"cpu", "1"}})));
  EXPECT_THAT(Patch(Quota({}), "metadata: {annotations: {fedquota.io/mode: adit}}").message,
              HasSubstr("neither enforce nor audit"));
}

TEST_F(Quotas, AuditModeAdmitsWarnsAndCounts) {
  Must(Create(Annotated(Quota({{"cpu", "1"}}), "fedquota.io/mode", "audit")));
  const Outcome created = api_.Kubectl({"create", "-f", "-"}, Here(Binding("b", 2)).dump());
  EXPECT_EQ(created.code, 0);
  EXPECT_THAT(created.err, HasSubstr("Warning: audit mode, would be refused: exceeded quota: budget"));
  EXPECT_EQ(fedquota_.Metric("fedquota_admission_decisions_total", "audited"), 1);
  EXPECT_SOON_EQ(Used(), "2");
}

TEST_F(Quotas, StaticAssignmentsShowEachClusterAndItsOwnReport) {
  Must(Create(
      With(Quota({{"cpu", "10"}}),
           "spec: {staticAssignments: [{clusterName: m1, hard: {cpu: '6'}}, {clusterName: m2, hard: {cpu: '4'}}]}")));
  Must(Create(Binding("b", {{"cpu", "1"}}, {{"m1", 3}, {"m2", 1}})));
  const auto status = [&] { return At(api_.Get(Here(Quota({}))).object, {"status", "aggregatedStatus"}); };
  Json expected = Yaml(
      "[{clusterName: m1, hard: {cpu: '6'}, used: {cpu: '3'}}, {clusterName: m2, hard: {cpu: '4'}, used: {cpu: '1'}}]");
  EXPECT_SOON_EQ(status(), expected);

  Must(api_.Create(Named("v1", "Namespace", "karmada-es-m2")));
  Json work = With(InNamespace(Named("work.karmada.io/v1alpha1", "Work", "slice"), "karmada-es-m2"), "spec: {}");
  work["metadata"]["labels"] = {{"federatedresourcequota.karmada.io/namespace", ns_},
                                {"federatedresourcequota.karmada.io/name", "budget"}};
  Must(api_.Create(work));
  Must(api_.Patch(work, Yaml(R"(
    status:
      manifestStatuses:
        - identifier: {ordinal: 0, version: v1, kind: ResourceQuota, resource: resourcequotas, name: budget}
          status: {hard: {cpu: "4"}, used: {cpu: 1500m}})"),
                  "status"));
  expected[1]["used"]["cpu"] = "1500m";
  EXPECT_SOON_EQ(status(), expected);
}

}  // namespace
}  // namespace fedquota::test
