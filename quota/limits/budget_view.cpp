#include "quota/limits/budget_view.h"

#include <nlohmann/json.hpp>

#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

Json Manifest(Role role, std::string_view name, const Json& spec) {
  const Source source = SourceOf(role);
  return {{"apiVersion", source.ApiVersion()}, {"kind", source.kind}, {"metadata", {{"name", name}}}, {"spec", spec}};
}

Json StandIn(const BudgetNode& node, const BudgetUsage& usage) {
  Json budget = Manifest(Role::kBudget, node.budget.name, {{"whenFull", node.spec().queues ? "Queue" : "Refuse"}});
  budget["metadata"]["annotations"] = {{kModeAnnotation, usage.audit ? "audit" : "enforce"},
                                       {kUncountedAnnotation, node.terms.refuses_uncounted ? "refuse" : "warn"}};
  budget["metadata"]["annotations"][kMemberPodsAnnotation] = NameOf(node.terms.member_pods);
  budget["status"]["conditions"] = {{{"type", "Ready"}, {"status", "True"}}};
  for (size_t i = 0; i < usage.rows.size(); ++i) {
    const BudgetUsage::Row& row = usage.rows[i];
    const Quantity most = std::max(node.Most(i), row.free);
    budget["spec"]["nominal"][row.key.key] = FormatAmount(row.key.resource, most);
    budget["status"]["used"][row.key.key] = FormatAmount(row.key.resource, most.Beyond(row.free));
  }
  budget["spec"]["preemptible"] = node.terms.preemptible;
  for (size_t key = usage.rows.size(); key < node.tree->keys.size(); ++key) {
    const KeyLimit& named = usage.rows[key - usage.rows.size()].key;
    const Quantity free = node.UsageOf(key).free;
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
                         {"total", text(row.total)},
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
  return {{"name", usage.budget.name},
          {"parent", usage.parent},
          {"mode", usage.audit ? "audit" : "enforce"},
          {"namespaces", usage.status.namespaces},
          {"resources", std::move(resources)},
          {"faults", std::move(faults)}};
}

Json ViewOf(const Limits& limits, const BudgetNode& node) {
  const BudgetUsage usage = UsageOf(limits, node);
  Json view = {{"budget", FiguresOf(usage)}, {"free", Json::object()}, {"standIns", Json::array()}};
  view["budget"].update({{"parent", ""}, {"faults", Json::array()}});
  for (const BudgetUsage::Row& row : usage.rows) view["free"][row.key.key] = FormatAmount(row.key.resource, row.free);
  for (const KeyLimit& limit : node.terms.limits) {
    const Flavor* flavor = limits.flavors()->Find(limit.resource);
    if (flavor == nullptr) continue;
    view["standIns"].push_back(Manifest(
        Role::kFlavor, FlavorName(limit.resource),
        {{"resource", flavor->resource}, {"nodeLabels", flavor->node_labels}, {"clusters", flavor->clusters}}));
  }
  view["standIns"].push_back(StandIn(node, usage));
  // The namespaces of a Budget that selects a namespace with no labels are no team.
  view["team"] = !node.spec().Selects({});
  return view;
}

}  // namespace fedquota::quota
