#include <gmock/gmock.h>

#include <random>

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/queue_world.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

// Two teams with no nominal always have work waiting for a pool of 12 CPU. The first begins with all of it.
std::pair<int, int> Shares(const std::string& weights_of_b, unsigned seed) {
  QueueWorld world;
  world.Given({Budget("pool", "nominal: {cpu: 12}"), Budget("a", "{parent: pool, whenFull: Queue}", "a"),
               TeamNamespace("a", "a"),
               Budget("b", "{parent: pool, whenFull: Queue, weight: " + weights_of_b + '}', "b"),
               TeamNamespace("b", "b")});
  int number = 0;
  const auto submit = [&](const std::string& ns) {
    world.Submit(InNamespace(Job(ns + std::to_string(++number), 1), ns));
  };
  for (int i = 0; i < 14; ++i) submit("a");
  for (int i = 0; i < 2; ++i) submit("b");
  std::mt19937 random(seed);
  for (int step = 0; step < 40; ++step) {
    const QueueWorld::Names running = world.Running();
    const std::string& name = running.at(random() % running.size());
    world.Finish(name, name.substr(0, 1));
    submit(world.started.back().substr(0, 1));
  }
  const auto used = [&](const char* budget) {
    return std::stoi(world.replica().Figure(&quota::BudgetUsage::Row::borrowed, budget));
  };
  return {used("a"), used("b")};
}

TEST(Shares, BorrowedSharesConvergeToTheWeights) {
  for (const unsigned seed : {1U, 2U}) {
    EXPECT_EQ(Shares("3", seed), std::pair(3, 9));
    EXPECT_EQ(Shares("1", seed), std::pair(6, 6));
  }
}

}  // namespace
}  // namespace fedquota::test
