#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "base/time.h"

namespace fedquota::service {

// Limits how much of something costly each namespace gets. What it uses is a debt, counted in the time that it takes to
// pay off, and it may owe up to `credit`.
class Pace {
 public:
  explicit Pace(Duration credit) : credit_(credit) {}

  void Charge(const std::string& ns, Duration debt, Instant now) {
    if (paid_at_.size() >= sweep_at_) {
      std::erase_if(paid_at_, [&](const auto& item) { return item.second <= now; });
      sweep_at_ = 2 * paid_at_.size() + 16;
    }
    Instant& paid_at = paid_at_[ns];
    paid_at = std::max(paid_at, now) + debt;
  }

  // How long until the namespace is within its credit again.
  Duration Wait(const std::string& ns, Instant now) const {
    const auto paid_at = paid_at_.find(ns);
    return paid_at == paid_at_.end() ? Duration() : std::max(paid_at->second - now - credit_, Duration());
  }

 private:
  const Duration credit_;
  std::map<std::string, Instant> paid_at_;
  size_t sweep_at_ = 0;
};

}  // namespace fedquota::service
