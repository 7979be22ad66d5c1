#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "controller/controller.h"
#include "metrics/denial_counts.h"

namespace fedquota::metrics {

// At most this many devices get series of their own. The counts by driver always cover all.
inline constexpr size_t kMaxDevicesInMetrics = 1000;

class Collector {
 public:
  // `usage_series` is the most series that reports get.
  Collector(const controller::Controller& controller, const service::Service& service, size_t usage_series)
      : controller_(controller), service_(service), usage_series_(usage_series) {}

  // Takes a decision of the webhook. Any thread may call these two.
  void Record(const quota::Object& object, const quota::Verdict& verdict);
  // Reads all afresh, so a series goes when its object does.
  std::vector<prometheus::MetricFamily> Collect() const;

 private:
  const controller::Controller& controller_;
  const service::Service& service_;
  const size_t usage_series_;
  DenialCounts denials_;
};

}  // namespace fedquota::metrics
