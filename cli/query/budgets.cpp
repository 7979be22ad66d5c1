#include "cli/query/budgets.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/time.h"
#include "cli/query/figures.h"
#include "cli/terminal.h"
#include "quota/limits/budget_view.h"

namespace fedquota::cli {
namespace {

// The lines that lead to each Budget's name, and those that pass by its further rows.
std::vector<std::pair<std::string, std::string>> Branches(const Json& budgets) {
  std::map<std::string, std::string> last_child;
  for (const Json& budget : budgets) last_child[budget["parent"]] = budget["name"];
  std::map<std::string, std::string> below;
  std::vector<std::pair<std::string, std::string>> branches;
  for (const Json& budget : budgets) {
    const std::string parent = budget["parent"];
    const bool last = last_child[parent] == budget["name"];
    const std::string& own = below[budget["name"]] = parent.empty() ? "" : below[parent] + (last ? "   " : "|  ");
    branches.emplace_back(parent.empty() ? "" : below[parent] + (last ? "`- " : "|- "),
                          own + (last_child.contains(budget["name"]) ? "|" : ""));
  }
  return branches;
}

void PrintHours(const Json& budgets) {
  Table table({"BUDGET", "HOURS OF", "LIMIT", "SPENT", "LEFT", "UNTIL", "RUNS OUT"});
  const int64_t now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  bool any = false;
  for (const Json& budget : budgets) {
    const std::optional<quota::HoursStatus> hours = ReadPastUse(quota::Document(budget).Root()).hours;
    if (!hours) continue;
    for (const auto& [key, limit] : hours->limit) {
      const auto text = [](quota::Quantity amount) {
        return FormatNumber(amount.ToDouble(), amount < quota::Quantity::Of(1) ? 4 : 1);
      };
      const int64_t runs_out = hours->RunsOutAt(key, now);
      const bool spent = hours->Left(key).IsZero();
      table.Add({Cell(budget, "name"), key, text(limit), text(hours->Spent(key)), text(hours->Left(key)),
                 FormatSeconds(hours->period.to),
                 spent          ? "has run out"
                 : runs_out > 0 ? FormatSeconds(runs_out)
                                : "-"});
      if (Fraction(hours->Spent(key), limit) >= quota::kHoursWorthWarning)
        table.Paint(4, spent ? Color::kRed : Color::kYellow);
      any = true;
    }
  }
  if (any) std::cout << '\n' << table.Render();
}

}  // namespace

Json BudgetsJson(const quota::Limits& limits, const std::string& ns, bool for_table) {
  Json list = Json::array();
  for (quota::BudgetUsage& usage : TreesOf(limits, ns)) {
    if (for_table) std::erase_if(usage.rows, [&](const auto& row) { return usage.IsOthersFlavor(row); });
    Json& figures = list.emplace_back(FiguresOf(usage));
    if (!ns.empty())
      figures["namespaces"] = std::max(usage.status.namespaces, usage.budget.As<quota::Budget>()->status.namespaces);
  }
  return list;
}

void PrintBudgets(const Json& budgets) {
  Table table({"BUDGET", "NAMESPACES", "RESOURCE", "NOMINAL", "USED", "BORROWED", "LENT", "FREE"});
  const auto branches = Branches(budgets);
  for (size_t i = 0; i < budgets.size(); ++i) {
    const Json& budget = budgets[i];
    std::string label = branches[i].first + Cell(budget, "name") + (budget["mode"] == "audit" ? " (audit mode)" : "");
    std::string namespaces = Cell(budget, "namespaces");
    if (budget["resources"].empty()) table.Add({label, namespaces, "-"});
    for (const Json& row : budget["resources"]) {
      const bool mixed = row["total"] != row["nominal"] && row["nominal"] != "0";
      const std::string owned = Cell(row, "total") + (mixed ? " (" + Cell(row, "nominal") + " its own)" : "");
      table.Add({std::exchange(label, branches[i].second), std::exchange(namespaces, ""), Cell(row, "resource"), owned,
                 Cell(row, "used"), Cell(row, "borrowed"), Cell(row, "lent"),
                 Cell(row, "free") + (row["over"] == "0" ? "" : " (" + Cell(row, "over") + " over)")});
      if (row["borrowed"] != "0") table.Paint(5, Color::kYellow);
      if (row["free"] == "0") table.Paint(7, Color::kRed);
    }
    for (const Json& fault : budget["faults"]) table.AddNote(Cell(fault, "reason") + ": " + Cell(fault, "message"));
  }
  std::cout << table.Render();
  PrintHours(budgets);
}

}  // namespace fedquota::cli
