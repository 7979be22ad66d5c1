#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "quota/model/tally.h"

namespace fedquota::cli {

// A job of the past, as a row of `--jobs` has it. Times are in seconds.
struct PastJob {
  int64_t submitted = 0;
  int64_t duration = 0;
  std::string budget{};
  quota::Amounts request{};  // by resource, and by the key of a Flavor
  std::optional<int64_t> limit{};
  int64_t priority = 0;
  bool preemptible = false;
};

struct PastJobs {
  std::vector<PastJob> jobs;  // in the order of their submission
  bool dated = false;         // the times are since 1970, and not since some start
  std::vector<std::string> warnings;
};

// Each job must name one of `budgets`. An error names its row and its column.
Result<PastJobs> ReadJobs(std::string_view csv, const std::set<std::string>& budgets);

}  // namespace fedquota::cli
