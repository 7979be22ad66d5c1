#pragma once

#include <atomic>
#include <cstdint>

namespace fedquota::controller {

// What the controller's parts count, for the metrics.
struct Counters {
  std::atomic<uint64_t> drift = 0;
  std::atomic<uint64_t> recounts = 0;
  std::atomic<uint64_t> holds_expired = 0;
  std::atomic<uint64_t> store_failures = 0;
  std::atomic<uint64_t> status_writes = 0;
  std::atomic<uint64_t> event_writes = 0;
  std::atomic<uint64_t> taint_writes = 0;
  std::atomic<uint64_t> handover_writes = 0;
  std::atomic<uint64_t> binding_writes = 0;
  std::atomic<uint64_t> member_writes = 0;
  std::atomic<uint64_t> view_writes = 0;
  std::atomic<uint64_t> hour_writes = 0;
  std::atomic<uint64_t> hour_failures = 0;
  std::atomic<uint64_t> member_failures = 0;
  std::atomic<uint64_t> view_failures = 0;
};

}  // namespace fedquota::controller
