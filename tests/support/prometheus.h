#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::test {

// A real Prometheus on loopback, with the chart's alerts. It scrapes the ports twice a second.
class Prometheus {
 public:
  // `history` is OpenMetrics text that it has from the start.
  // `job` is YAML that is laid over its scrape job.
  explicit Prometheus(const std::vector<int>& targets, const Arguments& flags = {}, const std::string& history = "",
                      const std::string& job = "{}");

  // Whether it gives a series with a number.
  bool HasData(const std::string& query) const;
  int port() const { return port_; }

 private:
  std::string Get(const std::string& path) const;

  TempDir dir_;
  const int port_ = FreePort();
  std::optional<Process> process_;
};

}  // namespace fedquota::test
