// The dashboard, the alerts and their pages, against a real Prometheus that scrapes a running fedquota.

#include <regex>

#include "tests/support/budgets.h"
#include "tests/support/e2e.h"
#include "tests/support/members.h"
#include "tests/support/pods.h"
#include "tests/support/prometheus.h"
#include "tests/support/socket.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

using Names = std::set<std::string>;

const std::string kAlerts = SourcePath("manifests/chart/files/alerts.yaml");

// The first group of each match.
Names Matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), std::sregex_token_iterator()};
}

// A fedquota that has something to say in every metric.
class Monitoring : public NamespaceTest {
 protected:
  void SetUp() override {
    Must(api_.Create(Named("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "fedquota")));
    fedquota_.flags = {"--register-url=https://127.0.0.1:" + std::to_string(fedquota_.webhook_port()),
                       "--register-delay=0s", "--discover-members", "--tls-ca-file", api_.certificate()};
    api_.InstallBudgetCrds();
    ServeClusterApi();
    api_.Create(ClusterObject("pull"));
    static const Cluster member(SharedEtcd(), "m1");
    JoinMember(api_, member, "m1");
    Must(member.Create(Named("v1", "Namespace", ns_)));
    Must(member.Create(Here(Pod("stray", Yaml("containers: [{name: app, image: app}]")))));
    fedquota_.Start();
    Require("the registration",
            [&] { return api_.Create(DeviceClass("probe", "typo: 1"), "?dryRun=All").code == 422; });
    Must(Create(
        With(Lenient(Quota({{"cpu", "10"}})), "spec: {staticAssignments: [{clusterName: m1, hard: {cpu: '10'}}]}")));
    Must(Create(Binding("fits", 9)));
    ASSERT_EQ(Create(Binding("large", 2)).code, 403);
    api_.Create(DeviceClass("nic"));
    Must(api_.Create(Slice(ns_, {{"slots", "16"}})));
    Must(Create(HintedClaim("a", "x")));
    ASSERT_SOON_EQ(Allocate(Allocated(HintedClaim("a", "x"), ns_, {{"slots", "1"}})).code, 200);
    ASSERT_SOON_EQ(Used(), "9");
    ASSERT_SOON_EQ(fedquota_.Metric("fedquota_device_used", "device=\"" + ns_ + '"'), 1);
    api_.Create(Named("v1", "Namespace", "karmada-es-m1"));
    Must(Create(Binding("web-deployment", 0)));
    ASSERT_EQ(api_.Create(WorkOf(Deployment("web", 2), "m1", ns_)).code, 403);
    const Json bare = Deployment("bare", 1, Yaml("containers: [{name: app, image: app}]"));
    Must(Create(bare));

    const std::string lab = ns_ + "-lab";
    for (const Json& object :
         {Budget(ns_, "{parent: missing, fairShareHalfLife: 1s, hours: {period: Year, limit: {cpu: 1}}}"),
          Budget(ns_ + "-idle", "{nominal: {cpu: 10}, parent: " + ns_ + '}'), Budget(lab, "parent: " + ns_, lab),
          TeamNamespace(lab, lab), InNamespace(Binding("borrows", 4), lab)})
      Must(api_.Create(object));
    ASSERT_EQ(api_.Create(InNamespace(Binding("large", 7), lab)).code, 403);
    ASSERT_EQ(api_.Create(InNamespace(bare, lab)).code, 422);
    Must(Create(WithPods(Annotated(Quota({{"pods", "13"}}, "queue"), "fedquota.io/when-full", "queue"), "count")));
    ASSERT_SOON_EQ(fedquota_.Metric("fedquota_pods_unpaid", Mine() + R"(,cluster="m1",resource="pods")"), 1);
    Must(Create(Unplaced(Job("waits", 5))));
    ASSERT_SOON_EQ(fedquota_.Metric("fedquota_queue_waiting", Mine()), 1);
    api_.Create(Flavor("t4"));
    Must(member.Create(Named("v1", "Namespace", lab)));
    Must(member.Create(InNamespace(Pod("runs", With(PodSpec("1"), "nodeName: node")), lab)));
    ASSERT_SOON_EQ(fedquota_.Metric("fedquota_budget_runs_out_timestamp_seconds", "budget=\"" + ns_ + '"') > 0, true);
    ASSERT_SOON_EQ(fedquota_.Metric("fedquota_budget_past_borrowing", "budget=\"" + lab + '"') > 0, true);
  }
  void TearDown() override { Unregister(api_); }

  Replica fedquota_{api_};
};

TEST_F(Monitoring, EveryQueryHasDataAndOnlyTheRightAlertIsPending) {
  const Prometheus prometheus({fedquota_.metrics_port()});
  // A quantile needs reviews between two scrapes.
  Require("a second scrape", [&] {
    Create(Binding("large", 2));
    return prometheus.HasData("rate(fedquota_admission_duration_seconds_count[5m]) > 0");
  });
  Must(Create(Unplaced(Job("released", 1, "100m"))));
  Require("a release", [&] { return prometheus.HasData("rate(fedquota_queue_wait_seconds_count[5m]) > 0"); });
  const Json dashboard = Json::parse(Slurp(SourcePath("manifests/chart/files/dashboard.json")));
  int queries = 0;
  for (const Json& panel : dashboard["panels"]) {
    for (const Json& target : ItemsAt(panel, {"targets"})) {
      std::string query =
          std::regex_replace(target["expr"].get<std::string>(), std::regex(R"(\$namespace)"), ns_ + ".*");
      query = std::regex_replace(query, std::regex(R"(\$__(rate_interval|range))"), "5m");
      query = std::regex_replace(query, std::regex(R"(\$__interval_ms)"), "100");
      query = std::regex_replace(query, std::regex(R"(\$__interval)"), "100ms");
      query = std::regex_replace(query, std::regex(R"(\$resource)"), "requests.cpu");
      query = std::regex_replace(query, std::regex(R"(\$(budget|cluster))"), ".*");
      EXPECT_TRUE(prometheus.HasData(query)) << panel["title"] << ": " << query;
      for (const std::string& label : Matches(target.value("legendFormat", ""), R"(\{\{(\w+)\}\})")) {
        EXPECT_TRUE(prometheus.HasData("(" + query + ") unless on (" + label + ") vector(1)"))
            << query << " lacks " << label;
      }
      ++queries;
    }
  }
  EXPECT_GT(queries, 20);
  for (const Json& variable : dashboard["templating"]["list"]) {
    if (variable["type"] != "query") continue;
    const std::string query = std::regex_replace(variable["query"].get<std::string>(), std::regex(R"(\$\w+)"), ".*");
    EXPECT_TRUE(prometheus.HasData(
        std::regex_replace(query, std::regex(R"(label_values\((.*), (\w+)\))"), "$1 unless on ($2) vector(1)")))
        << query;
  }

  // promtool's series are made up, so this is what shows that the rules read real ones.
  for (const std::string& selector : Matches(Slurp(kAlerts), R"((fedquota_\w+(\{[^}]*\})?))")) {
    EXPECT_TRUE(prometheus.HasData(selector)) << selector;
  }
  EXPECT_SOON_EQ(prometheus.HasData(R"(ALERTS{alertname="FedquotaQuotaNearLimit", resource="cpu"})"), true);
  // The member that has no credentials is the only one whose pods are not followed.
  const std::string unfollowed = R"(ALERTS{alertname="FedquotaPodsNotFollowed", cluster="pull"})";
  EXPECT_SOON_EQ(prometheus.HasData(unfollowed), true);
  EXPECT_SOON_EQ(
      prometheus.HasData(
          R"(ALERTS{alertname!~"FedquotaQuotaNearLimit|FedquotaWorkRefused|FedquotaBudgetMisconfigured|FedquotaHoursRunningOut"} unless )" +
          unfollowed),
      false);
  EXPECT_TRUE(prometheus.HasData(R"(ALERTS{alertname="FedquotaWorkRefused"})"));
  EXPECT_TRUE(prometheus.HasData(R"(ALERTS{alertname="FedquotaHoursRunningOut"})"));
}

TEST_F(Monitoring, TheManualListsExactlyWhatIsServed) {
  const std::string metrics = fedquota_.Metrics();
  Names served;
  for (const std::string& name : Matches(metrics, R"(# TYPE (\w+))")) {
    const std::string type = *Matches(metrics, "# TYPE " + name + R"( (\w+))").begin();
    std::string labels;
    for (const std::string& series : Matches(metrics, '\n' + name + R"(\{(.*)\})")) {
      labels.clear();
      for (const std::string& label : Matches(series, R"((\w+)=")")) labels += (labels.empty() ? "" : ", ") + label;
    }
    served.insert('`' + name + "` | " + type + " | " + labels + (labels.empty() ? "|" : " |"));
  }
  EXPECT_THAT(Matches(Slurp(SourcePath("docs/metrics.md")), R"(\n\| (`\w+` \|[^|]*\|[^|]*\|))"),
              testing::ContainerEq(served));
  const Outcome linted = RunProgram({"promtool", "check", "metrics"}, metrics);
  EXPECT_EQ(linted.code, 0) << linted.out << linted.err;
}

TEST(Alerts, FireWhenTheyShouldAndOnlyThen) {
  const Outcome tested = RunProgram({"promtool", "test", "rules", SourcePath("tests/alerts/alerts_test.yaml")});
  EXPECT_EQ(tested.code, 0) << tested.out << tested.err;
}

TEST(Alerts, EachHasARunbookAndATest) {
  const Names alerts = Matches(Slurp(kAlerts), R"(alert: (\w+))");
  EXPECT_FALSE(alerts.empty());
  EXPECT_EQ(Matches(Slurp(SourcePath("docs/runbooks.md")), R"(\n## (\w+))"), alerts);
  EXPECT_EQ(Matches(Slurp(SourcePath("tests/alerts/alerts_test.yaml")), R"(alertname: (\w+))"), alerts);
}

}  // namespace
}  // namespace fedquota::test
