#include "cli/history/part_length.h"

#include <utility>

namespace fedquota::cli {
namespace {

constexpr std::chrono::seconds kShortestPart{2};
constexpr int kTooManySamples = 422;
// Prometheus answers 503 when a query times out, but also while it starts or is overloaded. A proxy answers 504.
constexpr int kServiceUnavailable = 503;
constexpr int kGatewayTimeout = 504;

}  // namespace

void PartLength::Succeeded(std::chrono::milliseconds length) {
  backoff_.Reset();
  if (length < longest_) return;
  just_doubled_ = ++successes_ >= successes_needed_;
  if (!just_doubled_) return;
  longest_ *= 2;
  successes_ = 0;
}

std::optional<Duration> PartLength::Failed(std::chrono::milliseconds length, const kube::Error& error) {
  const bool overloaded = error.code == kServiceUnavailable || error.code == kGatewayTimeout;
  if ((!overloaded && error.code != kTooManySamples) || length <= kShortestPart) return std::nullopt;
  if (std::exchange(just_doubled_, false)) successes_needed_ *= 4;
  longest_ = length / 2;
  successes_ = 0;
  return overloaded ? backoff_.Next(error) : Duration();
}

}  // namespace fedquota::cli
