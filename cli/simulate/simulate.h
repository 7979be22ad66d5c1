#pragma once

#include <string>
#include <vector>

namespace fedquota::cli {

struct SimulateOptions {
  std::vector<std::string> budgets;
  std::string jobs;
  bool preemptible = false;
  std::string patience = "10m";
  std::string output = "table";
};

// Returns the exit code.
int RunSimulate(const SimulateOptions& options);

}  // namespace fedquota::cli
