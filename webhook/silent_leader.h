#pragma once

#include <chrono>
#include <mutex>
#include <string>

#include "base/time.h"

namespace fedquota::webhook {

// Remembers a leader that has not answered for a paid pod, so that the pods which follow do not each wait for it.
// Its successor is asked at once, since only a leader knows of the pods that are in flight.
class SilentLeader {
 public:
  static constexpr std::chrono::seconds kRest{3};

  void Note(const std::string& address, Instant now) {
    const std::scoped_lock lock(mutex_);
    address_ = address;
    until_ = now + kRest;
  }

  bool Is(const std::string& address, Instant now) const {
    const std::scoped_lock lock(mutex_);
    return now < until_ && address == address_;
  }

 private:
  mutable std::mutex mutex_;
  std::string address_;
  Instant until_;
};

}  // namespace fedquota::webhook
