#include <gmock/gmock.h>

#include <random>

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using Row = quota::BudgetUsage::Row;

constexpr int kBudgets = 6;
constexpr int kNamespaceCount = 5;

// Random trees, edits and writes, each of which the ledger must answer as the model does.
class RandomForest {
 public:
  explicit RandomForest(unsigned seed) : random_(seed) {
    for (int i = 0; i < kBudgets; ++i) EditBudget(i);
    for (int i = 0; i < kNamespaceCount; ++i) Relabel(i);
  }

  void Step() {
    const int choice = Below(12);
    if (choice == 0) EditBudget(Below(kBudgets));
    if (choice == 1) Relabel(Below(kNamespaceCount));
    if (choice > 1) Write();
    const BudgetModel model = Model();
    for (const Json& budget : model.budgets) {
      if (model.FreeOf(budget) == BudgetModel::kUnlimited) continue;
      const auto figure = [&](quota::Quantity Row::*which) {
        return std::stoi(world_.replica().Figure(which, budget["metadata"]["name"]));
      };
      ASSERT_EQ(std::tuple(figure(&Row::used), figure(&Row::borrowed), figure(&Row::free)),
                std::tuple(model.Used(budget), model.Borrowed(budget), model.FreeWithin(budget)));
    }
    CheckFeed();
  }

  int admitted = 0;
  int denied = 0;
  int statuses_spared = 0;

 private:
  // The status of a Budget changes no more than the feed says.
  void CheckFeed() {
    const service::Reports& reports = world_.service().reports;
    std::set<std::string> changed = reports.Changes(&quota::Feed::budgets, changed_, world_.now()).value();
    if (!reports.Changes(&quota::Feed::shapes, reshaped_, world_.now()).value().empty())
      changed.insert(quota::kEverything);
    const std::map<std::string, bool> showing = reports.BudgetsThatShow(changed);
    for (const quota::BudgetUsage& usage : reports.Budgets()) {
      quota::BudgetStatus last = std::exchange(statuses_[usage.budget.name], usage.status);
      const auto only_free = showing.find(usage.budget.name);
      if (only_free != showing.end() && !only_free->second) continue;
      if (only_free != showing.end()) last.free = usage.status.free;
      ASSERT_TRUE(usage.status == last) << usage.budget.name;
      ++statuses_spared;
    }
  }

  int Below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }

  // A parent has a lower number, so there is no cycle.
  void EditBudget(int number) {
    Json budget = Budget("b" + std::to_string(number), "{}", Below(4) > 0 ? "t" + std::to_string(Below(3)) : "");
    budget["metadata"]["creationTimestamp"] = "202" + std::to_string(number * 5 % 4) + "-01-01T00:00:00Z";
    if (number > 0 && Below(6) > 0) budget["spec"]["parent"] = "b" + std::to_string(Below(number));
    for (const auto& [field, odds] :
         {std::pair{"nominal", 8}, {"borrowingLimit", 4}, {"lendingLimit", 5}, {"namespaceLimit", 2}}) {
      if (Below(10) < odds) budget["spec"][field]["cpu"] = Below(12);
    }
    world_.Given({budget});
  }

  void Relabel(int number) {
    world_.Given({TeamNamespace("n" + std::to_string(number), "t" + std::to_string(Below(4)))});
  }

  // At or just past the edge, which is where a wrong rule shows.
  void Write() {
    const std::string ns = "n" + std::to_string(Below(kNamespaceCount));
    const std::string name = "w" + std::to_string(Below(2));
    const int free = Model().Free(ns);
    int& size = sizes_[ns][name];
    const int wanted = Below(3) == 0 ? Below(size + 2) : size + std::min(free, 9) + Below(2);
    const bool fits = world_.Fits(InNamespace(Binding(name, wanted), ns));
    ASSERT_EQ(fits, wanted - size <= free)
        << ns << " from " << size << " to " << wanted << " under " << Json(Model().budgets);
    if (fits) size = wanted;
    ++(fits ? admitted : denied);
  }

  BudgetModel Model() {
    BudgetModel model{"cpu", world_.api().All("Budget"), world_.api().All("Namespace")};
    for (const auto& [ns, sizes] : sizes_) {
      for (const auto& [name, size] : sizes) model.used[ns] += size;
    }
    return model;
  }

  std::mt19937 random_;
  World world_;
  std::map<std::string, std::map<std::string, int>> sizes_;
  service::Reports::Cursor changed_;
  service::Reports::Cursor reshaped_;
  std::map<std::string, quota::BudgetStatus> statuses_;
};

TEST(BudgetRule, RandomTreesAndWritesAgreeWithANaiveModel) {
  int admitted = 0;
  int denied = 0;
  for (int seed = 1; seed <= Setting("FEDQUOTA_BUDGET_SEEDS", 25); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RandomForest forest(seed);
    for (int step = 0; step < 40; ++step) ASSERT_NO_FATAL_FAILURE(forest.Step());
    admitted += forest.admitted;
    denied += forest.denied;
    EXPECT_GT(forest.statuses_spared, 40);
  }
  EXPECT_GT(denied, admitted / 10);
  EXPECT_GT(admitted, denied);
}

}  // namespace
}  // namespace fedquota::test
