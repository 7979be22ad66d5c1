#include <fmt/format.h>

#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/query/budgets.h"
#include "cli/query/figures.h"
#include "cli/query/fleet.h"
#include "cli/query/pods.h"
#include "cli/query/snapshot.h"
#include "cli/query/works.h"
#include "cli/terminal.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

using quota::Account;
using quota::FormatAmount;
using quota::KeyLimit;
using quota::Quantity;

Json Figure(const KeyLimit& limit, Quantity used) {
  return {{"used", FormatAmount(limit.resource, used)},
          {"limit", FormatAmount(limit.resource, limit.amount)},
          {"percent", Percent(used, limit.amount)}};
}

// Returns a resource's figures on each cluster that uses the resource or has a slice of it.
Json Clusters(const quota::QuotaUsage& usage, const std::string& resource) {
  std::map<std::string, Json> clusters;
  for (const auto& [cluster, amounts] : usage.by_cluster) {
    if (!amounts[resource].IsZero()) clusters[cluster] = {{"used", FormatAmount(resource, amounts[resource])}};
  }
  for (const Account& slice : usage.accounts) {
    for (const KeyLimit& limit : slice.limits) {
      if (!slice.id.cluster.empty() && limit.resource == resource)
        clusters[slice.id.cluster] = Figure(limit, slice.confirmed[resource]);
    }
  }
  Json list = Json::array();
  for (auto& [cluster, figure] : clusters) {
    figure["cluster"] = cluster;
    list.push_back(std::move(figure));
  }
  return list;
}

Json Resources(const quota::QuotaUsage& usage, const quota::QuotaStatus& stored) {
  Json list = Json::array();
  std::set<std::string> shown;
  for (const Account& account : usage.accounts) {
    for (const KeyLimit& limit : account.limits) {
      // A slice can limit a resource that the quota as a whole does not.
      if (!shown.insert(limit.resource).second && !account.id.cluster.empty()) continue;
      Json row = account.id.cluster.empty() ? Figure(limit, account.confirmed[limit.resource]) : Json::object();
      row["resource"] = limit.key;
      row["clusters"] = Clusters(usage, limit.resource);
      if (const auto reported = stored.overall.used.find(limit.key); reported != stored.overall.used.end()) {
        row["statusUsed"] = FormatAmount(limit.resource, reported->second);
      }
      list.push_back(std::move(row));
    }
  }
  return list;
}

// The largest first, by the greatest fraction that each takes of any limit.
Json Consumers(Snapshot& snapshot, const quota::QuotaUsage& usage, size_t top) {
  const Account& account = usage.accounts.front();
  const auto keys = snapshot.consumers().find(usage.ns);
  Json list = Json::array();
  if (top == 0 || keys == snapshot.consumers().end()) return list;
  std::multimap<double, Json, std::greater<>> ranked;
  for (const quota::EntryKey& key : keys->second) {
    const quota::Entry entry = snapshot.ledger().EntryOf(key);
    const quota::Amounts share = account.Share(entry.charge);
    if (share.empty()) continue;
    double weight = 0;
    Json used = Json::object();
    for (const KeyLimit& limit : account.limits) {
      if (share[limit.resource].IsZero()) continue;
      weight = std::max(weight, Fraction(share[limit.resource], limit.amount));
      used[limit.key] = FormatAmount(limit.resource, share[limit.resource]);
    }
    const quota::ObjectName name = NameOf(entry);
    ranked.emplace(weight, Json{{"kind", name.kind}, {"name", name.name}, {"used", std::move(used)}});
    if (ranked.size() > top) ranked.erase(std::prev(ranked.end()));
  }
  for (auto& [weight, consumer] : ranked) list.push_back(std::move(consumer));
  return list;
}

// The namespaces that are under Budgets: all, or the one that is named.
Json BudgetedNamespaces(Snapshot& snapshot, const std::string& only, size_t top) {
  const quota::Limits& limits = snapshot.ledger().limits();
  Json list = Json::array();
  for (const auto& [ns, state] : limits.namespaces()) {
    if (state.candidates.empty() || (!only.empty() && ns != only)) continue;
    Json item = {{"namespace", ns}, {"budgets", Json::array()}, {"limits", Json::array()}};
    for (const quota::Node* node : limits.BudgetsOf(ns)) item["budgets"].push_back(node->terms.id.name);
    Account all;
    all.flavors = limits.flavors();
    for (const Account& account : AccountsOf(limits, ns, true)) {
      if (!account.id.OfBudget()) continue;
      all.limits.insert(all.limits.end(), account.limits.begin(), account.limits.end());
      if (account.id.Shared()) continue;
      for (const KeyLimit& limit : account.limits) {
        Json& figure = item["limits"].emplace_back(Figure(limit, account.confirmed[limit.resource]));
        figure.update({{"budget", account.id.name}, {"resource", limit.key}});
      }
    }
    item["consumers"] = Consumers(snapshot, {ns, {all}, {}}, top);
    list.push_back(std::move(item));
  }
  return list;
}

void AddFigure(const std::string& label, const Json& figure, Table& table) {
  if (!figure.contains("limit")) return table.Add({label, Cell(figure, "used")});
  const auto [fullness, color] = Fullness(figure["percent"], true);
  table.Add({label, Cell(figure, "used"), Cell(figure, "limit"), fullness});
  table.Paint(3, color);
}

void PrintConsumers(const Json& item) {
  if (item["consumers"].empty()) return;
  Table consumers({"LARGEST", "USED"});
  for (const Json& consumer : item["consumers"]) {
    consumers.Add({Cell(consumer, "kind") + '/' + Cell(consumer, "name"), Pairs(consumer["used"])});
  }
  std::cout << '\n' << consumers.Render();
}

void PrintQuota(const Json& item) {
  Table table({"RESOURCE", "USED", "LIMIT", ""});
  for (const Json& resource : item["resources"]) {
    AddFigure(Cell(resource, "resource"), resource, table);
    if (resource.contains("statusUsed") && Cell(resource, "statusUsed") != Cell(resource, "used")) {
      table.AddNote("(the quota's status says " + Cell(resource, "statusUsed") + ")");
    }
    for (const Json& cluster : resource["clusters"]) AddFigure("  " + Cell(cluster, "cluster"), cluster, table);
  }
  const std::string traits =
      std::string(item["mode"] == "audit" ? " (audit mode)" : "") + (item["scoped"] == true ? " (scoped)" : "");
  PrintLine("Quota " + Cell(item, "namespace") + '/' + Cell(item, "name") + traits);
  std::cout << table.Render();
  PrintConsumers(item);
}

void PrintBudgetedNamespace(const Json& item) {
  PrintLine(fmt::format("Namespace {} is under Budget {}", Cell(item, "namespace"),
                        fmt::join(item["budgets"].get<std::vector<std::string>>(), ", ")));
  Table table({"RESOURCE", "USED", "NAMESPACE LIMIT", ""});
  for (const Json& limit : item["limits"]) AddFigure(Cell(limit, "resource"), limit, table);
  if (!item["limits"].empty()) std::cout << table.Render();
  PrintConsumers(item);
}

void PrintRefusedWorks(const Json& refused) {
  Table table({"REFUSED WORK", "CAUSE"});
  for (const Json& one : refused) {
    table.Add({fmt::format("{}/{}/{}", Cell(one, "namespace"), Cell(one, "kind"), Cell(one, "name")),
               DescribeRefusedWork(one)});
    table.Paint(0, Color::kRed);
  }
  std::cout << '\n' << table.Render();
}

bool ShowsNamespaces(const UsageOptions& options) { return !options.all_namespaces || options.output != "table"; }

void PrintUsage(const Json& report, const std::string& ns, const UsageOptions& options) {
  bool first = true;
  const auto section = [&](void (*print)(const Json&), const Json& part) {
    if (!std::exchange(first, false)) std::cout << '\n';
    print(part);
  };
  if (ns.empty()) section(PrintFleet, report);
  const bool filtered = !options.resource.empty() || !options.budget.empty() || options.above > 0;
  if (!report["budgets"].empty() && !filtered) section(PrintBudgets, report["budgets"]);
  if (!ShowsNamespaces(options))
    return report["refusedWorks"].empty() ? void() : PrintRefusedWorks(report["refusedWorks"]);
  for (const Json& item : report["namespaces"]) {
    if (!ns.empty() || !item["limits"].empty()) section(PrintBudgetedNamespace, item);
  }
  for (const Json& item : report["items"]) section(PrintQuota, item);
  for (const Json& item : report["memberPods"]) section(PrintMemberPods, item);
  if (!report["refusedWorks"].empty()) PrintRefusedWorks(report["refusedWorks"]);
  if (first) PrintLine("Namespace " + ns + " has no quota.");
}

}  // namespace

int RunUsage(const UsageOptions& options) {
  Snapshot snapshot;
  const kube::Result<> read = snapshot.Connect(options).and_then([&] { return snapshot.ReadScripts(); }).and_then([&] {
    return snapshot.ReadNamespace(options.all_namespaces ? "" : snapshot.ns());
  });
  if (!read) return Fail(read.error().message);
  snapshot.EstimateOtherNamespaces();
  const std::string ns = options.all_namespaces ? "" : snapshot.ns();
  const kube::Result<Json> refused = ReadRefusedWorks(snapshot.client(), ns);
  if (!refused && refused.error().code != kube::kForbidden) return Fail(refused.error().message);
  const kube::Result<Json> stranded = ReadStrandedCopies(snapshot, ns);
  if (!stranded) return Fail(stranded.error().message);
  Json items = Json::array();
  for (const quota::QuotaUsage& usage : snapshot.ledger().Usage()) {
    const Account& overall = usage.accounts.front();
    items.push_back({{"namespace", usage.ns},
                     {"name", overall.id.ToString()},
                     {"mode", overall.enforcement == quota::Enforcement::kAudit ? "audit" : "enforce"},
                     {"scoped", !overall.selector.empty()},
                     {"resources", Resources(usage, snapshot.StoredStatus(usage.ns, overall.id.ToString()))},
                     {"consumers", Consumers(snapshot, usage, options.top)}});
  }
  snapshot.WarnOfGaps();
  const bool table = options.output == "table" || options.output == "wide";
  Json budgets = snapshot.budget_views().empty() ? BudgetsJson(snapshot.ledger().limits(), ns, table) : Json::array();
  for (const auto& [name, figures] : snapshot.budget_views()) budgets.push_back(figures);
  const bool detailed = ShowsNamespaces(options);
  Json report = {{"items", std::move(items)},
                 {"budgets", std::move(budgets)},
                 {"namespaces", detailed ? BudgetedNamespaces(snapshot, ns, options.top) : Json::array()},
                 {"memberPods", detailed ? MemberPodsJson(snapshot, options.top) : Json::array()},
                 {"refusedWorks", refused.value_or(Json())},
                 {"strandedCopies", *stranded},
                 {"unread", snapshot.gaps()}};
  if (options.all_namespaces) {
    const Result<Json> fleet = FleetJson(snapshot, options);
    if (!fleet) return Fail(fleet.error());
    report.update(*fleet);
  }
  if (table) {
    PrintUsage(report, ns, options);
    for (const Json& copy : *stranded)
      PrintLine(fmt::format("{}/{}/{}: {}", Cell(copy, "namespace"), Cell(copy, "kind"), Cell(copy, "name"),
                            Cell(copy, "message")));
  } else {
    PrintStructured(report, options.output);
  }
  return kSuccess;
}

}  // namespace fedquota::cli
