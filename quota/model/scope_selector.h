#pragma once

#include <string>
#include <vector>

#include "quota/model/charge.h"
#include "quota/model/field.h"

namespace fedquota::quota {

enum class ScopeName { kPriorityClass, kBestEffort, kNotBestEffort, kTerminating, kNotTerminating };
enum class ScopeOperator { kIn, kNotIn, kExists, kDoesNotExist };

struct ScopeTerm {
  ScopeName name = ScopeName::kPriorityClass;
  ScopeOperator op = ScopeOperator::kExists;
  std::vector<std::string> values;

  bool operator==(const ScopeTerm&) const = default;
};

// All terms must match. With none, it selects everything.
using ScopeSelector = std::vector<ScopeTerm>;

bool Selects(const ScopeSelector& selector, const Scope& scope);

// Reads the JSON of a ResourceQuota's scopeSelector from an annotation. A bad one selects everything, so that a typo
// cannot switch a quota off.
ScopeSelector ReadScopeSelector(const Field& annotation);

}  // namespace fedquota::quota
