#include "quota/model/scope_selector.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

bool Matches(const ScopeTerm& term, const Scope& scope) {
  if (!scope.pod) return false;
  switch (term.name) {
    case ScopeName::kBestEffort:
      return scope.best_effort;
    case ScopeName::kNotBestEffort:
      return !scope.best_effort;
    case ScopeName::kTerminating:
      return scope.terminating;
    case ScopeName::kNotTerminating:
      return !scope.terminating;
    case ScopeName::kPriorityClass:
      break;
  }
  const bool named = !scope.priority_class.empty();
  if (term.op == ScopeOperator::kExists) return named;
  if (term.op == ScopeOperator::kDoesNotExist) return !named;
  const bool listed = named && std::count(term.values.begin(), term.values.end(), scope.priority_class) > 0;
  return listed == (term.op == ScopeOperator::kIn);
}

template <typename Enum>
Enum Choose(const Field& field, const std::map<std::string, Enum>& choices) {
  if (const auto found = choices.find(field.Text()); found != choices.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  if (field) field.Reject(fmt::format("{} is not one of {}", Quoted(field.Text()), Join(names, ", ")));
  return choices.begin()->second;
}

ScopeTerm ReadTerm(const Field& field) {
  ScopeTerm term;
  term.name = Choose<ScopeName>(field.Require("scopeName"), {{"PriorityClass", ScopeName::kPriorityClass},
                                                             {"BestEffort", ScopeName::kBestEffort},
                                                             {"NotBestEffort", ScopeName::kNotBestEffort},
                                                             {"Terminating", ScopeName::kTerminating},
                                                             {"NotTerminating", ScopeName::kNotTerminating}});
  term.op = Choose<ScopeOperator>(field.Require("operator"), {{"In", ScopeOperator::kIn},
                                                              {"NotIn", ScopeOperator::kNotIn},
                                                              {"Exists", ScopeOperator::kExists},
                                                              {"DoesNotExist", ScopeOperator::kDoesNotExist}});
  term.values = field["values"].Texts();
  const bool takes_values = term.op == ScopeOperator::kIn || term.op == ScopeOperator::kNotIn;
  if (term.name != ScopeName::kPriorityClass && term.op != ScopeOperator::kExists) {
    field.Reject("only PriorityClass takes an operator other than Exists");
  } else if (takes_values == term.values.empty()) {
    field.Reject(takes_values ? "In and NotIn need values" : "Exists and DoesNotExist take no values");
  }
  return term;
}

bool Contradicts(const ScopeSelector& selector) {
  const auto has = [&](ScopeName name) {
    return std::any_of(selector.begin(), selector.end(), [&](const ScopeTerm& term) { return term.name == name; });
  };
  return (has(ScopeName::kBestEffort) && has(ScopeName::kNotBestEffort)) ||
         (has(ScopeName::kTerminating) && has(ScopeName::kNotTerminating));
}

}  // namespace

bool Selects(const ScopeSelector& selector, const Scope& scope) {
  return std::all_of(selector.begin(), selector.end(), [&](const ScopeTerm& term) { return Matches(term, scope); });
}

ScopeSelector ReadScopeSelector(const Field& annotation) {
  if (!annotation) return {};
  Result<Document> parsed = Document::Parse(annotation.Text());
  if (!parsed || !parsed->Root().IsObject()) {
    annotation.Reject(
        R"(must be JSON such as {"matchExpressions": [{"scopeName": "BestEffort", "operator": "Exists"}]})");
    return {};
  }
  Document& document = *parsed;
  ScopeSelector selector;
  for (const Field& term : document.Root().Require("matchExpressions").Items()) selector.push_back(ReadTerm(term));
  size_t values = 0;
  for (const ScopeTerm& term : selector) values += term.values.size();
  // A stored selector stays whole, since a part of it would select other pods. The API server bounds an annotation.
  CheckBound(annotation, selector.size(), kScopeTerms);
  CheckBound(annotation, values, kScopeValues);
  if (Contradicts(selector)) document.Root().Reject("the scopes exclude each other");
  for (const Problem& problem : document.problems()) annotation.Reject(problem.ToString());
  return document.problems().empty() ? selector : ScopeSelector();
}

}  // namespace fedquota::quota
