#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "quota/model/field.h"

namespace fedquota::quota {

using Labels = std::map<std::string, std::string>;

// A Requirement is an expression of a label selector or of a node selector term.
struct Requirement {
  enum class Operator { kIn, kNotIn, kExists, kDoesNotExist, kGt, kLt };

  std::string key;
  Operator op = Operator::kIn;
  std::vector<std::string> values;

  // `value` is null if there is no such label.
  bool MetBy(const std::string* value) const;
  bool operator==(const Requirement&) const = default;
};

// All must be met. With none, it selects everything.
using LabelSelector = std::vector<Requirement>;

bool Selects(const LabelSelector& selector, const Labels& labels);

Labels ReadLabels(const Field& mapping);
// Why a label could not exist, or nothing.
std::string FaultOfLabel(std::string_view key, std::string_view value);
// An expression, whose operator may be Gt or Lt if it is `of_nodes`.
Result<Requirement> ReadRequirement(const Field& expression, bool of_nodes);
// An expression that cannot be read is left out, so that a slip selects more and never less.
LabelSelector ReadLabelSelector(const Field& selector);

}  // namespace fedquota::quota
