#include "tests/support/budgets.h"

#include <future>
#include <mutex>

#include "tests/support/e2e.h"
#include "tests/support/replica_set.h"

namespace fedquota::test {
namespace {

// The names of Budgets, teams and namespaces all begin with that of the test's own namespace.
class Budgets : public NamespaceTest {
 protected:
  Budgets() { api_.InstallBudgetCrds(); }
  void TearDown() override { Unregister(api_); }

  void Serve() {
    fedquota_.Start();
    Register(api_, api_, fedquota_.webhook_port());
  }
  std::string Own(const std::string& name) const { return ns_ + '-' + name; }
  Json Team(const std::string& name, const std::string& spec) const {
    return With(Budget(Own(name), spec, Own(name)), "spec: {parent: " + ns_ + '}');
  }
  std::string Join(const std::string& name, const std::string& team) const {
    Must(api_.Create(TeamNamespace(Own(name), Own(team))));
    return Own(name);
  }
  Answer Run(const std::string& ns, int cpu, const std::string& name = "b") const {
    return api_.Create(InNamespace(Binding(name, cpu), ns));
  }
  Json Status(const std::string& budget) const { return At(api_.Get(Budget(budget, "{}")).object, {"status"}); }
  Outcome Ask(const Arguments& arguments, const std::string& input = "") const {
    return RunFedquota(arguments, input, {{"KUBECONFIG", api_.kubeconfig()}});
  }

  // Two teams of 10 CPU, of which vision runs 14.
  void Borrow() const {
    for (const Json& budget : {Budget(ns_, "{}"), Team("vision", "{nominal: {cpu: 10}, namespaceLimit: {cpu: 15}}"),
                               Team("speech", "nominal: {cpu: 10}")})
      Must(api_.Create(budget));
    Must(Run(Join("v", "vision"), 14, "secret"));
    Join("s", "speech");
    Require("the status", [&] {
      return TextAt(Status(Own("speech")), {"free", "cpu"}) == "6" && TextAt(Status(ns_), {"used", "cpu"}) == "14" &&
             TextAt(Status(Own("vision")), {"used", "cpu"}) == "14";
    });
  }

  // 400 writes of 1 CPU, from 8 namespaces that are each made just before their first.
  void ExpectExactBurst() const {
    Must(api_.Create(Budget(ns_, "nominal: {cpu: 100}", Own("all"))));
    std::array<std::once_flag, 8> made;
    const Codes codes = InParallel(400, 32, [&](int index) {
      const std::string name = std::to_string(index % 8);
      std::call_once(made.at(index % 8), [&] { Join(name, "all"); });
      return Run(Own(name), 1, "b" + std::to_string(index)).code;
    });
    EXPECT_EQ(codes, (Codes{{200, 100}, {403, 300}}));
    EXPECT_SOON_EQ(TextAt(Status(ns_), {"used", "cpu"}), "100");
    EXPECT_EQ(Status(ns_)["namespaces"], 8);
  }

  Replica fedquota_{api_};
};

TEST_F(Budgets, ABurstFromNewNamespacesAdmitsExactlyTheLimit) {
  Serve();
  ExpectExactBurst();
}

TEST_F(Budgets, ABurstFromNewNamespacesAdmitsExactlyTheLimitWithThreeReplicas) {
  ReplicaSet replicas(api_, 3, ns_);
  replicas.Leader();
  ExpectExactBurst();
}

TEST_F(Budgets, AWriteWaitsForANamespaceThatWasNeverReviewed) {
  fedquota_.Start();
  Must(api_.Create(Budget(ns_, "namespaceLimit: {cpu: 2}", Own("all"))));
  Require("the Budget", [&] { return Status(ns_).is_object(); });
  auto answer = std::async([&] { return fedquota_.Review(UnstoredReview(InNamespace(Binding("b", 3), Own("late")))); });
  std::this_thread::sleep_for(300ms);
  Join("late", "all");
  EXPECT_THAT(TextAt(answer.get(), {"status", "message"}), HasSubstr("by its namespaceLimit"));
}

TEST_F(Budgets, StatusFollowsBorrowingAndRelabellingAndIsThenLeftAlone) {
  Serve();
  Borrow();
  EXPECT_EQ(Status(Own("vision"))["borrowed"]["cpu"], "4");
  const Answer denied = Run(Own("s"), 7);
  EXPECT_THAT(denied.message, HasSubstr("Budget/" + ns_ + ", requested: cpu=7, used: cpu=14, limited: cpu=20"));
  Require("the Event", [&] {
    return api_.Kubectl({"get", "events", "-n", "default"}).out.find("denied a write in namespace " + Own("s")) !=
           std::string::npos;
  });
  Must(api_.Patch(TeamNamespace(Own("v"), ""), TeamNamespace(Own("v"), "none")));
  EXPECT_EQ(Run(Own("s"), 20).code, 200);
  EXPECT_SOON_EQ(Status(Own("speech"))["borrowed"]["cpu"], "10");
  EXPECT_SOON_EQ(Status(ns_)["free"]["cpu"], "0");
  EXPECT_SOON_EQ(Status(Own("vision"))["free"]["cpu"], "0");
  EXPECT_THAT(api_.Kubectl({"get", "budget", Own("speech")}).out,
              testing::ContainsRegex(ns_ + R"( +1 +\{"cpu":10\} +\{"cpu":"20"\} +0 +True)"));
  std::this_thread::sleep_for(1s);
  const double writes = fedquota_.Metric("fedquota_api_writes_total", "status");
  std::this_thread::sleep_for(2s);
  EXPECT_EQ(fedquota_.Metric("fedquota_api_writes_total", "status"), writes);
}

TEST_F(Budgets, TheSchemaAloneRefusesWhatOneObjectShows) {
  const std::map<std::string, std::string> cases = {
      {"parent: " + ns_, "spec.parent"},
      {"nominal: {cpu: -1}", "spec.nominal.cpu"},
      {"borrowingLimit: {cpu: '-1'}", "spec.borrowingLimit.cpu"},
      {"lendingLimit: {cpus: 1}", "spec.lendingLimit"},
      {"weight: 0", "spec.weight"},
      {"whenFull: Wait", "spec.whenFull"},
      {"namespaceSelector: {matchExpressions: [{key: a, operator: In}]}", "matchExpressions[0]"}};
  for (const auto& [spec, field] : cases) {
    const Answer answer = api_.Create(Budget(ns_, spec));
    EXPECT_EQ(answer.code, 422) << spec;
    EXPECT_THAT(answer.message, HasSubstr(field));
  }
  EXPECT_EQ(api_.Create(Named("fedquota.io/v1alpha1", "Budget", ns_)).code, 200);
  EXPECT_EQ(api_.Create(Named("fedquota.io/v1alpha1", "Flavor", ns_)).code, 422);
}

TEST_F(Budgets, TheWebhookRefusesACycleAndStatusNamesWhatIsMissing) {
  Serve();
  Must(api_.Create(Team("vision", "nominal: {flavor.fedquota.io/" + ns_ + ": 1}")));
  EXPECT_THAT(api_.Create(Budget(ns_, "parent: " + Own("vision"))).message, HasSubstr("spec.parent: makes a cycle"));
  const auto reasons = [&] {
    std::set<std::string> found;
    const Json status = Status(Own("vision"));
    for (const Json& condition : ItemsAt(status, {"conditions"})) found.insert(TextAt(condition, {"reason"}));
    return found;
  };
  EXPECT_SOON_EQ(reasons(), (std::set<std::string>{"AsExpected", "FlavorMissing", "ParentMissing"}));
  EXPECT_THAT(Ask({"doctor"}).out, HasSubstr("does not exist"));
  const std::string ns = Join("v", "vision");
  const Json elsewhere = InNamespace(GpuDeployment("web", 2, "nodeSelector: {gpu: t4}"), ns);
  EXPECT_EQ(api_.Create(elsewhere).code, 403);
  for (const Json& missing : {Budget(ns_, "{}"), Flavor(ns_)}) Must(api_.Create(missing));
  EXPECT_EQ(api_.Create(elsewhere).code, 200);
  EXPECT_SOON_EQ(reasons(), std::set<std::string>{"AsExpected"});
}

TEST_F(Budgets, UsageCheckAndExplainKnowTheTree) {
  Serve();
  Borrow();
  const Outcome usage = Ask({"usage", "-n", Own("s")});
  EXPECT_THAT(usage.out, testing::ContainsRegex("\\|- " + Own("speech") + " +1 +cpu +10 +0 +0 +4 +6\n`- " +
                                                Own("vision") + " +1 +cpu +10 +14 +4 +0 +6\n"))
      << usage.err;
  EXPECT_THAT(usage.out, Not(HasSubstr("secret")));
  Json all = Json::parse(Ask({"usage", "-A", "-o", "json"}).out)["budgets"];
  std::erase_if(all.get_ref<Json::array_t&>(),
                [&](const Json& budget) { return budget["name"] != ns_ && budget["parent"] != ns_; });
  EXPECT_EQ(all, Json::parse(Ask({"usage", "-n", Own("s"), "-o", "json"}).out)["budgets"]);

  EXPECT_EQ(Ask({"check", "-n", Own("s"), "-f", "-"}, Deployment("web", 6).dump()).code, 0);
  const Outcome checked = Ask({"check", "-n", Own("s"), "-f", "-"}, Deployment("web", 7).dump());
  EXPECT_EQ(checked.code, 3);
  EXPECT_THAT(checked.out, HasSubstr("6 of 7 replicas would fit"));
  EXPECT_EQ(
      Ask({"check", "-n", Own("s"), "-f", "-"}, Deployment("web", 7).dump() + Budget(ns_, "nominal: {cpu: 1}").dump())
          .code,
      0);
  const std::string explained = Ask({"explain", "-n", Own("v"), "resourcebinding/secret"}).out;
  EXPECT_THAT(explained, HasSubstr("Budget/" + ns_ + ": cpu=14 of 14 used, limit 20"));
  EXPECT_THAT(explained, HasSubstr("(namespaceLimit): cpu=14 of 14 used, limit 15"));
}

}  // namespace
}  // namespace fedquota::test
