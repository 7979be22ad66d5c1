#include "service/fair_pool.h"

#include <algorithm>
#include <utility>

#include "base/contained.h"

namespace fedquota::service {

void FairPool::Stop() {
  std::vector<std::jthread> threads;
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    threads.swap(threads_);
  }
  for (std::jthread& thread : threads) thread.request_stop();
  threads.clear();
  std::map<std::string, std::deque<Task>> dropped;
  const std::lock_guard lock(mutex_);
  dropped.swap(tasks_);
}

void FairPool::Submit(const std::string& ns, Task task) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  const auto [tasks, idle] = tasks_.try_emplace(ns);
  tasks->second.push_back(std::move(task));
  if (!idle) return;
  line_.push_back(ns);
  if (threads_.size() < std::min(most_threads_, tasks_.size()))
    threads_.emplace_back([this](const std::stop_token& stop) { Run(stop); });
  arrived_.notify_one();
}

bool FairPool::Busy(const std::string& ns) const {
  const std::lock_guard lock(mutex_);
  return tasks_.contains(ns);
}

bool FairPool::Idle() const {
  const std::lock_guard lock(mutex_);
  return tasks_.empty();
}

void FairPool::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (arrived_.wait(lock, stop, [&] { return !line_.empty(); }) && !stop.stop_requested()) {
    const auto tasks = tasks_.find(line_.front());
    line_.pop_front();
    Task task = std::move(tasks->second.front());
    tasks->second.pop_front();
    lock.unlock();
    Contained("a task", [&] { std::exchange(task, nullptr)(stop); });
    lock.lock();
    if (tasks->second.empty()) {
      tasks_.erase(tasks);
    } else {
      line_.push_back(tasks->first);
    }
  }
}

void ClusterPools::Submit(const std::string& cluster, const std::string& ns, FairPool::Task task) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  if (pools_.size() >= kMostIdlePools && !pools_.contains(cluster))
    std::erase_if(pools_, [](const auto& pool) { return pool.second.Idle(); });
  pools_.try_emplace(cluster, most_threads_).first->second.Submit(ns, std::move(task));
}

bool ClusterPools::Busy(const std::string& cluster, const std::string& ns) const {
  const std::lock_guard lock(mutex_);
  const auto pool = pools_.find(cluster);
  return pool != pools_.end() && pool->second.Busy(ns);
}

void ClusterPools::Stop() {
  std::vector<FairPool*> pools;
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    for (auto& [cluster, pool] : pools_) pools.push_back(&pool);
  }
  for (FairPool* pool : pools) pool->Stop();
}

}  // namespace fedquota::service
