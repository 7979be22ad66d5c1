#include <fmt/format.h>

#include "base/time.h"
#include "kube/timestamps.h"
#include "tests/support/budgets.h"
#include "tests/support/e2e.h"
#include "tests/support/pods.h"
#include "tests/support/reports.h"

namespace fedquota::test {
namespace {

using std::chrono::system_clock;

constexpr double kScrapeSeconds = 0.5;

// fedquota follows the pods of two members, whose real schedulers bind those to nodes with T4s and H100s.
class Bills : public NamespaceTest {
 protected:
  static Cluster& Member(const std::string& name) {
    static std::map<std::string, Cluster> members;
    const auto [member, is_new] = members.try_emplace(name, SharedEtcd(), name);
    if (!is_new) return member->second;
    member->second.StartScheduler();
    for (const std::string model : {"t4", "h100"}) {
      const Json node = With(Named("v1", "Node", model), "metadata: {labels: {gpu: " + model + "}}");
      Must(member->second.Create(
          With(node, "status: {allocatable: {cpu: '64', memory: 64Gi, pods: '99', nvidia.com/gpu: '16'}}")));
      // No kubelet reports that it is ready.
      Must(member->second.Patch(node, Yaml("spec: {taints: null}")));
    }
    return member->second;
  }

  Bills() {
    api_.InstallBudgetCrds();
    for (const char* name : {"m1", "m2"}) {
      fedquota_.flags = fedquota_.flags + Arguments{"--member", std::string(name) + '=' + Member(name).kubeconfig()};
      Must(Member(name).Create(Named("v1", "Namespace", ns_)));
    }
    for (const char* model : {"t4", "h100"}) api_.Create(Flavor(model));
    Must(api_.Patch(TeamNamespace(ns_, ""), TeamNamespace(ns_, ns_)));
  }
  void TearDown() override {
    for (const char* name : {"m1", "m2"}) Member(name).Kubectl({"delete", "pods", "--all", "--force", "-n", ns_});
    api_.Kubectl({"delete", "budgets", "--all"});
  }

  void Serve(const std::vector<Json>& budgets) {
    for (const Json& budget : budgets) Must(api_.Create(WithPods(budget, "count")));
    fedquota_.Start();
    Require("the pods' watches", [&] { return fedquota_.Metric("fedquota_pods_followed") == 2; });
  }
  Json GpuPod(const std::string& name, int gpus, const std::string& more = "{}") const {
    const Json app = Container("app", {{"cpu", "1"}, {"memory", "2Gi"}}, {{"nvidia.com/gpu", std::to_string(gpus)}});
    return Here(Pod(name, With({{"containers", {app}}}, more)));
  }
  // Returns when the pod has its node.
  system_clock::time_point Start(const std::string& member, const Json& pod) const {
    Must(Member(member).Create(pod));
    while (TextAt(Must(Member(member).Get(pod)), {"spec", "nodeName"}).empty() && system_clock::now() < from_ + 2min)
      std::this_thread::sleep_for(10ms);
    return system_clock::now();
  }
  // Returns the seconds that it has run.
  static double End(const std::string& member, const Json& pod, system_clock::time_point started) {
    Must(Member(member).Patch(pod, Yaml("status: {phase: Succeeded}"), "status"));
    return std::chrono::duration<double>(system_clock::now() - started).count();
  }
  Outcome Bill(const Prometheus& prometheus, const Arguments& flags) const {
    return Report(prometheus, Arguments{"--from", kube::FormatTimestamp(from_, true)} + flags);
  }
  Json BillJson(const Prometheus& prometheus, const Arguments& flags) const {
    const Outcome outcome = Bill(prometheus, flags + Arguments{"-o", "json"});
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    return Json::parse(outcome.out);
  }
  static void AwaitScrapes(const Prometheus& prometheus, const std::string& series) {
    Require(series, [&] { return prometheus.HasData("count_over_time(" + series + "[1m]) > 4"); });
  }

  Replica fedquota_{api_};
  const system_clock::time_point from_ = system_clock::now();
};

TEST_F(Bills, EachModelIsBilledForWhatRanOnItAndTheBudgetsHoursAgree) {
  Serve({Budget(ns_, "{hours: {limit: {flavor.fedquota.io/t4: 99, flavor.fedquota.io/h100: 99}}}", ns_)});
  const Prometheus prometheus({fedquota_.metrics_port()});
  // These three are charged, and run nothing.
  Must(Member("m1").Create(GpuPod("pending", 4, "nodeSelector: {gpu: none}")));
  Json nightly = With(Named("batch/v1", "CronJob", "nightly"), "spec: {schedule: '0 3 * * *'}");
  nightly["spec"]["jobTemplate"]["spec"] = GpuJob("j", 8)["spec"];
  for (const Json& object : {nightly, BindingOf(nightly, {{"m1", 0}}, "Duplicated")}) Must(Create(object));
  std::this_thread::sleep_for(2s);

  // The pod that names no model finds only T4s free.
  const Json large = GpuPod("large", 16, "nodeSelector: {gpu: h100}");
  const Json any = GpuPod("any", 2);
  const auto large_started = Start("m1", large);
  const auto any_started = Start("m1", any);
  std::this_thread::sleep_for(4s);
  const double h100 = End("m1", large, large_started);
  std::this_thread::sleep_for(4s);
  const double t4 = End("m1", any, any_started);
  std::this_thread::sleep_for(7s);

  const Arguments prices = {"--price", "flavor.fedquota.io/t4=1800", "--price", "flavor.fedquota.io/h100=14400",
                            "--price", "nvidia.com/gpu=9000",        "--by",    "budget"};
  const Json bill = BillJson(prometheus, prices);
  const Json kept = Json::parse(RunFedquota(Arguments{"report", "--from", kube::FormatTimestamp(from_ - 24h),
                                                      "--kubeconfig", api_.kubeconfig(), "-o", "json"} +
                                            prices)
                                    .out);
  const Json spent = Must(api_.Get(Budget(ns_, "{}")))["status"]["hours"]["spent"];
  double slack = kScrapeSeconds;
  for (const Json& gap : bill["gaps"]) slack += gap["seconds"].get<double>() * (&gap == &bill["gaps"].front() ? 0 : 1);
  for (const auto& [model, gpus, seconds] : {std::tuple{"t4", 2, t4}, {"h100", 16, h100}}) {
    const std::string key = std::string("flavor.fedquota.io/") + model;
    const std::string row = fmt::format("{{budget: {}, resource: {}}}", ns_, key);
    const double billed = RowOf(bill, row)["hours"].get<double>() * 3600 / gpus;
    const double counted = std::stod(TextAt(spent, {key})) * 3600 / gpus;
    std::cout << fmt::format("{} ran for {:.2f} s; the bill has {:.2f} s, and the Budget {:.2f} s\n", model, seconds,
                             billed, counted);
    // The test's own clock is a call behind at each end.
    EXPECT_NEAR(billed, seconds, slack + 0.15);
    EXPECT_NEAR(counted, seconds, 1);
    EXPECT_NEAR(RowOf(kept, row)["hours"].get<double>() * 3600 / gpus, counted, 0.01);
  }
  for (const Json& report : {bill, kept}) EXPECT_NEAR(report["cost"].get<double>(), t4 + 64 * h100, 65);
  EXPECT_GT(
      RowOf(BillJson(prometheus, {"--measure", "reserved", "-n", ns_}), "resource: requests.nvidia.com/gpu")["hours"]
              .get<double>() *
          3600,
      2 * t4 + 16 * h100 + 4 * 15);
}

TEST_F(Bills, EachTreeAddsUpByItselfAndADepartmentGoesByWhatItsTeamsOwn) {
  const std::string owns = "{parent: department, nominal: {nvidia.com/gpu: 16}, lendingLimit: {nvidia.com/gpu: 0}}";
  Serve({Budget("defaults", "{namespaceSelector: {}, namespaceLimit: {cpu: 50}}"), Budget("department", "{}"),
         Budget("vision", owns, ns_), Budget("speech", owns, "speech")});
  Start("m1", GpuPod("a", 5));
  ASSERT_SOON_EQ(TextAt(Must(api_.Get(Budget("department", "{}"))), {"status", "used", "nvidia.com/gpu"}), "5");
  const Prometheus prometheus({fedquota_.metrics_port()});
  AwaitScrapes(prometheus, "fedquota_usage");
  const Json bill = BillJson(prometheus, {"--by", "budget", "--price", "nvidia.com/gpu=3600"});
  const auto row = [&](const std::string& budget) {
    return RowOf(bill, "{resource: requests.nvidia.com/gpu, budget: " + budget + '}');
  };
  EXPECT_NEAR(row("vision")["mean"].get<double>(), 5, 0.01);
  EXPECT_EQ(row("defaults")["hours"], row("vision")["hours"]);
  EXPECT_EQ(bill["cost"], row("vision")["cost"]) << "the total has it once";
  EXPECT_NEAR(row("department")["shareOfLimit"].get<double>(), 5.0 / 32, 0.001);
  EXPECT_THAT(RunFedquota(Arguments{"usage", "-n", ns_, "--kubeconfig", api_.kubeconfig()} + fedquota_.flags).out,
              testing::ContainsRegex("department +1 +nvidia.com/gpu +32 +5 "));
  EXPECT_FALSE(prometheus.HasData(R"(ALERTS{alertname="FedquotaBudgetNearLimit"})"));
  EXPECT_TRUE(prometheus.HasData(R"(fedquota_namespace_budget{budget="vision"})"));
}

TEST_F(Bills, ALabelOfTheMonitoringStackGivesTheRightBillOrAnError) {
  Serve({Budget(ns_, "{}", ns_)});
  Start("m1", GpuPod("a", 3));
  Start("m2", GpuPod("a", 2));
  ASSERT_SOON_EQ(fedquota_.Metric("fedquota_usage", Mine() + R"(,budget=")" + ns_) > 0, true);
  const auto overwriting = [&](const std::string& label) {
    return Prometheus({fedquota_.metrics_port()}, {}, "",
                      "metric_relabel_configs: [{target_label: " + label + ", replacement: hub}]");
  };
  const Prometheus thanos = overwriting("cluster");
  const Prometheus careless = overwriting("namespace");
  for (const Prometheus* prometheus : {&thanos, &careless}) AwaitScrapes(*prometheus, "fedquota_usage");
  const Arguments gpus = {"--resource", "nvidia.com/gpu"};
  EXPECT_EQ(RowOf(BillJson(thanos, gpus), "namespace: " + ns_)["peak"], 5);
  EXPECT_EQ(RowOf(BillJson(thanos, gpus + Arguments{"--by", "cluster"}), "cluster: m2")["peak"], 2);
  const Outcome refused = Bill(careless, gpus);
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.err, HasSubstr("overwritten fedquota's label namespace"));
}

TEST_F(Bills, AFlavorOfMemoryIsPricedByTheGibibyte) {
  Must(api_.Create(With(Flavor("fast"), "spec: {resource: memory, nodeLabels: {gpu: h100}}")));
  Serve({Budget(ns_, "{}", ns_)});
  Start("m1", GpuPod("a", 1, "nodeSelector: {gpu: h100}"));
  const Prometheus prometheus({fedquota_.metrics_port()});
  AwaitScrapes(prometheus, R"(fedquota_usage{resource="flavor.fedquota.io/fast"})");
  const Arguments price = {"--resource", "flavor.fedquota.io/fast", "--price", "flavor.fedquota.io/fast=0.25"};
  EXPECT_EQ(RowOf(BillJson(prometheus, price), "{unit: GiB, namespace: " + ns_ + '}')["peak"], 2);
  EXPECT_THAT(Bill(prometheus, price + Arguments{"-o", "focus"}).out,
              testing::AllOf(HasSubstr(",0.25,"), HasSubstr("GiB-Hours")));
  Must(api_.Delete(Flavor("fast")));
}

}  // namespace
}  // namespace fedquota::test
