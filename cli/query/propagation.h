#pragma once

#include "cli/query/policies.h"

namespace fedquota::cli {

// The writes that Karmada would make for an object once it is stored.
struct Propagation {
  std::string how;  // "with PropagationPolicy web on 2 clusters"
  // Its binding, and then each Work that an override changes.
  std::vector<std::pair<quota::Source, Json>> writes;
  std::vector<std::string> warnings;
  // What could make it cost more, and cannot be known here.
  std::vector<std::string> unknown;
};

struct Propagated {
  const Json& object;               // with its namespace
  const Json& live;                 // as it is stored, or null
  const quota::Workload* workload;  // null for a kind that is not priced
  const quota::Entry& entry;
  // The accounts of its namespace.
  const std::vector<quota::Account>& accounts;
};

Propagation Propagate(const Propagated& subject, const Policies& policies);

}  // namespace fedquota::cli
