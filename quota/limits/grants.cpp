#include "quota/limits/grants.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "quota/limits/hours.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {

namespace {

// A key that a Grant added would limit all who had no limit, so Grants raise only what is limited already.
bool LimitsRoom(const BudgetNode& node, const std::string& resource) {
  return std::ranges::any_of(node.tree->keys, [&](const Tree::Key& key) { return key.limit.resource == resource; });
}

std::string Unlimited(const BudgetNode& node, const KeyLimit& given, bool of_hours) {
  if (of_hours ? AmountIn(node.hours, given.resource).has_value() : LimitsRoom(node, given.resource)) return "";
  return fmt::format("{} Budget {} does not limit {}{}, so there is nothing to raise", of_hours ? "the" : "the tree of",
                     node.budget.name, of_hours ? "the hours of " : "", given.key);
}

Quantity& AmountOf(std::vector<KeyLimit>& limits, const KeyLimit& like) {
  const auto found = std::ranges::find(limits, like.resource, &KeyLimit::resource);
  return (found != limits.end() ? *found : limits.emplace_back(KeyLimit{like.key, like.resource, {}})).amount;
}

using GrantedList = std::vector<KeyLimit> GrantSpec::*;

// The least that a Budget has left of a key during a Grant, once the other Grants have taken theirs.
Quantity LeastLeft(const Limits& limits, const Object& grant, GrantedList list, const std::string& resource,
                   Quantity has) {
  const GrantSpec& spec = grant.As<Grant>()->spec;
  std::vector<const GrantSpec*> others;
  std::vector<int64_t> moments = {std::max(spec.time.from, limits.seconds())};
  for (const auto& [name, versions] : limits.grants()) {
    const GrantSpec& other = versions.latest().spec;
    if (name == grant.name || other.from != spec.from) continue;
    others.push_back(&other);
    if (other.time.from > moments.front() && other.time.from < spec.time.to) moments.push_back(other.time.from);
  }
  Quantity most;
  for (const int64_t moment : moments) {
    Quantity taken;
    for (const GrantSpec* other : others)
      taken += other->time.Has(moment) ? AmountIn(other->*list, resource).value_or(Quantity()) : Quantity();
    most = std::max(most, taken);
  }
  return has.Beyond(most);
}

std::optional<Problem> CheckGiver(const Limits& limits, const Object& grant) {
  const GrantSpec& spec = grant.As<Grant>()->spec;
  const BudgetSpec& giver = limits.budgets().at(spec.from).latest().spec;
  const BudgetNode* stored = limits.stored_budgets().Find(spec.from);
  const auto too_much = [&](const char* field, const KeyLimit& given, const std::string& left) {
    return Problem{fmt::format("spec.{}.{}", field, given.key),
                   fmt::format("is more than the {} that Budget {} has left to give in that time", left, spec.from)};
  };
  for (const KeyLimit& given : spec.nominal) {
    const Quantity left = LeastLeft(limits, grant, &GrantSpec::nominal, given.resource,
                                    AmountIn(giver.nominal, given.resource).value_or(Quantity()));
    if (given.amount > left) return too_much("nominal", given, FormatAmount(given.resource, left));
  }
  for (const KeyLimit& given : spec.hours) {
    Quantity has = giver.hours ? AmountIn(giver.hours->limit, given.resource).value_or(Quantity()) : Quantity();
    if (stored != nullptr && stored->spec().hours &&
        spec.time.from < stored->spec().hours->PeriodAt(limits.seconds()).to)
      has = has.Beyond(SpentBy(limits, *stored, given));
    const Quantity left = LeastLeft(limits, grant, &GrantSpec::hours, given.resource, has);
    if (given.amount > left) return too_much("hours", given, FormatHours(left) + " hours");
  }
  return std::nullopt;
}

}  // namespace

void BudgetForest::ApplyGrants(const std::vector<Object>& grants, int64_t seconds) {
  for (const Object& grant : grants) {
    const GrantSpec& spec = grant.As<Grant>()->spec;
    for (const int64_t moment : {spec.time.from, spec.time.to}) {
      if (moment <= seconds) valid_.from = std::max(valid_.from, moment);
      if (moment > seconds) valid_.to = std::min(valid_.to, moment);
    }
    if (!spec.time.Has(seconds)) continue;
    if (std::string fault = Apply(spec); !fault.empty()) grant_faults_[grant.name] = std::move(fault);
  }
}

std::string BudgetForest::Apply(const GrantSpec& grant) {
  for (const std::string* name : {&grant.budget, &grant.from}) {
    if (!nodes_.contains(*name) && (name == &grant.budget || !name->empty()))
      return fmt::format("Budget {} does not exist", Quoted(*name));
  }
  BudgetNode& taker = nodes_.at(grant.budget);
  std::string fault;
  const auto give = [&](const KeyLimit& given, std::vector<KeyLimit> BudgetNode::*list) {
    if (std::string cause = Unlimited(taker, given, list == &BudgetNode::hours); !cause.empty())
      return void(fault = std::move(cause));
    Quantity amount = given.amount;
    if (!grant.from.empty()) {
      std::vector<KeyLimit>& source = nodes_.at(grant.from).*list;
      amount = std::min(amount, AmountIn(source, given.resource).value_or(Quantity()));
      if (amount < given.amount)
        fault = fmt::format("Budget {} has only {} of {} to give", grant.from, FormatAmount(given.resource, amount),
                            given.key);
      if (!amount.IsZero()) AmountOf(source, given) = AmountOf(source, given).Beyond(amount);
    }
    Quantity& raised = AmountOf(taker.*list, given);
    raised = std::min(raised + amount, Quantity::MaxLimit());
  };
  for (const KeyLimit& given : grant.nominal) give(given, &BudgetNode::nominal);
  for (const KeyLimit& given : grant.hours) give(given, &BudgetNode::hours);
  return fault;
}

Edit ReviewGrant(const Limits& limits, const Object& grant, const Object* old) {
  const GrantSpec& spec = grant.As<Grant>()->spec;
  Edit edit;
  if (old != nullptr && old->As<Grant>()->spec == spec) return edit;
  if (spec.time.to <= limits.seconds()) {
    edit.warnings.push_back(
        fmt::format("spec.end: {} has passed, so the Grant gives nothing", FormatSeconds(spec.time.to)));
    return edit;
  }
  // A Budget may be applied just after its Grant.
  for (const std::string& name : {spec.budget, spec.from}) {
    if (!name.empty() && !limits.budgets().contains(name))
      edit.warnings.push_back(
          fmt::format("Budget {} does not exist; until it does, the Grant gives nothing", Quoted(name)));
  }
  if (const BudgetNode* taker = limits.stored_budgets().Find(spec.budget)) {
    for (const GrantedList list : {&GrantSpec::nominal, &GrantSpec::hours}) {
      for (const KeyLimit& given : spec.*list)
        edit.warnings.push_back(Unlimited(*taker, given, list == &GrantSpec::hours));
    }
    std::erase(edit.warnings, "");
  }
  // Cutting a Grant short is always allowed.
  GrantSpec longer = spec;
  if (old != nullptr) longer.time.to = std::max(spec.time.to, old->As<Grant>()->spec.time.to);
  if (limits.budgets().contains(spec.from) && (old == nullptr || longer != old->As<Grant>()->spec))
    edit.problem = CheckGiver(limits, grant);
  return edit;
}

GrantStatus StatusOfGrant(const Limits& limits, const Object& grant) {
  const TimeSpan& time = grant.As<Grant>()->spec.time;
  const char* phase = limits.seconds() >= time.to ? "Expired" : time.Has(limits.seconds()) ? "Active" : "Pending";
  return {phase, limits.stored_budgets().FaultOfGrant(grant.name), grant.As<Grant>()->generation};
}

}  // namespace fedquota::quota
