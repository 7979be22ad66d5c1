#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace fedquota::service {

// Threads for work that may be slow. A namespace has one of them at a time and then goes to the back of the line, so it
// cannot hold up the others however much it has to do. Threads start when they are first needed. A task's exception is
// contained. Any thread may call it.
class FairPool {
 public:
  using Task = std::function<void(const std::stop_token&)>;

  explicit FairPool(size_t most_threads) : most_threads_(most_threads) {}
  FairPool(const FairPool&) = delete;
  FairPool& operator=(const FairPool&) = delete;
  ~FairPool() { Stop(); }

  // Stops the tasks that run, and drops the rest and any that come later.
  void Stop();

  void Submit(const std::string& ns, Task task);
  // Whether a task of the namespace waits or runs.
  bool Busy(const std::string& ns) const;
  bool Idle() const;

 private:
  void Run(const std::stop_token& stop);

  const size_t most_threads_;
  mutable std::mutex mutex_;                       // guards all below
  std::map<std::string, std::deque<Task>> tasks_;  // a namespace stays here while its last task runs
  std::deque<std::string> line_;
  bool stopped_ = false;
  std::condition_variable_any arrived_;
  std::vector<std::jthread> threads_;
};

// A FairPool for each cluster, so that a slow cluster takes no thread from another. Any thread may call it.
class ClusterPools {
 public:
  // Members come and go, so a pool past this many ends the idle ones.
  static constexpr size_t kMostIdlePools = 32;

  explicit ClusterPools(size_t most_threads_each) : most_threads_(most_threads_each) {}

  void Submit(const std::string& cluster, const std::string& ns, FairPool::Task task);
  bool Busy(const std::string& cluster, const std::string& ns) const;
  void Stop();

 private:
  const size_t most_threads_;
  mutable std::mutex mutex_;  // guards the two below
  std::map<std::string, FairPool> pools_;
  bool stopped_ = false;
};

}  // namespace fedquota::service
