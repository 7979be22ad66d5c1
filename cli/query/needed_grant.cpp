#include "cli/query/needed_grant.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/time.h"
#include "quota/karmada/runs.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {

namespace {

// For work with no run-time limit.
constexpr int64_t kUsualLength = 3 * kSecondsInDay;

struct Raise {
  quota::Amounts nominal;  // by the keys as they are spelt
  quota::Amounts hours;
};

// Work with no run-time limit needs only that some hours are left. It gets enough for the length of the Grant.
quota::Quantity HoursFor(const quota::Limits& limits, const quota::Evaluation& evaluation,
                         const quota::Shortfall::Figures& figures) {
  double hours = figures.Missing().ToDouble();
  if (figures.requested.IsZero()) {
    quota::Amounts wanted;
    for (const quota::Charge& charge : evaluation.demand.wanted)
      wanted.Raise(limits.flavors()->Measure(charge, quota::Unplaced::kCounted));
    hours += wanted[figures.limit.resource].ToDouble() / limits.flavors()->UnitOf(figures.limit.resource).size *
             kUsualLength / kSecondsInHour;
  }
  // Hours go on being spent until the Grant is applied.
  return quota::Quantity::Near(std::floor(hours) + 1);
}

}  // namespace

Json GrantsFor(const quota::Limits& limits, const quota::Evaluation& evaluation, const std::string& subject) {
  std::map<std::string, Raise> needs;
  for (const quota::Shortfall& shortfall : evaluation.shortfalls) {
    if (shortfall.enforcement != quota::Enforcement::kDeny) continue;
    if (!shortfall.Shared()) return Json::array();
    // A Budget's own nominal adds to the room of all above it, while hours are each Budget's own.
    Raise& need = needs[shortfall.OfHours() || shortfall.through.empty() ? shortfall.id.name : shortfall.through];
    for (const quota::Shortfall::Figures& figures : shortfall.exceeded) {
      if (shortfall.OfHours()) need.hours.Raise(figures.limit.key, HoursFor(limits, evaluation, figures));
      if (!shortfall.OfHours()) need.nominal.Raise(figures.limit.key, figures.Missing());
    }
  }
  const std::optional<quota::TimedRun> run = quota::RunOf(evaluation.entry, &evaluation.write.object);
  const int64_t length =
      (run ? run->time.Limit(limits.MaxRunTimeOf(evaluation.key.ns)) : std::nullopt).value_or(kUsualLength);
  const int64_t end = (limits.seconds() + length) / kSecondsInHour * kSecondsInHour + 2 * kSecondsInHour;
  Json grants = Json::array();
  for (const auto& [budget, need] : needs) {
    Json spec = {{"budget", budget}, {"end", FormatSeconds(end)}, {"reason", "for " + subject}};
    if (!need.nominal.empty()) spec["nominal"] = quota::AmountsJson(need.nominal);
    for (const auto& [key, hours] : need.hours) spec["hours"][key] = quota::FormatHours(hours);
    const std::string name = budget.substr(0, 200) + '-' + Digest(subject + std::to_string(end));
    grants.push_back({{"apiVersion", "fedquota.io/v1alpha1"},
                      {"kind", "Grant"},
                      {"metadata", {{"name", name}}},
                      {"spec", std::move(spec)}});
  }
  return grants;
}

}  // namespace fedquota::cli
