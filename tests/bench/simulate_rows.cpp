#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <stdexcept>

#include "tests/bench/rows.h"
#include "tests/support/budgets.h"
#include "tests/support/paths.h"

namespace fedquota::bench {

namespace {

constexpr std::array kOwned = {76, 132, 155, 456, 15, 132, 219, 69, 22, 18};

struct Setup {
  const char* name;
  const char* spec;
  double mean_wait;  // in an independent model, in which smaller jobs always pass
  double p95_wait;
  double tolerance;
};

constexpr std::array kSetups = {Setup{"no parent", "{}", 58.79, 279.9, 0.03},
                                Setup{"one parent", "{parent: all}", 0.81, 4.2, 0.2},
                                Setup{"reclaim", "{parent: all, reclaim: true, preemptible: true}", 1.35, 6.2, 0.2}};
constexpr double kLostInModel = 7489;

std::string BudgetsOf(const Setup& setup) {
  std::string text = test::Budget("all", "{}").dump();
  for (size_t i = 0; i < kOwned.size(); ++i) {
    Json budget = test::Budget(fmt::format("team-{:02}", i + 1), setup.spec);
    budget["spec"].update({{"whenFull", "Queue"}, {"nominal", {{"nvidia.com/gpu", kOwned.at(i)}}}});
    text += "\n---\n" + budget.dump();
  }
  return text;
}

// Each copy begins 60 days after the one before it, which is about when that has no more to submit.
std::string Repeated(const std::string& trace, int copies) {
  const size_t first_row = trace.find('\n') + 1;
  std::string text = trace.substr(0, first_row);
  for (int64_t copy = 0; copy < copies; ++copy) {
    std::istringstream rows(trace.substr(first_row));
    for (std::string row; std::getline(rows, row);)
      text += std::to_string(std::stoll(row) + copy * 60 * 24 * 3600) + row.substr(row.find(',')) + '\n';
  }
  return text;
}

Figures Simulate(const Setup& setup, const std::string& jobs, const char* patience) {
  const test::TempDir dir;
  const test::Arguments arguments = {"simulate",
                                     "--budgets",
                                     dir.Write("budgets.yaml", BudgetsOf(setup)),
                                     "--jobs",
                                     dir.Write("jobs.csv", jobs),
                                     "--queue-patience",
                                     patience,
                                     "-o",
                                     "json"};
  const Clock::time_point start = Clock::now();
  const test::Outcome outcome = test::RunFedquota(arguments);
  Figures figures = {{"seconds", SecondsSince(start)}};
  if (outcome.code != 0) throw std::runtime_error(outcome.err);
  const Figures findings = Figures::parse(outcome.out);
  for (const char* name :
       {"jobs", "finished", "meanWaitHours", "p95WaitHours", "waitingWithinNominalHours", "takenBack"})
    figures[name] = findings[name];
  figures["lostHours"] = findings["lostHours"]["nvidia.com/gpu"];
  return figures;
}

}  // namespace

void MeasureSimulating(const std::string& trace_file, Report& report) {
  const std::string trace = test::Slurp(trace_file);
  for (const Setup& setup : kSetups) {
    const std::string name = setup.name;
    const Figures passing = Simulate(setup, trace, "8760h");
    const Figures usual = Simulate(setup, trace, "10m");
    report.Record("simulate", name + ", smaller jobs always pass", passing);
    report.Record("simulate", name, usual);
    report.Judge("simulate, " + name + ": the larger error against the model", kInProcess,
                 std::max(std::abs(passing["meanWaitHours"].get<double>() / setup.mean_wait - 1),
                          std::abs(passing["p95WaitHours"].get<double>() / setup.p95_wait - 1)),
                 {Goal::kAtMost, setup.tolerance});
    report.Judge("simulate, " + name + ": minutes", kInProcess,
                 std::max(usual["seconds"].get<double>(), passing["seconds"].get<double>()) / 60, {Goal::kBelow, 1});
    if (&setup != &kSetups.back()) continue;
    report.Judge("simulate: GPU-hours lost / the model's", kInProcess,
                 passing["lostHours"].get<double>() / kLostInModel, {Goal::kAtMost, 1});
    const Figures tenfold = Simulate(setup, Repeated(trace, 10), "10m");
    report.Record("simulate", name + ", ten times the jobs", tenfold);
    report.Judge("simulate: time for ten times the jobs / time for the trace", kInProcess,
                 tenfold["seconds"].get<double>() / usual["seconds"].get<double>(), {Goal::kAtMost, 12});
  }
}

}  // namespace fedquota::bench
