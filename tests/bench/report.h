#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace fedquota::bench {

using Figures = nlohmann::ordered_json;

inline constexpr const char* kReal = "real API server";
inline constexpr const char* kUnderKarmada = "Karmada's controllers";
inline constexpr const char* kInProcess = "in one process";
inline constexpr const char* kGenerated = "generating server";

struct Goal {
  enum Relation { kAtMost, kBelow, kAtLeast } relation;
  double limit;
};

// The results of a run. The files are written again with each result, so a run that is cut short keeps what it has.
class Report {
 public:
  // It writes performance.json and performance.svg there.
  Report(std::string directory, bool quick);

  // What was measured.
  void Record(const std::string& section, const std::string& name, Figures figures);
  // How it compares with a goal.
  void Judge(const std::string& measure, const char* method, double value, Goal goal);

 private:
  void Save() const;

  const std::string directory_;
  Figures results_;
};

// Bars for the latency that each peer adds and for its rate in a burst.
std::string DrawChart(const Figures& peers);

}  // namespace fedquota::bench
