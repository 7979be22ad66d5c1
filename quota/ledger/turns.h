#pragma once

#include <mutex>

namespace fedquota::quota {

// A mutex that a long job cannot keep from a review. A plain one is not fair: a job that lets go of it has it again
// before the review that it woke can run. So whoever has to wait holds the door, and a job always goes through it.
class Turns {
 public:
  std::unique_lock<std::mutex> Take() {
    std::unique_lock lock(mutex_, std::try_to_lock);
    return lock ? std::move(lock) : TakeAfterOthers();
  }

  // For each step of a long job.
  std::unique_lock<std::mutex> TakeAfterOthers() {
    const std::lock_guard door(door_);
    return std::unique_lock(mutex_);
  }

 private:
  std::mutex door_;
  std::mutex mutex_;
};

}  // namespace fedquota::quota
