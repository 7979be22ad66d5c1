#include <fmt/format.h>

#include "base/text.h"
#include "cli/doctor/examination.h"

namespace fedquota::cli {

void ExamineBudgets(Examination& exam) {
  const std::vector<quota::BudgetUsage> budgets = TreesOf(exam.snapshot.ledger().limits(), "");
  if (budgets.empty()) return;
  std::vector<std::string> faults;
  for (const quota::BudgetUsage& usage : budgets) {
    const auto add = [&](const std::string& fault) {
      faults.push_back(fmt::format("{}: {}", usage.budget.name, fault));
    };
    for (const auto& [type, condition] : usage.status.conditions) {
      if (type != "Ready" && !condition.reason.empty()) add(condition.message);
    }
    if (usage.budget.As<quota::Budget>()->status.conditions.empty()) add("fedquota has not written its status");
  }
  if (faults.empty())
    return exam.findings.push_back(
        {Health::kOk, "budgets", "every Budget has its parent, its Flavors and its namespaces"});
  exam.findings.push_back({Health::kWarning, "budgets", FirstFew(std::move(faults)),
                           "create what is missing, or edit the Budget; `fedquota usage -A` shows the trees"});
}

}  // namespace fedquota::cli
