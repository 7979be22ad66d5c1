#include "cli/history/period.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

void AddRow(const Row& more, Row& row) {
  row.peak = std::max(row.peak, more.peak);
  for (const auto sum : {&Row::hours, &Row::borrowed_hours, &Row::subtree_hours, &Row::limited_hours, &Row::limit_hours,
                         &Row::denials, &Row::waiting_hours, &Row::repeated_hours})
    row.*sum += more.*sum;
}

}  // namespace

std::map<RowKey, Row> Period::ByTree() const {
  std::map<RowKey, Row> split;
  for (auto [key, row] : std::vector<std::pair<RowKey, Row>>(rows.begin(), rows.end())) {
    for (const std::string& budget : Split(std::string(key.budget), ',')) {
      key.budget = budget;
      AddRow(row, split[key]);
    }
  }
  for (const auto& [key, peak] : peaks_in_trees) {
    if (split.contains(key)) split.at(key).peak = std::max(split.at(key).peak, std::optional(peak));
  }
  return split;
}

void Period::Add(const Period& part) {
  covered_hours += part.covered_hours;
  dropped_series = std::max(dropped_series, part.dropped_series);
  for (const Span& gap : part.gaps) {
    if (!gaps.empty() && gaps.back().to == gap.from) {
      gaps.back().to = gap.to;
    } else {
      gaps.push_back(gap);
    }
  }
  for (const auto& [key, more] : part.rows) AddRow(more, rows[key]);
  for (const auto& [key, resource] : part.flavors) flavors[key] = resource;
  for (const auto& [key, peak] : part.peaks_in_trees) peaks_in_trees[key] = std::max(peaks_in_trees[key], peak);
  if (part.covered_hours > 0) hours_left = part.hours_left;
  for (const auto& [key, more] : part.limits) {
    LimitUse& use = limits.try_emplace(key, more).first->second;
    use = {std::min(use.least_limit, more.least_limit), std::max(use.peak, more.peak),
           std::max(use.most_lent, more.most_lent), more.parent};
  }
  for (const auto& [ns, more] : part.refusals) {
    Refusals& sum = refusals[ns];
    sum.budgets = more.budgets;
    sum.waiting_hours += more.waiting_hours;
    for (const auto& [resource, count] : more.denials) sum.denials[resource] += count;
  }
}

}  // namespace fedquota::cli
