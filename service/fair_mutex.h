#pragma once

#include <mutex>

namespace fedquota::service {

// A mutex that a long job cannot keep from a review. A plain one is not fair: a job that lets go of it has it again
// before the review that it woke can run. So whoever has to wait holds the door, and a job always goes through it.
class FairMutex {
 public:
  std::unique_lock<std::mutex> Lock() {
    std::unique_lock lock(mutex_, std::try_to_lock);
    return lock ? std::move(lock) : LockAfterOthers();
  }

  // For each step of a long job.
  std::unique_lock<std::mutex> LockAfterOthers() {
    const std::lock_guard door(door_);
    return std::unique_lock(mutex_);
  }

 private:
  std::mutex door_;
  std::mutex mutex_;
};

}  // namespace fedquota::service
