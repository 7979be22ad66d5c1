#include "cli/history/report_page.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {

namespace {

std::string GroupOf(const RowKey& key) {
  std::vector<std::string> names = {key.ns, key.budget, key.cluster, key.label};
  std::erase(names, "");
  return names.empty() ? "(none)" : Join(names, " / ");
}

std::string MeasureName(const Period& period, const std::string& resource) {
  const std::string name = quota::WithoutRequests(resource);
  return period.UnitOf(resource).size > 1 ? name + ", GiB" : name;
}

// The charts of one resource stay together, and the largest of them come first.
std::vector<Chart> LargestFirst(const std::map<RowKey, Chart>& charts) {
  std::vector<Chart> sorted;
  for (const auto& [key, chart] : charts) sorted.push_back(chart);
  std::ranges::stable_sort(sorted, {}, [](const Chart& chart) {
    double sum = 0;
    for (const Step& step : chart.amounts) sum += step.value;
    return std::tuple(chart.limits.empty(), chart.unit, -sum);
  });
  return sorted;
}

}  // namespace

void AddReportCharts(const Period& whole, const std::vector<Period>& parts, const Tariff& tariff, Page& page) {
  std::map<RowKey, Chart> use;
  std::map<RowKey, Chart> left;
  std::map<RowKey, Chart> waiting;
  Chart cost{"All", tariff.currency + " an hour"};
  for (const Period& part : parts) {
    if (part.covered_hours == 0) continue;
    const TimeSpan time{SecondsOf(part.span.from), SecondsOf(part.span.to)};
    for (const auto& [key, row] : part.ByTree()) {
      if (row.waiting_hours > 0)
        waiting.try_emplace(key, Chart{GroupOf(key), "workloads"})
            .first->second.amounts.push_back({time, row.waiting_hours / part.covered_hours});
      if (key.resource.empty() || (IsMinor(key.resource) && row.limit_hours == 0)) continue;
      const double divisor = part.covered_hours * whole.UnitOf(key.resource).size;
      Chart& chart = use.try_emplace(key, Chart{GroupOf(key), MeasureName(whole, key.resource)}).first->second;
      chart.amounts.push_back({time, std::max(row.hours, row.subtree_hours) / divisor});
      if (row.limit_hours > 0) chart.limits.push_back({time, row.limit_hours / divisor});
    }
    for (const auto& [key, hours] : part.hours_left) {
      left.try_emplace({"", key.name, "", "", key.resource},
                       Chart{key.name, "hours of " + MeasureName(whole, key.resource)})
          .first->second.amounts.push_back({time, hours});
    }
    cost.amounts.push_back({time, CostOf(part, tariff) / part.covered_hours});
  }
  page.AddCharts("Use against the limit",
                 "Each step is a mean. The dashed line is the limit or, for a Budget, what it and those below it own.",
                 LargestFirst(use));
  page.AddCharts("Hours left", "At the end of each step.", LargestFirst(left));
  page.AddCharts("Waiting", "The mean number of workloads in the queue.", LargestFirst(waiting));
  if (!tariff.prices.empty()) page.AddCharts("Cost", "At the given prices.", {cost});
}

}  // namespace fedquota::cli
