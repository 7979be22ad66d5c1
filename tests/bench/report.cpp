#include "tests/bench/report.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <span>
#include <sstream>
#include <thread>

#include "tests/bench/load.h"

namespace fedquota::bench {
namespace {

std::string Processor() {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

// More digits would be noise.
void Round(Figures& figures) {
  if (figures.is_structured()) {
    for (Figures& part : figures) Round(part);
  } else if (figures.is_number_float() && std::isfinite(figures.get<double>())) {
    std::ostringstream text;
    text.precision(4);
    text << figures.get<double>();
    figures = std::stod(text.str());
  }
}

void Write(const std::string& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush)) throw std::runtime_error("cannot write " + path);
}

}  // namespace

Report::Report(std::string directory, bool quick) : directory_(std::move(directory)) {
  std::filesystem::create_directories(directory_);
  results_["machine"] = {{"processor", Processor()},
                         {"cores", std::thread::hardware_concurrency()},
                         {"memory_mib", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / (1 << 20)}};
  results_["quick"] = quick;
  results_["goals"] = Figures::array();
  Save();
}

void Report::Record(const std::string& section, const std::string& name, Figures figures) {
  Round(figures);
  results_[section][name].update(figures);
  Save();
}

void Report::Judge(const std::string& measure, const char* method, double value, Goal goal) {
  const char* relation = std::array{"at most", "below", "at least"}[goal.relation];
  // A ratio to a difference that noise has made negative shows nothing.
  const bool met =
      value >= 0 && std::array{value <= goal.limit, value < goal.limit, value >= goal.limit}[goal.relation];
  Figures row = {{"measure", measure}, {"method", method},    {"value", value},
                 {"goal", relation},   {"limit", goal.limit}, {"met", met}};
  Round(row);
  results_["goals"].push_back(row);
  std::printf("%-6s %9.5g  %-8s %-6g %s (%s)\n", met ? "met" : "MISSED", row["value"].get<double>(), relation,
              goal.limit, measure.c_str(), method);
  std::fflush(stdout);
  Save();
}

std::vector<double> Pick(const std::vector<double>& samples, const Rounds& rounds) {
  const size_t each = samples.size() / rounds.size();
  std::vector<double> picked;
  for (const size_t round : rounds)
    std::ranges::copy(std::span(samples).subspan(round * each, each), std::back_inserter(picked));
  return picked;
}

void Report::Judge(const std::string& measure, const char* method, size_t rounds,
                   const std::function<double(const Rounds&)>& value, Goal goal) {
  Rounds drawn(rounds);
  std::iota(drawn.begin(), drawn.end(), 0);
  Judge(measure, method, value(drawn), goal);
  std::mt19937 random(1);
  std::vector<double> values(400);
  for (double& one : values) {
    std::ranges::generate(drawn, [&] { return random() % rounds; });
    one = value(drawn);
  }
  Figures interval = {Percentile(values, 5), Percentile(values, 95)};
  Round(interval);
  std::printf("       from %g to %g\n", interval[0].get<double>(), interval[1].get<double>());
  results_["goals"].back()["interval"] = interval;
  Save();
}

void Report::Save() const {
  Write(directory_ + "/performance.json", results_.dump(2) + '\n');
  if (results_.contains("peers")) Write(directory_ + "/performance.svg", DrawChart(results_["peers"]));
}

}  // namespace fedquota::bench
