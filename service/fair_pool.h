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
// cannot hold up the others however much it has to do. Any thread may call it.
class FairPool {
 public:
  using Task = std::function<void(const std::stop_token&)>;

  explicit FairPool(int threads);
  FairPool(const FairPool&) = delete;
  FairPool& operator=(const FairPool&) = delete;
  ~FairPool() { Stop(); }

  // Stops the tasks that run, and drops the rest and any that come later.
  void Stop();

  void Submit(const std::string& ns, Task task);
  // Whether a task of the namespace waits or runs.
  bool Busy(const std::string& ns) const;

 private:
  void Run(const std::stop_token& stop);

  mutable std::mutex mutex_;                       // guards the three below
  std::map<std::string, std::deque<Task>> tasks_;  // a namespace stays here while its last task runs
  std::deque<std::string> line_;
  bool stopped_ = false;
  std::condition_variable_any arrived_;
  std::vector<std::jthread> threads_;
};

}  // namespace fedquota::service
