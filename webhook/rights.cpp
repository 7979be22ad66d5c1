#include "webhook/rights.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace fedquota::webhook {
namespace {

// A task that suppresses the deletion is charged in full, and its owner ends it by clearing that flag.
std::set<Json> EvictionsIn(const quota::Field& binding) {
  std::set<Json> tasks;
  for (const quota::Field& field : binding["spec"]["gracefulEvictionTasks"].Items()) {
    Json task = field.ToJson();
    if (task.is_object()) task.erase("suppressDeletion");
    tasks.insert(std::move(task));
  }
  return tasks;
}

}  // namespace

bool StartsEviction(const quota::Field& request) {
  const std::set<Json> tasks = EvictionsIn(request["object"]);
  return !tasks.empty() && !std::ranges::includes(EvictionsIn(request["oldObject"]), tasks);
}

std::optional<std::vector<Right>> RightsNeeded(const Review& review, const std::string& ns,
                                               const service::Admissions& admissions) {
  std::vector<Right> rights;
  if (std::ranges::count(ItemsAt(review.user, {"groups"}), "system:masters") > 0) return rights;
  if (review.starts_eviction) {
    const std::optional<bool> limited = admissions.Limits(ns);
    if (!limited) return std::nullopt;
    // An evicted copy shares the room of its successor, so a forged task would keep two copies for the price of one.
    if (*limited) {
      rights.push_back({{{"verb", "patch"}, {"group", "work.karmada.io"}, {"resource", "resourcebindings"}},
                        "in a namespace with a limit, writing gracefulEvictionTasks needs the right to patch the "
                        "bindings of all namespaces"});
    }
  }
  const quota::Write* write = review.WriteOf<quota::Namespace>();
  if (write == nullptr) return rights;
  const std::optional<std::vector<std::string>> budgets = admissions.BudgetsToAssign(*write);
  if (!budgets) return std::nullopt;
  for (const std::string& budget : *budgets) {
    rights.push_back({{{"verb", "assign"}, {"group", "fedquota.io"}, {"resource", "budgets"}, {"name", budget}},
                      fmt::format("these labels move the namespace into or out of Budget {}, which needs the verb "
                                  "assign on that Budget",
                                  budget)});
  }
  return rights;
}

}  // namespace fedquota::webhook
