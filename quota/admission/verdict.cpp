#include "quota/admission/verdict.h"

#include <fmt/format.h>

#include <array>
#include <iterator>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/time.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {

namespace {

constexpr size_t kLongestDenial = 249;

std::string BoundOf(const Shortfall& shortfall) {
  if (shortfall.firm) return "the room for work that is not preemptible";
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

// Hours have two decimals in a message, or as many as it takes to show them at all.
std::string RoundedHours(Quantity hours) { return FormatNumber(hours.ToDouble(), hours < Quantity::Of(1) ? 4 : 2); }

std::string DescribeHours(const Shortfall& shortfall) {
  std::vector<std::string> parts;
  for (const Shortfall::Figures& figures : shortfall.exceeded) {
    const std::string requested =
        figures.requested.IsZero() ? ""
                                   : fmt::format("requested: {} for its run time, ", RoundedHours(figures.requested));
    const std::string held =
        figures.held.IsZero()
            ? ""
            : fmt::format(" (of used, {} is only held, for work with a run-time limit)", RoundedHours(figures.held));
    parts.push_back(fmt::format("hours of {}, {}used: {}, limited: {}{}", figures.limit.key, requested,
                                RoundedHours(figures.used), RoundedHours(figures.limit.amount), held));
  }
  std::string text = fmt::format("exceeded quota: {}, {}, until {}", shortfall.id.ToString(), Join(parts, "; "),
                                 FormatSeconds(shortfall.returns_at));
  for (const std::string& advice : shortfall.advice) text += " (" + advice + ')';
  return text;
}

}  // namespace

LimitId ShownId(const Shortfall& shortfall) {
  return shortfall.firm && !shortfall.through.empty() ? LimitId{LimitId::Kind::kBudget, shortfall.through}
                                                      : shortfall.id;
}

// A namespace's own limits come before its Budgets in the list, and a Budget before those above it.
std::vector<Shortfall> NearestBounds(const std::vector<Shortfall>& shortfalls) {
  // Waiting would not help against a bound that could never be met, so that one is named.
  std::map<std::tuple<Enforcement, bool, std::string>, const Shortfall::Figures*> nearest;
  for (const Shortfall& shortfall : shortfalls) {
    for (const Shortfall::Figures& figures : shortfall.exceeded) {
      const Shortfall::Figures*& known = nearest[{shortfall.enforcement, shortfall.OfHours(), figures.limit.resource}];
      if (known == nullptr || (figures.hopeless && !known->hopeless)) known = &figures;
    }
  }
  std::vector<Shortfall> kept;
  for (const Shortfall& shortfall : shortfalls) {
    Shortfall one = shortfall;
    one.exceeded.clear();
    for (const Shortfall::Figures& figures : shortfall.exceeded) {
      if (nearest.at({shortfall.enforcement, shortfall.OfHours(), figures.limit.resource}) == &figures)
        one.exceeded.push_back(figures);
    }
    if (!one.exceeded.empty()) kept.push_back(std::move(one));
  }
  return kept;
}

std::string Describe(const Shortfall& shortfall) {
  if (shortfall.OfHours()) return DescribeHours(shortfall);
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
  const bool none = std::ranges::all_of(shortfall.exceeded, [](const Shortfall::Figures& figures) {
    return figures.limit.amount.IsZero() && !figures.used.IsZero();
  });
  std::string text = fmt::format("exceeded quota: {}, requested: {}, used: {}, {}", ShownId(shortfall).ToString(),
                                 fmt::join(requested, ","), fmt::join(used, ","),
                                 none ? "and no more is allowed" : "limited: " + Join(limited, ","));
  if (!shortfall.id.cluster.empty()) text += " on cluster " + shortfall.id.cluster;
  if (shortfall.bound != Shortfall::Bound::kQuota) text += " by " + BoundOf(shortfall);
  if (!held.empty())
    text += fmt::format(" (of used, {} is only held, for writes not yet stored or placed)", fmt::join(held, ","));
  for (const std::string& advice : shortfall.advice) text += " (" + advice + ')';
  return text;
}

Json ShortfallsJson(const std::vector<Shortfall>& shortfalls) {
  // In the order of Shortfall::Bound.
  static constexpr std::array kBounds = {"quota", "nominal", "borrowingLimit", "ancestor", "namespaceLimit", "hours"};
  Json list = Json::array();
  for (const Shortfall& shortfall : shortfalls) {
    if (shortfall.enforcement == Enforcement::kWarn) continue;
    for (const Shortfall::Figures& figures : shortfall.exceeded) {
      const auto text = [&](Quantity amount) {
        return shortfall.OfHours() ? FormatHours(amount) : FormatAmount(figures.limit.resource, amount);
      };
      list.push_back({{"quota", ShownId(shortfall).ToString()},
                      {"cluster", shortfall.id.cluster},
                      {"resource", figures.limit.key},
                      {"requested", text(figures.requested)},
                      {"used", text(figures.used)},
                      {"limit", text(figures.limit.amount)},
                      {"missing", text(figures.Missing())},
                      {"bound", shortfall.firm ? "notPreemptible" : kBounds.at(static_cast<size_t>(shortfall.bound))}});
    }
  }
  return list;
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
    const LimitId owner = ShownId(shortfall).Owner();
    if (shortfall.enforcement != Enforcement::kWarn && std::ranges::count(verdict.exceeded, owner) == 0)
      verdict.exceeded.push_back(owner);
  }
  for (Shortfall& shortfall : NearestBounds(evaluation.shortfalls)) {
    if (shortfall.enforcement == Enforcement::kWarn) {
      verdict.warnings.push_back(Describe(shortfall));
      continue;
    }
    const bool denies = shortfall.enforcement == Enforcement::kDeny && !verdict.admitted();
    if (denies && verdict.denied_resource.empty()) verdict.denied_resource = shortfall.exceeded.front().limit.resource;
    // The API server passes the warnings of a denial on too.
    if (denies && Describe(shortfall).size() + evaluation.postscript.size() > kLongestDenial)
      std::ranges::move(std::exchange(shortfall.advice, {}), std::back_inserter(verdict.warnings));
    object(Describe(shortfall), denies);
  }
  verdict.message += evaluation.postscript;
  verdict.uncounted = evaluation.uncounted;
  verdict.awaits_reading = evaluation.awaits_reading;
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
