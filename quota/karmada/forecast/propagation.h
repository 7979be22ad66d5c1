#pragma once

#include <functional>
#include <optional>

#include "quota/consumer/entry.h"
#include "quota/karmada/forecast/policies.h"
#include "quota/karmada/forecast/scheduling.h"
#include "quota/limits/terms.h"

namespace fedquota::quota {

// The writes that Karmada would make for an object once it is stored.
struct Propagation {
  std::string how;  // "with PropagationPolicy web on 2 clusters"
  // The object's binding comes first, and then each Work that an override changes.
  std::vector<std::pair<Source, Json>> writes;
  std::vector<std::string> warnings;
  // What could make it cost more, and cannot be known here.
  std::vector<std::string> unknown;
};

struct Propagated {
  const Json& object;        // with its namespace
  const Json& live;          // as it is stored, or null
  const Workload* workload;  // null for a kind that is not priced
  const Entry& entry;
  // The limits of its namespace.
  std::vector<const Terms*> limits;
};

// What the overrides add to the price of a template's copies. `read` prices a manifest of its kind.
Amounts AddedByOverrides(const Json& object, const Schedule& schedule, const Policies& policies,
                         const std::function<std::optional<Workload>(const Json&)>& read);

Propagation Propagate(const Propagated& subject, const Policies& policies);

}  // namespace fedquota::quota
