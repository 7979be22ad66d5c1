#include "cli/cost.h"

#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "base/text.h"
#include "cli/manifests.h"
#include "cli/terminal.h"
#include "cli/usual_resources.h"
#include "quota/cost/placement.h"
#include "quota/cost/pod.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

using quota::Amounts;

struct Item {
  quota::Object object;
  Amounts charge;
  std::vector<quota::PodSet> sets;
  quota::Findings findings;
};

// Prices one copy of the object. Returns nothing for a kind that has no charge of its own.
std::optional<Item> Price(quota::Reading reading) {
  Item item{std::move(reading.object), {}, {}, std::move(reading.findings)};
  if (const auto* workload = item.object.As<quota::Workload>()) {
    item.charge = ByResource(quota::Placement(workload, nullptr).Projected());
    item.sets = workload->finished && !workload->leftover.empty() ? workload->leftover : workload->sets;
  } else if (const auto* binding = item.object.As<quota::Binding>()) {
    item.charge = ByResource(quota::Placement(nullptr, binding).Stored());
    item.sets = binding->sets;
    item.findings.notes.push_back(
        fmt::format("Karmada's own figures, as placed on {} clusters", binding->placed.size()));
  } else if (item.object.source.role() == quota::Role::kClaim) {
    item.charge = item.object.As<quota::Claim>()->Cost();
  } else {
    return std::nullopt;
  }
  return item;
}

Json ItemJson(const Item& item) {
  Json components = Json::array();
  for (const quota::PodSet& set : item.sets) {
    components.push_back({{"name", set.name}, {"replicas", set.replicas}, {"perReplica", AmountsJson(set.cost)}});
  }
  return {{"apiVersion", item.object.source.ApiVersion()},
          {"kind", item.object.source.kind},
          {"namespace", item.object.ns},
          {"name", item.object.name},
          {"charge", AmountsJson(item.charge)},
          {"components", components},
          {"notes", item.findings.notes},
          {"warnings", item.findings.warnings}};
}

quota::ResourceList Without(const Amounts& amounts, const std::vector<std::string>& shown) {
  quota::ResourceList rest(amounts.begin(), amounts.end());
  std::erase_if(rest, [&](const auto& item) {
    return item.first.starts_with("count/") || std::count(shown.begin(), shown.end(), item.first) > 0;
  });
  return rest;
}

void AddRow(std::vector<std::string> cells, const Amounts& charge, Table& table) {
  const std::vector<std::string> columns = {quota::kPods, "requests.cpu", "requests.memory"};
  for (const std::string& resource : columns) cells.push_back(quota::FormatAmount(resource, charge[resource]));
  const quota::ResourceList rest = Without(charge, columns);
  cells.push_back(rest.empty() ? "-" : quota::Describe(rest));
  table.Add(std::move(cells));
}

void PrintTable(const std::vector<Item>& items) {
  Table table({"NAMESPACE", "KIND", "NAME", "PODS", "CPU", "MEMORY", "OTHER"});
  Amounts total;
  for (const Item& item : items) {
    AddRow({item.object.ns, item.object.source.kind, item.object.name}, item.charge, table);
    for (const quota::PodSet& set : item.sets) {
      table.AddNote(
          fmt::format("{}: {} x {}", set.name, set.replicas, quota::Describe(Without(set.cost, {quota::kPods}))));
    }
    for (const std::string& note : item.findings.notes) table.AddNote(note);
    total.Add(item.charge);
  }
  if (items.size() > 1) AddRow({"TOTAL", "", ""}, total, table);
  std::cout << table.Render();
}

// Reports what is wrong with a manifest, and returns whether it can be priced.
bool Accept(const Manifest& manifest, quota::Reading& reading, std::vector<std::string>& errors) {
  // Offline there is no binding to fall back on.
  if (const auto* workload = reading.object.As<quota::Workload>(); workload != nullptr && !workload->priced) {
    reading.problems.push_back({"", reading.findings.warnings.front()});
  }
  for (const quota::Problem& problem : reading.problems) errors.push_back(manifest.Describe(problem));
  if (!reading.problems.empty()) return false;
  for (const std::string& warning : reading.findings.warnings) Warn(manifest.Describe({"", warning}));
  return true;
}

void Print(const std::vector<Item>& items, const std::set<std::string>& skipped, const Json& uncounted,
           const std::string& format, bool failed) {
  if (format != "table") {
    Json list = Json::array();
    for (const Item& item : items) list.push_back(ItemJson(item));
    return PrintStructured({{"items", list}, {"skippedKinds", skipped}, {"uncounted", uncounted}}, format);
  }
  if (!items.empty()) PrintTable(items);
  if (items.empty() && !failed && uncounted.empty()) PrintLine("Nothing here has a charge.");
  if (!skipped.empty()) PrintLine("No rule or script for: " + Join({skipped.begin(), skipped.end()}, ", "));
}

}  // namespace

int RunCost(const CostOptions& options) {
  Manifests manifests = LoadManifests(options.inputs);
  if (manifests.objects.empty() && manifests.errors.empty()) Warn("the input has no objects");
  quota::Scripts scripts;
  manifests.AddScripts(scripts);
  std::vector<Item> items;
  std::set<std::string> skipped;
  Json uncounted = Json::array();
  for (const std::string& warning : manifests.warnings) Warn(warning);
  const auto find = [&](const quota::Source& source, const std::string& ns, const std::string& name) {
    return manifests.Find(source, ns, name, options.ns);
  };
  const quota::ReadContext around{find, UsualResources(manifests), std::chrono::system_clock::now};
  const std::map<const Json*, const Manifest*> owners = manifests.Owners(scripts);
  for (const Manifest& manifest : manifests.objects) {
    quota::Reading reading =
        quota::ReadObject(manifest.source, *manifest.json, scripts, std::chrono::steady_clock::now, around);
    if (!Accept(manifest, reading, manifests.errors)) continue;
    const auto* uncountable = reading.object.As<quota::Uncountable>();
    if (uncountable != nullptr) {
      Warn(manifest.Describe({"", "uncounted, because " + uncountable->cause}));
      uncounted.push_back({{"apiVersion", manifest.source.ApiVersion()},
                           {"kind", manifest.source.kind},
                           {"name", reading.object.name},
                           {"cause", uncountable->cause}});
    }
    if (!reading.object.content || uncountable != nullptr || Has(manifest.source.role(), quota::kShapesBudgets) ||
        manifest.source.role() == quota::Role::kPriorityClass)
      skipped.insert(manifest.source.ApiVersion() + ' ' + manifest.source.kind);
    if (reading.object.ns.empty()) reading.object.ns = options.ns;
    if (reading.object.name.empty()) reading.object.name = TextAt(*manifest.json, {"metadata", "generateName"});
    if (reading.object.name.empty() && reading.object.content) Warn(manifest.Describe({"metadata.name", "is missing"}));
    std::optional<Item> item = Price(std::move(reading));
    if (item && owners.contains(manifest.json)) {
      item =
          Item{item->object, {}, {}, {{}, {"it is charged as part of its owner, " + owners.at(manifest.json)->Name()}}};
    }
    if (item) items.push_back(std::move(*item));
  }

  Print(items, skipped, uncounted, options.output, !manifests.errors.empty());
  for (const std::string& error : manifests.errors) Fail(error);
  return manifests.errors.empty() ? kSuccess : kFailure;
}

}  // namespace fedquota::cli
