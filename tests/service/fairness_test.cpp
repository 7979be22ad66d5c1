#include <gmock/gmock.h>

#include <filesystem>
#include <future>

#include "service/fair_pool.h"
#include "service/fair_slots.h"
#include "tests/support/waiting.h"
#include "tests/support/world.h"

namespace fedquota::test {

namespace {

using quota::Outcome;

TEST(FairSlots, EachNamespaceLeavesAsManyAsItTakes) {
  service::FairSlots slots(16);
  std::vector<int> taken;
  for (const char* ns : {"a", "b", "c", "d"}) {
    for (taken.push_back(0); slots.Take(ns);) ++taken.back();
  }
  EXPECT_THAT(taken, testing::ElementsAre(8, 4, 2, 1));
  EXPECT_FALSE(slots.Take("e", 2));
  slots.Return("a", 8);
  EXPECT_TRUE(slots.Take("e", 9));
}

TEST(FairPool, ANamespaceWhoseTasksHangTakesOneThreadOnly) {
  std::promise<void> release;
  std::atomic<int> begun = 0;
  std::atomic<int> others = 0;
  service::FairPool pool(2);
  const std::shared_future<void> released = release.get_future();
  for (int i = 0; i < 5; ++i) {
    pool.Submit("slow", [&](const std::stop_token& /*stop*/) {
      ++begun;
      released.wait();
    });
  }
  for (const char* ns : {"a", "b", "a"}) pool.Submit(ns, [&](const std::stop_token& /*stop*/) { ++others; });
  EXPECT_SOON_EQ(others.load(), 3);
  EXPECT_SOON_EQ(begun.load(), 1);
  release.set_value();
  EXPECT_SOON_EQ(pool.Busy("slow"), false);
  EXPECT_EQ(begun, 5);
}

TEST(ClusterPools, MembersThatHaveLeftKeepNoThreadsAndABusyOneKeepsItsOwn) {
  const auto threads = [] { return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")); };
  constexpr int kKept = service::ClusterPools::kMostIdlePools;
  std::promise<void> release;
  std::atomic<int> done = 0;
  const std::future<void> released = release.get_future();
  service::ClusterPools pools(4);
  pools.Submit("slow", "team", [&](const std::stop_token& /*stop*/) { released.wait(); });
  const auto before = threads();
  for (int i = 0; i < 4 * kKept; ++i) {
    const std::string member = "m" + std::to_string(i);
    pools.Submit(member, "team", [&](const std::stop_token& /*stop*/) { ++done; });
    while (pools.Busy(member, "team")) std::this_thread::yield();
  }
  EXPECT_EQ(done, 4 * kKept);
  EXPECT_SOON_EQ(threads() <= before + kKept, true);
  EXPECT_TRUE(pools.Busy("slow", "team"));
  release.set_value();
}

Json Wide(const std::string& name, int resources, int cluster_count) {
  Strings request;
  for (int i = 0; i < resources; ++i) request["example.com/r" + std::to_string(i)] = "1";
  Clusters clusters;
  for (int i = 0; i < cluster_count; ++i) clusters["m" + std::to_string(i)] = 1;
  return Binding(name, request, clusters);
}

TEST(WideObjects, OnePastTheLimitIsRefusedWithItsFigures) {
  World world;
  EXPECT_EQ(world.Admit(Wide("b", 31, 131)).verdict.message,
            "63 resource figures on each of 131 clusters are more than the limit of 8192 in all");
  EXPECT_TRUE(world.Fits(Wide("b", 31, 130)));
}

TEST(WideObjects, ANamespaceThatWritesThemFastIsPacedAndItsNeighbourIsNot) {
  World world;
  ASSERT_TRUE(world.Admit(Wide("a", 31, 130), true).verdict.admitted());
  ASSERT_TRUE(world.Admit(Wide("b", 31, 130), true).verdict.admitted());
  const quota::Verdict paced = world.Admit(Wide("c", 31, 130), true).verdict;
  EXPECT_EQ(paced.outcome, Outcome::kThrottled);
  EXPECT_TRUE(world.Fits(With(Binding("b", 1), "metadata: {namespace: other}")));
  world.Advance(paced.retry_after);
  EXPECT_TRUE(world.Admit(Wide("c", 31, 130), true).verdict.admitted());
}

TEST(WideObjects, TotalsWithManyLinesSurviveARestartAndLeaveNoRowBehind) {
  World world;
  world.Given({Quota({{"example.com/r1", "1000"}}), Wide("a", 4, 100), Wide("b", 4, 20), Wide("a", 4, 50)});
  world.Restart();
  world.Sync();
  EXPECT_EQ(world.Used("example.com/r1"), "70");
  for (const char* name : {"a", "b"}) world.Delete(Binding(name, 1));
  for (const auto& [key, value] : world.memory.rows)
    EXPECT_FALSE(key.starts_with("u/") || key.starts_with("t/")) << key;
}

}  // namespace

}  // namespace fedquota::test
