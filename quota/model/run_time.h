#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace fedquota::quota {

// On a workload, or on a quota for all its work that ends.
inline constexpr const char* kMaxRunTimeAnnotation = "fedquota.io/max-run-time";

// The shorter of two limits, where none is no limit.
inline std::optional<int64_t> Shorter(std::optional<int64_t> a, std::optional<int64_t> b) {
  return a && b ? std::min(a, b) : std::max(a, b);
}

// What a workload says of how long it may run, in seconds.
struct RunTime {
  bool ends = false;                  // the workload is of a kind that runs once, so a limit's maxRunTime holds for it
  std::optional<int64_t> deadline{};  // its activeDeadlineSeconds, which its own controller keeps to
  std::optional<int64_t> stated{};    // its annotation

  bool MayBeLimited() const { return ends || stated; }
  // The time after which fedquota ends the workload. `cap` is the maxRunTime of its limits.
  std::optional<int64_t> Enforced(std::optional<int64_t> cap) const { return ends ? Shorter(stated, cap) : stated; }
  // The time after which the workload has ended in any case.
  std::optional<int64_t> Limit(std::optional<int64_t> cap) const { return Shorter(Enforced(cap), deadline); }
  // Becomes a limit that is no shorter than either.
  void Lengthen(const RunTime& other) {
    deadline = deadline && other.deadline ? std::max(deadline, other.deadline) : std::nullopt;
    stated = stated && other.stated ? std::max(stated, other.stated) : std::nullopt;
  }
  bool operator==(const RunTime&) const = default;
};

}  // namespace fedquota::quota
