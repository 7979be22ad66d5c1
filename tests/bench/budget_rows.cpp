#include <list>

#include "tests/bench/decider.h"
#include "tests/bench/payloads.h"
#include "tests/bench/rows.h"
#include "tests/support/budgets.h"
#include "tests/support/waiting.h"

namespace fedquota::bench {
namespace {

using test::Json;

constexpr int kBudgets = 1000;
constexpr int kInTurn = 100;

// Each Budget has five children until there are 156 in four levels. The others are their leaves, with the namespaces.
constexpr int kInner = 156;

Json BudgetNumber(int number, const Json& nominal) {
  Json budget = test::Budget(Numbered("b", number), "{}", number < kInner ? "" : Numbered("t", number));
  budget["spec"].update({{"nominal", nominal}, {"borrowingLimit", nominal}});
  if (number > 0) budget["spec"]["parent"] = Numbered("b", number < kInner ? (number - 1) / 5 : 31 + number % 125);
  return budget;
}

}  // namespace

void MeasureTree(const Sizes& sizes, Report& report) {
  Decider plain;
  Decider tree;
  const Json limits = Json::parse(RoomyQuota("a"))["spec"]["overall"];
  for (int i = 0; i < kBudgets; ++i) tree.Store(quota::Role::kBudget, BudgetNumber(i, limits));
  for (int i = 0; i < sizes.namespaces; ++i) {
    const Json ns = test::TeamNamespace(Numbered("n", i), Numbered("t", kInner + i % (kBudgets - kInner)));
    for (Decider* decider : {&plain, &tree}) decider->Store(quota::Role::kNamespace, ns);
    plain.Store(quota::Role::kQuota, Json::parse(RoomyQuota(Numbered("n", i))));
  }
  std::map<Decider*, std::vector<double>> times;
  for (int first = 0; first < 2 * sizes.namespaces; first += kInTurn) {
    for (Decider* decider : {&plain, &tree}) {
      // A stride, so that one namespace does not warm the cache for the next.
      for (int i = first; i < first + kInTurn; ++i)
        times[decider].push_back(decider->Decide(PlacingReview(Numbered("n", i * 7919 % sizes.namespaces), i)));
    }
  }
  const quota::BudgetUsage root = tree.reports().Budgets().front();
  if (root.rows.front().held.IsZero() || std::cmp_not_equal(root.namespaces, sizes.namespaces))
    throw std::runtime_error("the tree counted nothing");

  std::vector<double> edits;
  for (int i = 0; i < sizes.repeats; ++i) {
    const Clock::time_point start = Clock::now();
    tree.Store(quota::Role::kBudget,
               test::With(BudgetNumber(kInner, limits), "spec: {nominal: {cpu: " + Numbered("1000", i) + "}}"));
    tree.Decide(PlacingReview("n0", 2 * sizes.namespaces + i));
    edits.push_back(SecondsSince(start));
  }
  const std::string size = "1000 Budgets, 5 deep, over " + std::to_string(sizes.namespaces) + " namespaces";
  report.Record("budgets", size,
                {{"plain_us", Median(times[&plain]) * 1e6},
                 {"tree_us", Median(times[&tree]) * 1e6},
                 {"edit_ms", Median(edits) * 1e3}});
  report.Judge("median decision / a plain quota's: " + size, kInProcess, Median(times[&tree]) / Median(times[&plain]),
               {Goal::kAtMost, 1.3});
}

void MeasureBudgetBursts(const test::Etcd& etcd, const Sizes& sizes, Report& report) {
  constexpr int kNamespaces = 200;
  const test::Cluster cluster(etcd, "budgets");
  cluster.InstallKarmadaCrds();
  cluster.InstallBudgetCrds();
  test::Must(cluster.Create(test::Budget("all", "nominal: {cpu: 100M}", "all")));
  for (int i = 0; i < kNamespaces; ++i) test::Must(cluster.Create(test::TeamNamespace(Numbered("n", i), "all")));
  std::list<test::Replica> replicas;
  for (int i = 0; i < 2; ++i) {
    test::Replica& replica = replicas.emplace_back(cluster);
    replica.flags = replica.Electing();
    replica.Start();
  }
  test::Register(cluster, cluster, replicas.front().webhook_port());
  const auto written = [&] {
    return replicas.front().Metric("fedquota_api_writes_total") + replicas.back().Metric("fedquota_api_writes_total");
  };

  std::vector<double> writes;
  for (int round = 0; round < sizes.repeats; ++round) {
    // Long enough for the last round's allowance to be withdrawn.
    std::this_thread::sleep_for(std::chrono::seconds(5));
    const double before = written();
    const Burst burst =
        RunBurst(EndpointOf(cluster), 64, sizes.burst, std::chrono::seconds(30), [&](Connection& api, int index) {
          const std::string ns = Numbered("n", index % kNamespaces);
          return api.Creates(ns, NewBinding(ns, round * sizes.burst + index));
        });
    std::this_thread::sleep_for(std::chrono::seconds(1));
    if (burst.succeeded != sizes.burst) throw std::runtime_error("a write was not admitted");
    writes.push_back((written() - before) * 1000 / burst.succeeded);
  }
  if (replicas.front().Metric("fedquota_budget_used") != 10.0 * sizes.burst * sizes.repeats)
    throw std::runtime_error("the Budget miscounted");
  const std::string name = "200 namespaces of one Budget, two replicas";
  report.Record("budgets", name, {{"api_writes_per_1000", writes}});
  report.Judge("API writes for 1000 admissions: " + name, kReal, Median(writes), {Goal::kAtMost, 50});
}

}  // namespace fedquota::bench
