#include "metrics/denial_counts.h"

#include <fmt/format.h>

namespace fedquota::metrics {
namespace {

// A count that has not grown for this long is forgotten, since its namespace may have gone.
constexpr std::chrono::hours kKeptFor{24};

}  // namespace

void DenialCounts::Count(const std::string& ns, const std::string& resource, Instant now) {
  const std::lock_guard lock(mutex_);
  if (now >= next_sweep_) {
    std::erase_if(runs_, [&](const auto& item) { return now - item.second.last > kKeptFor; });
    next_sweep_ = now + std::chrono::hours(1);
  }
  Run& run = runs_[{ns, resource}];
  if (run.count++ == 0) run.id = fmt::format("{:08x}", random_());
  run.last = now;
}

void DenialCounts::AddTo(Families& families) const {
  MetricFamily& family =
      families.Counter("namespace_denials_total", "Denied writes, by the first resource that did not fit.");
  const std::lock_guard lock(mutex_);
  for (const auto& [key, run] : runs_)
    Add(family, {{"namespace", key.first}, {"resource", key.second}, {"run", run.id}}, run.count);
}

}  // namespace fedquota::metrics
