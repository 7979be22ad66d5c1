#include "cli/history/period.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/model/resource_names.h"

namespace fedquota::cli {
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
  for (const auto& [key, more] : part.rows) {
    Row& row = rows[key];
    row.peak = std::max(row.peak, more.peak);
    for (const auto sum : {&Row::hours, &Row::borrowed_hours, &Row::subtree_hours, &Row::limited_hours,
                           &Row::limit_hours, &Row::denials, &Row::waiting_hours})
      row.*sum += more.*sum;
  }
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

Unit UnitOf(const std::string& resource) {
  // A Flavor's name says nothing of its resource.
  if (quota::IsFlavorKey(resource)) return {"count", 1};
  if (resource.ends_with(".cpu")) return {"core", 1};
  // Only bytes are written in Ki.
  const bool bytes = quota::FormatAmount(resource, quota::Quantity::Of(1024)) == "1Ki";
  return bytes ? Unit{"GiB", 1U << 30U} : Unit{resource.empty() ? "" : "count", 1};
}

std::string FormatNumber(double number, int decimals) {
  std::string text = fmt::format("{:.{}f}", number, decimals);
  if (decimals > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace fedquota::cli
