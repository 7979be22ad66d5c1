#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "controller/controller.h"

namespace fedquota::controller {

// At most this many devices get series of their own. The counts by driver always cover all.
inline constexpr size_t kMaxDevicesInMetrics = 1000;

// Read afresh at each scrape, so a series goes when its object does.
std::vector<prometheus::MetricFamily> CollectMetrics(const Controller& controller, const service::Service& service);

}  // namespace fedquota::controller
