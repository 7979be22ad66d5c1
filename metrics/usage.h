#pragma once

#include <array>
#include <vector>

#include "metrics/families.h"
#include "service/reports.h"

namespace fedquota::metrics {

inline constexpr size_t kMaxUsageSeriesInNamespace = 1000;
inline constexpr size_t kMaxLabelsInNamespace = 32;
// The cluster of a series that is the sum over all of them. No cluster can have this name.
inline constexpr const char* kAllClusters = "(all)";

// Monitoring stacks often have a label `cluster` of their own, so usage has the label `member` too. This is its value
// for what is on no cluster.
inline constexpr const char* kNoMember = "(none)";
// fedquota_label_check has each of these labels, with this value.
inline constexpr std::array kLabelsOfBills = {"namespace", "budget", "cluster", "member",
                                              "resource",  "flavor", "label",   "value"};
inline constexpr const char* kLabelCheck = "(check)";

// Adds what `fedquota report` is made from, in `most` series at most. Namespaces share those evenly, and what one does
// not need goes to the others. A namespace that needs more than its share has its clusters added up, and then loses its
// least important series. A replica that is not ready adds none, so its partial figures never become history.
void AddUsage(const service::Reports& reports, const std::vector<quota::BudgetUsage>& budgets, size_t most,
              Families& families);

}  // namespace fedquota::metrics
