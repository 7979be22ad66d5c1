#pragma once

#include <map>
#include <optional>
#include <string>

#include "quota/model/charge.h"
#include "quota/model/run_time.h"

namespace fedquota::quota {

// A workload that has room for pods, or has been promised it, and that may have a run-time limit.
struct ActiveRun {
  RunTime time;
  int64_t started = 0;  // in seconds since 1970, or 0 if it has yet to be placed
  Charge charge;        // of its pods, with its holds

  // When the workload has ended at the latest. `cap` is the maxRunTime of its limits.
  std::optional<int64_t> End(std::optional<int64_t> cap, int64_t now) const {
    const std::optional<int64_t> limit = time.Limit(cap);
    return limit ? std::optional((started > 0 ? started : now) + *limit) : std::nullopt;
  }
  // What it may still use, in units times seconds. Nothing if it has no limit.
  Charge Left(std::optional<int64_t> cap, int64_t now) const;
  bool operator==(const ActiveRun&) const = default;
};

// A namespace's runs, by the names of their entries.
class Runs {
 public:
  void Set(const std::string& name, std::optional<ActiveRun> run);
  // Null if there is none.
  const ActiveRun* Find(const std::string& name) const;
  const std::map<std::string, ActiveRun>& all() const { return all_; }
  // The sum of what they may still use. It is added up at most once a second.
  const Charge& Left(std::optional<int64_t> cap, int64_t now) const;

 private:
  struct Sum {
    std::optional<int64_t> cap;
    int64_t at = 0;
    Charge left{};
  };

  std::map<std::string, ActiveRun> all_;
  mutable std::optional<Sum> sum_;
};

}  // namespace fedquota::quota
