#include "base/contained.h"

#include <spdlog/spdlog.h>

#include <atomic>

#include "base/time.h"

namespace fedquota {
namespace {

std::atomic<uint64_t> exception_count = 0;
std::atomic<Instant> next_exception_line{};

}  // namespace

void NoteException(std::string_view activity, const char* cause) noexcept {
  ++exception_count;
  const Instant now = std::chrono::steady_clock::now();
  if (now < next_exception_line.load()) return;
  next_exception_line = now + std::chrono::seconds(1);
  spdlog::error("internal error in {}: {}", activity, cause);
}

uint64_t ExceptionCount() { return exception_count; }

}  // namespace fedquota
