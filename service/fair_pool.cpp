#include "service/fair_pool.h"

#include <utility>

namespace fedquota::service {

FairPool::FairPool(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this](const std::stop_token& stop) { Run(stop); });
}

void FairPool::Stop() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
  std::map<std::string, std::deque<Task>> dropped;
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  dropped.swap(tasks_);
}

void FairPool::Submit(const std::string& ns, Task task) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  const auto [tasks, idle] = tasks_.try_emplace(ns);
  tasks->second.push_back(std::move(task));
  if (!idle) return;
  line_.push_back(ns);
  arrived_.notify_one();
}

bool FairPool::Busy(const std::string& ns) const {
  const std::lock_guard lock(mutex_);
  return tasks_.contains(ns);
}

void FairPool::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (arrived_.wait(lock, stop, [&] { return !line_.empty(); }) && !stop.stop_requested()) {
    const auto tasks = tasks_.find(line_.front());
    line_.pop_front();
    Task task = std::move(tasks->second.front());
    tasks->second.pop_front();
    lock.unlock();
    std::exchange(task, nullptr)(stop);
    lock.lock();
    if (tasks->second.empty()) {
      tasks_.erase(tasks);
    } else {
      line_.push_back(tasks->first);
    }
  }
}

}  // namespace fedquota::service
