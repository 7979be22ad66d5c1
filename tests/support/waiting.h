#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace fedquota::test {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace): every test uses them

// Polls until `get()` gives `wanted`, and returns the last value. The limit is far above any real delay: it ends a
// failing test, and measures nothing.
template <typename Get, typename Wanted>
auto Await(Get get, const Wanted& wanted, std::chrono::seconds limit = 30s) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  auto value = get();
  while (!(value == wanted) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(20ms);
    value = get();
  }
  return value;
}

// For set-up, without which a test cannot go on.
inline void Require(const std::string& what, const std::function<bool()>& condition,
                    std::chrono::seconds limit = 120s) {
  if (!Await(condition, true, limit)) throw std::runtime_error("timed out waiting for " + what);
}

// Runs `task(0)` to `task(count - 1)` on that many threads, and counts how often each result came.
inline std::map<int, int> InParallel(int count, int threads, const std::function<int(int)>& task) {
  std::map<int, int> results;
  std::mutex mutex;
  std::atomic<int> next = 0;
  std::vector<std::jthread> workers(threads);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (int i = next++; i < count; i = next++) {
        const int result = task(i);
        const std::lock_guard lock(mutex);
        ++results[result];
      }
    });
  }
  workers.clear();
  return results;
}

}  // namespace fedquota::test

#define EXPECT_SOON_EQ(expression, wanted) \
  EXPECT_EQ(::fedquota::test::Await([&] { return (expression); }, wanted), wanted)
#define ASSERT_SOON_EQ(expression, wanted) \
  ASSERT_EQ(::fedquota::test::Await([&] { return (expression); }, wanted), wanted)
