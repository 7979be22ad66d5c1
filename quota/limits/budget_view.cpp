#include "quota/limits/budget_view.h"

#include <nlohmann/json.hpp>

#include "base/time.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

Json Manifest(Role role, std::string_view name, const Json& spec) {
  const Source source = SourceOf(role);
  return {{"apiVersion", source.ApiVersion()}, {"kind", source.kind}, {"metadata", {{"name", name}}}, {"spec", spec}};
}

// Sets `status` to the hours that a Budget's namespaces are nearest to spending: for each key, those of the Budget or
// the ancestor that has the fewest left. Returns the rules of the one whose period ends first.
std::optional<HoursSpec> TakeNearestHours(const Limits& limits, const BudgetNode& own,
                                          std::optional<HoursStatus>& status) {
  std::optional<HoursSpec> rules;
  status.reset();
  for (const Node* node = &own; node != nullptr; node = node->parent) {
    const std::optional<HoursStatus>& hours = limits.PastOf(node->terms.id.name).hours;
    if (!hours || !AsBudget(*node).spec().hours) continue;
    if (!status) status.emplace();
    for (const auto& [key, limit] : hours->limit) {
      if (status->limit.contains(key) && status->Left(key) <= hours->Left(key)) continue;
      status->limit[key] = limit;
      status->spent[key] = hours->Spent(key);
      status->in_use[key] = hours->InUse(key);
      if (hours->runs_out_at > 0 && (status->runs_out_at == 0 || hours->runs_out_at < status->runs_out_at))
        status->runs_out_at = hours->runs_out_at;
      if (status->limit.size() > 1 && status->period.to <= hours->period.to) continue;
      status->period = hours->period;
      rules = AsBudget(*node).spec().hours;
    }
  }
  if (!rules) status.reset();
  return rules;
}

Json StandIn(const BudgetNode& node, const BudgetUsage& usage, const std::optional<HoursSpec>& hours) {
  Json budget = Manifest(Role::kBudget, node.budget.name, {{"whenFull", node.spec().queues ? "Queue" : "Refuse"}});
  budget["metadata"]["annotations"] = {{kModeAnnotation, usage.audit ? "audit" : "enforce"},
                                       {kUncountedAnnotation, node.terms.refuses_uncounted ? "refuse" : "warn"}};
  budget["metadata"]["annotations"][kMemberPodsAnnotation] = NameOf(node.terms.member_pods);
  budget["status"]["conditions"] = {{{"type", "Ready"}, {"status", "True"}}};
  for (size_t i = 0; i < usage.rows.size(); ++i) {
    const BudgetUsage::Row& row = usage.rows[i];
    const Quantity most = std::max(node.Most(i), node.ConfirmedRoom(i));
    budget["spec"]["nominal"][row.key.key] = FormatAmount(row.key.resource, most);
    budget["status"]["used"][row.key.key] = FormatAmount(row.key.resource, most.Beyond(node.ConfirmedRoom(i)));
  }
  if (node.terms.timing.max_run_time) budget["spec"]["maxRunTime"] = FormatDuration(*node.terms.timing.max_run_time);
  if (hours) {
    const Json& status = budget["status"]["hours"] = HoursJson(*usage.status.past.hours);
    budget["spec"]["hours"] = {{"period", kPeriodNames.at(static_cast<size_t>(hours->period))},
                               {"whenSpent", kWhenSpentNames.at(static_cast<size_t>(hours->when_spent))},
                               {"limit", status["limit"]}};
  }
  budget["spec"]["preemptible"] = node.terms.preemptible;
  for (size_t key = usage.rows.size(); key < node.tree->keys.size(); ++key) {
    const KeyLimit& named = usage.rows[key - usage.rows.size()].key;
    const Quantity free = node.ConfirmedRoom(key);
    const Quantity most = std::max(node.Most(key), free);
    budget[kFirmNominalField][named.key] = FormatAmount(named.resource, most);
    budget["status"]["notPreemptible"][named.key] = FormatAmount(named.resource, most.Beyond(free));
  }
  for (const KeyLimit& limit : node.spec().namespace_limit)
    budget["spec"]["namespaceLimit"][limit.key] = FormatAmount(limit.resource, limit.amount);
  return budget;
}

}  // namespace

Json FiguresOf(const BudgetUsage& usage) {
  Json resources = Json::array();
  for (const BudgetUsage::Row& row : usage.rows) {
    const auto text = [&](Quantity amount) { return FormatAmount(row.key.resource, amount); };
    resources.push_back({{"resource", row.key.key},
                         {"nominal", text(row.key.amount)},
                         {"total", text(row.owned)},
                         {"used", text(row.used)},
                         {"borrowed", text(row.borrowed)},
                         {"lent", text(row.lent)},
                         {"free", text(row.free)},
                         {"over", text(row.over)}});
  }
  Json faults = Json::array();
  for (const auto& [type, condition] : usage.status.conditions) {
    if (type != "Ready" && !condition.reason.empty())
      faults.push_back({{"reason", condition.reason}, {"message", condition.message}});
  }
  Json figures = {{"name", usage.budget.name},
                  {"parent", usage.parent},
                  {"mode", usage.audit ? "audit" : "enforce"},
                  {"namespaces", usage.status.namespaces},
                  {"resources", std::move(resources)},
                  {"faults", std::move(faults)}};
  if (usage.status.past.hours) figures["hours"] = HoursJson(*usage.status.past.hours);
  return figures;
}

Json ViewOf(const Limits& limits, const BudgetNode& node) {
  BudgetUsage usage = UsageOf(limits, node);
  const std::optional<HoursSpec> hours = TakeNearestHours(limits, node, usage.status.past.hours);
  Json view = {{"budget", FiguresOf(usage)}, {"free", Json::object()}, {"standIns", Json::array()}};
  view["budget"].update({{"parent", ""}, {"faults", Json::array()}});
  for (size_t i = 0; i < usage.rows.size(); ++i)
    view["free"][usage.rows[i].key.key] = FormatAmount(usage.rows[i].key.resource, node.ConfirmedRoom(i));
  for (const KeyLimit& limit : node.terms.limits) {
    const Flavor* flavor = limits.flavors()->Find(limit.resource);
    if (flavor == nullptr) continue;
    view["standIns"].push_back(Manifest(
        Role::kFlavor, FlavorName(limit.resource),
        {{"resource", flavor->resource}, {"nodeLabels", flavor->node_labels}, {"clusters", flavor->clusters}}));
  }
  view["standIns"].push_back(StandIn(node, usage, hours));
  if (hours) view["hoursLeft"] = HoursJson(*usage.status.past.hours)["left"];
  // The namespaces of a Budget that selects a namespace with no labels are no team.
  view["team"] = !node.spec().Selects({});
  return view;
}

}  // namespace fedquota::quota
