#include "quota/admission/verdict.h"

#include <fmt/format.h>

#include "base/text.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {

namespace {

std::string BoundOf(const Shortfall& shortfall) {
  const std::string below = shortfall.through.empty() ? "" : ", as an ancestor of Budget " + shortfall.through;
  switch (shortfall.bound) {
    case Shortfall::Bound::kBorrowing:
      return "its nominal and its borrowing limit" + below;
    case Shortfall::Bound::kAncestor:
      return "its total" + below;
    case Shortfall::Bound::kNamespace:
      return "its namespaceLimit";
    default:
      return "its own nominal";
  }
}

}  // namespace

std::string Describe(const Shortfall& shortfall) {
  std::vector<std::string> requested;
  std::vector<std::string> used;
  std::vector<std::string> limited;
  std::vector<std::string> held;
  for (const Shortfall::Figures& figures : shortfall.exceeded) {
    const auto figure = [&](Quantity amount) {
      if (amount >= Quantity::Max())
        return fmt::format("{}=more than {}", figures.limit.key, Quantity::Max().ToDecimal());
      return fmt::format("{}={}", figures.limit.key, FormatAmount(figures.limit.resource, amount));
    };
    requested.push_back(figure(figures.requested));
    used.push_back(figure(figures.used));
    limited.push_back(figure(figures.limit.amount));
    if (!figures.held.IsZero()) held.push_back(figure(figures.held));
  }
  std::string text = fmt::format("exceeded quota: {}, requested: {}, used: {}, limited: {}", shortfall.id.ToString(),
                                 fmt::join(requested, ","), fmt::join(used, ","), fmt::join(limited, ","));
  if (!shortfall.id.cluster.empty()) text += " on cluster " + shortfall.id.cluster;
  if (shortfall.bound != Shortfall::Bound::kQuota) text += " by " + BoundOf(shortfall);
  if (!held.empty())
    text += fmt::format(" (of used, {} is only held, for writes not yet stored or placed)", fmt::join(held, ","));
  for (const std::string& advice : shortfall.advice) text += " (" + advice + ')';
  return text;
}

std::string Describe(const Uncounted& uncounted) {
  const size_t advice = std::min(uncounted.cause.find("; "), uncounted.cause.size());
  return fmt::format("uncounted by quota: {}, because {} ({}: {}){}", uncounted.id.ToString(),
                     uncounted.cause.substr(0, advice), kUncountedAnnotation,
                     uncounted.enforcement == Enforcement::kWarn ? "warn" : "refuse", uncounted.cause.substr(advice));
}

std::vector<std::string> Verdict::ExceededNames() const {
  std::vector<std::string> names;
  for (const LimitId& id : exceeded) names.push_back(id.ToString());
  return names;
}

Verdict VerdictOf(const Evaluation& evaluation) {
  Verdict verdict{evaluation.outcome, "", evaluation.warnings, {}, evaluation.device_refusal, evaluation.may_clear,
                  evaluation.grows};
  const auto object = [&](const std::string& cause, bool refuses) {
    if (!refuses) return verdict.warnings.push_back("audit mode, would be refused: " + cause);
    verdict.message += (verdict.message.empty() ? "" : "; ") + cause;
  };
  for (const std::string& objection : evaluation.objections) object(objection, !verdict.admitted());
  for (const Shortfall& shortfall : evaluation.shortfalls) {
    if (shortfall.enforcement == Enforcement::kWarn) {
      verdict.warnings.push_back(Describe(shortfall));
      continue;
    }
    if (std::ranges::count(verdict.exceeded, shortfall.id.Owner()) == 0)
      verdict.exceeded.push_back(shortfall.id.Owner());
    const bool denies = shortfall.enforcement == Enforcement::kDeny && !verdict.admitted();
    if (denies && verdict.denied_resource.empty() && !shortfall.exceeded.empty())
      verdict.denied_resource = shortfall.exceeded.front().limit.resource;
    object(Describe(shortfall), denies);
  }
  verdict.uncounted = evaluation.uncounted;
  verdict.awaits_namespace = evaluation.awaits_namespace;
  for (const Uncounted& uncounted : evaluation.uncounted) {
    if (uncounted.enforcement == Enforcement::kWarn) {
      verdict.warnings.push_back(Describe(uncounted));
    } else {
      object(Describe(uncounted), uncounted.enforcement == Enforcement::kDeny && !verdict.admitted());
    }
  }
  if (evaluation.device_refusal) object(evaluation.device_refusal->message, !verdict.admitted());
  if (!evaluation.message.empty()) verdict.message = evaluation.message;
  return verdict;
}

}  // namespace fedquota::quota
