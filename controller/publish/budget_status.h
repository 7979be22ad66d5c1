#pragma once

#include <map>
#include <string>

#include "controller/publish/reconciler.h"

namespace fedquota::controller {

// Writes the status of the Budgets and the Grants. One write to a tree changes what is free in all its Budgets, so the
// statuses in which nothing else has changed are written at a slower rate of their own.
class BudgetStatusWriter {
 public:
  explicit BudgetStatusWriter(Publishing& publishing);
  void Step(const std::stop_token& stop);

 private:
  ApiWrite Plan(const std::string& name, bool only_free);
  ApiWrite PlanGrant(const std::string& name);

  Publishing& publishing_;
  service::Reports::Cursor changed_;
  service::Reports::Cursor reshaped_;
  std::map<std::string, int64_t> waiting_;  // by Budget, as of the last step
  Reconciler<std::string> statuses_;
  Reconciler<std::string> free_figures_;
  service::Reports::Cursor changed_grants_;
  Reconciler<std::string> grants_;
};

// `stored` has the times of the conditions that stay as they are.
Json BudgetStatusJson(const quota::BudgetStatus& status, const quota::BudgetStatus& stored);

}  // namespace fedquota::controller
