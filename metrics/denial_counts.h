#pragma once

#include <map>
#include <mutex>
#include <random>
#include <string>

#include "base/time.h"
#include "metrics/families.h"

namespace fedquota::metrics {

// Denials by namespace and resource, for reports. Each count has a label of its own, `run`, so no series ever starts
// again from zero and a report can tell exactly what each has added. Any thread may call it.
class DenialCounts {
 public:
  void Count(const std::string& ns, const std::string& resource, Instant now);
  void AddTo(Families& families) const;

 private:
  struct Run {
    std::string id;
    uint64_t count = 0;
    Instant last;
  };

  mutable std::mutex mutex_;  // guards all below
  std::map<std::pair<std::string, std::string>, Run> runs_;
  Instant next_sweep_;
  std::mt19937 random_{std::random_device{}()};
};

}  // namespace fedquota::metrics
