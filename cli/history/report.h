#pragma once

#include <string>
#include <vector>

#include "cli/history/prometheus.h"
#include "cli/query/query.h"

namespace fedquota::cli {

struct ReportOptions {
  PrometheusOptions prometheus;
  QueryOptions cluster;  // for a report without Prometheus
  std::string measure = "used";
  std::string from;
  std::string to;  // empty for now
  std::vector<std::string> by = {"namespace"};
  std::vector<std::string> namespaces;
  std::vector<std::string> resources;
  std::vector<std::string> prices;  // RESOURCE=PRICE
  std::string currency = "USD";
  std::string account = "fedquota";
  std::string step = "0";
  std::string output = "table";
};

// Returns the exit code.
int RunReport(const ReportOptions& options);

// The name under which a resource is counted, from that or a quota's key, or a container's name for it.
Result<std::string> ResourceOfFlag(const std::string& text);

}  // namespace fedquota::cli
