#include "quota/model/label_selector.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

using Operator = Requirement::Operator;

// In the order of the enum.
constexpr std::array<std::string_view, 6> kOperators = {"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"};

std::optional<int64_t> Integer(const std::string& text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

bool Requirement::MetBy(const std::string* value) const {
  if (value == nullptr) return op == Operator::kNotIn || op == Operator::kDoesNotExist;
  if (op == Operator::kIn || op == Operator::kNotIn)
    return (std::ranges::count(values, *value) > 0) == (op == Operator::kIn);
  if (op != Operator::kGt && op != Operator::kLt) return op == Operator::kExists;
  const std::optional<int64_t> number = Integer(*value);
  return number && (op == Operator::kGt ? number > Integer(values.front()) : number < Integer(values.front()));
}

bool Selects(const LabelSelector& selector, const Labels& labels) {
  return std::ranges::all_of(selector, [&](const Requirement& requirement) {
    const auto label = labels.find(requirement.key);
    return requirement.MetBy(label == labels.end() ? nullptr : &label->second);
  });
}

Labels ReadLabels(const Field& mapping) {
  Labels labels;
  for (const auto& [key, value] : mapping.Members()) labels[key] = value.Text();
  return labels;
}

std::string FaultOfLabel(std::string_view key, std::string_view value) {
  if (!IsQualifiedName(key)) return Quoted(key) + " is not a label key such as team or example.com/team";
  if (value.empty() || IsSimpleName(value)) return "";
  return Quoted(value) + " is not a label value, which has at most 63 letters, digits, dots, dashes and underscores";
}

Result<Requirement> ReadRequirement(const Field& expression, bool of_nodes) {
  const std::string word = expression["operator"].Text();
  const auto index = static_cast<size_t>(std::ranges::find(kOperators, word) - kOperators.begin());
  if (index >= (of_nodes ? kOperators.size() : 4))
    return Failure(Quoted(word) + " is not one of the operators In, NotIn, Exists, DoesNotExist");
  Requirement requirement{expression["key"].Text(), static_cast<Operator>(index), expression["values"].Texts()};
  const bool lists = requirement.op != Operator::kExists && requirement.op != Operator::kDoesNotExist;
  if (lists == requirement.values.empty()) return Failure(word + (lists ? " needs values" : " takes no values"));
  if (requirement.op >= Operator::kGt && !Integer(requirement.values.front()))
    return Failure(word + " needs a whole number");
  std::string fault = FaultOfLabel(requirement.key, "");
  for (const std::string& value : requirement.values) {
    if (fault.empty()) fault = FaultOfLabel(requirement.key, value);
  }
  if (!fault.empty()) return Failure(std::move(fault));
  std::ranges::sort(requirement.values);
  return requirement;
}

LabelSelector ReadLabelSelector(const Field& selector) {
  LabelSelector read;
  for (const auto& [name, value] : selector.Members()) {
    if (name != "matchLabels" && name != "matchExpressions")
      value.Reject("a selector has only matchLabels and matchExpressions");
  }
  for (const auto& [key, value] : selector["matchLabels"].Members()) {
    if (const std::string fault = FaultOfLabel(key, value.Text()); !fault.empty()) {
      value.Reject(fault);
    } else {
      read.push_back({key, Operator::kIn, {value.Text()}});
    }
  }
  size_t values = 0;
  for (const Field& expression : selector["matchExpressions"].Items()) {
    if (Result<Requirement> requirement = ReadRequirement(expression, false)) {
      values += read.emplace_back(std::move(*requirement)).values.size();
    } else {
      expression.Reject(requirement.error());
    }
  }
  CheckBound(selector, read.size(), kSelectorTerms);
  CheckBound(selector, values, kSelectorValues);
  return read;
}

}  // namespace fedquota::quota
