#pragma once

#include <vector>

#include "controller/metric_families.h"
#include "service/reports.h"

namespace fedquota::controller {

inline constexpr size_t kMaxUsageSeriesInNamespace = 1000;
inline constexpr size_t kMaxLabelsInNamespace = 32;

// Adds what `fedquota report` is made from, in `most` series at most. A replica that is not ready adds none, so its
// partial figures never become history.
void AddUsage(const service::Reports& reports, const std::vector<quota::BudgetUsage>& budgets, size_t most,
              Families& families);

}  // namespace fedquota::controller
