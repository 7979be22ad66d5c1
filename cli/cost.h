#pragma once

#include <string>
#include <vector>

namespace fedquota::cli {

struct CostOptions {
  std::vector<std::string> inputs;
  std::string output = "table";
  std::string ns = "default";  // for objects that name none
};

// `fedquota cost`. Returns the exit code.
int RunCost(const CostOptions& options);

}  // namespace fedquota::cli
