#include "cli/history/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"

namespace fedquota::cli {
namespace {

// A limit was never approached if its peak is below this part of it, and another's room is worth naming from this.
constexpr double kApproached = 0.5;
constexpr double kWorthNaming = 0.25;

std::string NameOfLimit(const LimitKey& key) {
  return key.ns.empty() ? "Budget " + key.name : fmt::format("Quota {}/{}", key.ns, key.name);
}

std::string Amount(const Period& period, const std::string& resource, double amount) {
  const quota::Unit unit = period.UnitOf(resource);
  return FormatNumber(amount / unit.size, 2) + (unit.size > 1 ? "Gi" : "");
}

bool IsOwn(const Period& day, const std::string& ns, const LimitKey& key) {
  return key.ns.empty() ? (',' + day.refusals.at(ns).budgets + ',').find(',' + key.name + ',') != std::string::npos
                        : key.ns == ns;
}

// The queue's metrics do not say what is waited for, so it is taken to be what the namespace was shortest of.
std::string Fullest(const Period& day, const std::string& ns) {
  std::pair<double, std::string> fullest;
  for (const auto& [key, use] : day.limits) {
    if (IsOwn(day, ns, key) && use.least_limit > 0)
      fullest = std::max(fullest, {use.peak / use.least_limit, key.resource});
  }
  return fullest.second;
}

}  // namespace

void Advice::Note(const Period& day, const std::string& ns, const std::string& resource, double denials,
                  double waiting_hours) {
  // A parent's idle room is its children's.
  std::set<std::string> parents;
  for (const auto& [key, use] : day.limits) parents.insert(use.parent);
  Mismatch found;
  for (const auto& [key, use] : day.limits) {
    if (key.resource != resource || IsOwn(day, ns, key) || (key.ns.empty() && parents.contains(key.name))) continue;
    const double idle = use.least_limit - use.peak - use.most_lent;
    if (idle > found.idle && idle >= kWorthNaming * use.least_limit) found = {0, 0, key, idle};
  }
  if (found.idle == 0) return;
  Mismatch& all = mismatches_[{ns, resource}];
  all.denials += denials;
  all.waiting_hours += waiting_hours;
  if (found.idle > all.idle) std::tie(all.idler, all.idle) = std::pair(found.idler, found.idle);
}

void Advice::AddDay(const Period& day) {
  for (const auto& [ns, refusals] : day.refusals) {
    for (const auto& [resource, count] : refusals.denials) Note(day, ns, resource, count, 0);
    if (refusals.waiting_hours > 0) Note(day, ns, Fullest(day, ns), 0, refusals.waiting_hours);
  }
}

Json Advice::ToJson(const Period& whole, const std::vector<std::string>& namespaces) const {
  std::multimap<double, Json> ranked;
  for (const auto& [key, one] : mismatches_) {
    const auto& [ns, resource] = key;
    std::vector<std::string> troubles;
    if (one.denials > 0)
      troubles.push_back(
          fmt::format("was denied {} {}", FormatNumber(one.denials, 0), one.denials == 1 ? "write" : "writes"));
    if (one.waiting_hours > 0) troubles.push_back(fmt::format("waited {} hours", FormatNumber(one.waiting_hours, 2)));
    ranked.emplace(
        -1 - one.denials - one.waiting_hours,
        Json{{"type", "refusedBesideIdleRoom"},
             {"namespace", ns},
             {"resource", resource},
             {"message",
              fmt::format(
                  "Namespace {} {} for {} while {} left {} idle. Let one Budget lend to the other, or move that room.",
                  ns, Join(troubles, " and "), resource, NameOfLimit(one.idler), Amount(whole, resource, one.idle))}});
  }
  for (const auto& [key, use] : whole.limits) {
    if (use.peak + use.most_lent >= kApproached * use.least_limit ||
        (!namespaces.empty() && std::ranges::count(namespaces, key.ns) == 0))
      continue;
    ranked.emplace(use.peak / use.least_limit,
                   Json{{"type", "neverApproached"},
                        {"namespace", key.ns},
                        {key.ns.empty() ? "budget" : "quota", key.name},
                        {"resource", key.resource},
                        {"message", fmt::format("{} never used more than {} of its {} {}. Lower it, or lend the rest.",
                                                NameOfLimit(key), Amount(whole, key.resource, use.peak),
                                                Amount(whole, key.resource, use.least_limit), key.resource)}});
  }
  Json list = Json::array();
  for (auto& [rank, item] : ranked) list.push_back(std::move(item));
  return list;
}

}  // namespace fedquota::cli
