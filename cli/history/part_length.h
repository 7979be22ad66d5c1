#pragma once

#include <chrono>
#include <optional>

#include "kube/backoff.h"

namespace fedquota::cli {

// How much time one query may cover. It is halved when Prometheus fails a query, and doubled again after successes, so
// that a passing overload does not slow the rest of a report.
class PartLength {
 public:
  std::chrono::milliseconds longest() const { return longest_; }

  void Succeeded(std::chrono::milliseconds length);
  // Returns the pause before the next try, or nothing if a shorter part would not help.
  std::optional<Duration> Failed(std::chrono::milliseconds length, const kube::Error& error);

 private:
  std::chrono::milliseconds longest_ = std::chrono::hours(25);
  int successes_ = 0;         // at this length
  int successes_needed_ = 1;  // to double it; more each time that a doubled length has failed at once
  bool just_doubled_ = false;
  kube::Backoff backoff_;
};

}  // namespace fedquota::cli
