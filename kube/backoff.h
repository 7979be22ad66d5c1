#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <random>
#include <stop_token>

#include "kube/transport.h"

namespace fedquota::kube {

// Returns false if a stop cut it short.
inline bool Sleep(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

// Between half of `duration` and all of it, so that replicas and watches do not act in step.
inline Duration Jittered(Duration duration) {
  thread_local std::minstd_rand random(std::random_device{}());
  return Duration(std::uniform_int_distribution<Duration::rep>(duration.count() / 2, duration.count())(random));
}

class Backoff {
 public:
  // The wait before the next try: about twice the last, and never less than the server asked for.
  Duration Next(const Error& error) {
    ceiling_ = std::clamp<Duration>(ceiling_ * 2, kFirst, kLongest);
    return std::max<Duration>(Jittered(ceiling_), error.retry_after);
  }
  void Reset() { ceiling_ = {}; }

 private:
  static constexpr std::chrono::milliseconds kFirst{100};
  static constexpr std::chrono::seconds kLongest{4};

  Duration ceiling_{};
};

}  // namespace fedquota::kube
