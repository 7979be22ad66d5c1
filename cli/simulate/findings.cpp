#include "cli/simulate/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/text.h"
#include "cli/page/page.h"
#include "cli/query/figures.h"
#include "cli/terminal.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {

namespace {

double HoursIn(double seconds) { return std::round(seconds / kSecondsInHour * 1e6) / 1e6; }

// The 95th percentile is the wait that as many jobs do not exceed.
Json FiguresOf(BudgetOutcome outcome) {
  std::vector<int64_t>& waits = outcome.waits;
  std::ranges::sort(waits);
  const auto count = static_cast<double>(waits.size());
  const auto wait = [&](double share) {
    return waits.empty() ? 0 : HoursIn(static_cast<double>(waits[static_cast<size_t>(std::ceil(share * count)) - 1]));
  };
  return {{"jobs", outcome.jobs},
          {"finished", waits.size()},
          {"refused", outcome.refused},
          {"neverStarted", outcome.jobs - outcome.refused - std::ssize(waits)},
          {"takenBack", outcome.taken_back},
          {"endedAtLimit", outcome.cut_short},
          {"meanWaitHours", waits.empty() ? 0 : HoursIn(std::accumulate(waits.begin(), waits.end(), 0.0) / count)},
          {"p95WaitHours", wait(0.95)},
          {"maxWaitHours", wait(1)},
          {"waitingWithinNominalHours", HoursIn(static_cast<double>(outcome.waiting_within_nominal))}};
}

Json ResourcesOf(const BudgetOutcome& outcome) {
  std::map<std::string, BudgetOutcome::Held> sums;
  for (const BudgetOutcome::Slot& slot : outcome.slots) {
    for (const auto& [resource, held] : slot.held) sums[resource].Add(held);
  }
  Json rows = Json::array();
  for (const auto& [resource, held] : sums) {
    const auto lost = outcome.lost_hours.find(resource);
    rows.push_back({{"resource", quota::WithoutRequests(resource)},
                    {"usedHours", HoursIn(held.used)},
                    {"fullness", held.owned > 0 ? Json(std::round(held.used / held.owned * 1e6) / 1e6) : Json()},
                    {"borrowedHours", HoursIn(held.borrowed)},
                    {"lostHours", lost != outcome.lost_hours.end() ? HoursIn(lost->second * kSecondsInHour) : 0}});
  }
  return rows;
}

std::string Number(const Json& number, int decimals) { return number == 0 ? "-" : FormatNumber(number, decimals); }

Table TableOfBudgets(const Json& report) {
  Table table(
      {"BUDGET", "RESOURCE", "JOBS", "MEAN WAIT", "P95 WAIT", "REFUSED", "TAKEN BACK", "FULL", "BORROWED", "LOST"});
  for (const Json& budget : report["budgets"]) {
    const auto wait = [&](const char* member) {
      return budget["finished"] == 0 ? "-" : FormatNumber(budget[member], 2) + " h";
    };
    std::vector<std::string> cells = {Cell(budget, "name"),          "-",
                                      Number(budget["jobs"], 0),     wait("meanWaitHours"),
                                      wait("p95WaitHours"),          Number(budget["refused"], 0),
                                      Number(budget["takenBack"], 0)};
    if (budget["resources"].empty()) table.Add(cells);
    for (const Json& row : budget["resources"]) {
      cells[1] = row["resource"];
      cells.insert(cells.end(),
                   {row["fullness"].is_null() ? "-" : FormatNumber(row["fullness"].get<double>() * 100, 0) + '%',
                    Number(row["borrowedHours"], 0), Number(row["lostHours"], 0)});
      table.Add(std::exchange(cells, std::vector<std::string>(7)));
    }
  }
  return table;
}

std::string SpanOf(const Json& report) {
  const double hours = report["hours"];
  return fmt::format("{} jobs over {}", report["jobs"].dump(),
                     hours >= 72 ? FormatNumber(hours / 24, 1) + " days" : FormatNumber(hours, 2) + " hours");
}

}  // namespace

Json FindingsJson(const Outcomes& outcomes, bool dated) {
  BudgetOutcome all;
  Json budgets = Json::array();
  Json lost = Json::object();
  for (const auto& [name, outcome] : outcomes.budgets) {
    Json& figures = budgets.emplace_back(FiguresOf(outcome));
    figures.update({{"name", name}, {"resources", ResourcesOf(outcome)}});
    for (const Json& row : figures["resources"]) {
      const std::string resource = row["resource"];
      lost[resource] = HoursIn((lost.value(resource, 0.0) + row["lostHours"].get<double>()) * kSecondsInHour);
    }
    all.waits.insert(all.waits.end(), outcome.waits.begin(), outcome.waits.end());
    for (const auto count : {&BudgetOutcome::jobs, &BudgetOutcome::refused, &BudgetOutcome::taken_back,
                             &BudgetOutcome::cut_short, &BudgetOutcome::waiting_within_nominal})
      all.*count += outcome.*count;
  }
  const TimeSpan& time = outcomes.time();
  Json report = FiguresOf(std::move(all));
  report.update({{"hours", HoursIn(static_cast<double>(time.to - time.from))},
                 {"lostHours", std::move(lost)},
                 {"budgets", std::move(budgets)}});
  if (dated) report.update({{"from", FormatSeconds(time.from)}, {"to", FormatSeconds(time.to)}});
  return report;
}

void PrintFindings(const Json& report) {
  PrintLine(fmt::format("{}. The mean wait is {} h, and 95% wait {} h at most.", SpanOf(report),
                        FormatNumber(report["meanWaitHours"], 2), FormatNumber(report["p95WaitHours"], 2)));
  if (report["endedAtLimit"] > 0)
    PrintLine(fmt::format("{} were ended at their run-time limit.", report["endedAtLimit"].dump()));
  std::cout << '\n' << TableOfBudgets(report).Render();
}

std::string FindingsPage(const Json& report, const Outcomes& outcomes, bool dated) {
  Page page("Budgets on past jobs", SpanOf(report) + ", simulated", outcomes.time(), !dated);
  std::vector<std::pair<std::string, std::string>> facts = {
      {"Mean wait", FormatNumber(report["meanWaitHours"], 2) + " h"},
      {"95% wait at most", FormatNumber(report["p95WaitHours"], 2) + " h"},
      {"Jobs taken back", report["takenBack"].dump()}};
  for (const auto& lost : report["lostHours"].items()) {
    if (lost.value() > 0) facts.emplace_back("Hours of " + lost.key() + " lost", FormatNumber(lost.value(), 0));
  }
  page.AddFacts(facts);
  page.AddList("Warnings", report["warnings"]);
  page.AddTable("By Budget", TableOfBudgets(report).Cells(), 2);
  std::vector<Chart> use;
  std::vector<Chart> left;
  std::vector<Chart> waiting;
  for (const auto& [name, outcome] : outcomes.budgets) {
    std::map<std::string, Chart> own_use;
    std::map<std::string, Chart> own_left;
    Chart line{name, "jobs"};
    for (size_t i = 0; i < outcome.slots.size(); ++i) {
      const TimeSpan time = outcomes.TimeOfSlot(i);
      const auto seconds = static_cast<double>(time.to - time.from);
      for (const auto& [resource, held] : outcome.slots[i].held) {
        Chart& chart = own_use.try_emplace(resource, Chart{name, quota::WithoutRequests(resource)}).first->second;
        chart.amounts.push_back({time, held.used / seconds});
        chart.limits.push_back({time, held.owned / seconds});
      }
      for (const auto& [key, hours] : outcome.slots[i].hours_left)
        own_left.try_emplace(key, Chart{name, "hours of " + key}).first->second.amounts.push_back({time, hours});
      if (outcome.slots[i].waiting > 0) line.amounts.push_back({time, outcome.slots[i].waiting / seconds});
    }
    for (auto& [resource, chart] : own_use) use.push_back(std::move(chart));
    for (auto& [key, chart] : own_left) left.push_back(std::move(chart));
    if (!line.amounts.empty()) waiting.push_back(std::move(line));
  }
  page.AddCharts(
      "Use against the nominal",
      "Each step is a mean. The dashed line is what the Budget and those below it own, and use above it is borrowed.",
      std::move(use));
  page.AddCharts("Hours left", "At the end of each step.", std::move(left));
  page.AddCharts("Waiting", "The mean number of jobs in each Budget's line.", std::move(waiting));
  return page.Render();
}

}  // namespace fedquota::cli
