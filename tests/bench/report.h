#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace fedquota::bench {

using Figures = nlohmann::ordered_json;

inline constexpr const char* kReal = "real API server";
inline constexpr const char* kUnderKarmada = "Karmada's controllers";
inline constexpr const char* kInProcess = "in one process";
inline constexpr const char* kGenerated = "generating server";

// The numbers of some rounds, of which any may come more than once.
using Rounds = std::vector<size_t>;

// The samples of those rounds, where each has the same number.
std::vector<double> Pick(const std::vector<double>& samples, const Rounds& rounds);

struct Goal {
  enum Relation { kAtMost, kBelow, kAtLeast } relation;
  double limit;
};

// The results of a run. The files are written again with each result, so a run that is cut short keeps what it has.
class Report {
 public:
  // The report is written to performance.json and performance.svg in `directory`.
  Report(std::string directory, bool quick);

  // What was measured.
  void Record(const std::string& section, const std::string& name, Figures figures);
  // How it compares with a goal.
  void Judge(const std::string& measure, const char* method, double value, Goal goal);
  // The same for a value that is worked out from several rounds, with an interval of 90% from drawing those again.
  void Judge(const std::string& measure, const char* method, size_t rounds,
             const std::function<double(const Rounds&)>& value, Goal goal);

 private:
  void Save() const;

  const std::string directory_;
  Figures results_;
};

// Bars for the latency that each peer adds and for its rate in a burst.
std::string DrawChart(const Figures& peers);

}  // namespace fedquota::bench
