#pragma once

#include <map>
#include <mutex>
#include <string>

namespace fedquota::service {

// Places that namespaces share. A namespace may take no more of them than are free, so alone it gets half, and however
// many take their fill, some are left for the next. Any thread may call it.
class FairSlots {
 public:
  explicit FairSlots(size_t count) : free_(count) {}

  bool Take(const std::string& ns, size_t count = 1) {
    const std::lock_guard lock(mutex_);
    const auto taken = taken_.find(ns);
    if ((taken == taken_.end() ? 0 : taken->second) >= free_ || count > free_) return false;
    taken_[ns] += count;
    free_ -= count;
    return true;
  }

  void Return(const std::string& ns, size_t count = 1) {
    const std::lock_guard lock(mutex_);
    if ((taken_.at(ns) -= count) == 0) taken_.erase(ns);
    free_ += count;
  }

 private:
  std::mutex mutex_;  // guards the two below
  size_t free_;
  std::map<std::string, size_t> taken_;
};

}  // namespace fedquota::service
