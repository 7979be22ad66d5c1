#include "cli/query/check_report.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/query/figures.h"
#include "cli/query/what_if.h"
#include "cli/terminal.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

quota::Quantity UsedIn(const std::vector<quota::QuotaUsage>& all, const quota::LimitId& id,
                       const std::string& resource) {
  for (const quota::QuotaUsage& usage : all) {
    for (const quota::Account& account : usage.accounts) {
      if (account.id == id) return account.confirmed[resource];
    }
  }
  return {};
}

void PrintItems(const Json& items) {
  Table table({"NAMESPACE", "KIND", "NAME", "RESULT"});
  for (const Json& item : items) {
    table.Add({Cell(item, "namespace"), Cell(item, "kind"), Cell(item, "name"), Cell(item, "result")});
    table.Paint(3, item["result"] == "fits" ? Color::kGreen : Color::kRed);
    if (item["result"] != "fits") table.AddNote(Cell(item, "message"));
    if (item.contains("replicas")) table.AddNote(DescribeRoom(item["replicas"]));
    for (const Json& warning : item["warnings"]) table.AddNote("warning: " + warning.get<std::string>());
    for (const Json& unknown : item["unknown"]) table.AddNote("not known: " + unknown.get<std::string>());
  }
  std::cout << table.Render();
}

}  // namespace

Json TotalsJson(const std::set<std::string>& namespaces, const std::vector<quota::QuotaUsage>& before,
                const std::vector<quota::QuotaUsage>& after) {
  Json totals = Json::array();
  for (const quota::QuotaUsage& usage : after) {
    if (!usage.ns.empty() && !namespaces.contains(usage.ns)) continue;
    for (const quota::Account& account : usage.accounts) {
      for (const quota::KeyLimit& limit : account.limits) {
        const auto text = [&](quota::Quantity amount) { return quota::FormatAmount(limit.resource, amount); };
        const quota::Quantity needed = account.confirmed[limit.resource] + account.held[limit.resource];
        totals.push_back({{"namespace", usage.ns},
                          {"quota", account.id.ToString()},
                          {"cluster", account.id.cluster},
                          {"resource", limit.key},
                          {"used", text(UsedIn(before, account.id, limit.resource))},
                          {"needed", text(needed)},
                          {"limit", text(limit.amount)},
                          {"over", text(needed.Beyond(limit.amount))}});
      }
    }
  }
  return totals;
}

void PrintCheck(const Json& report) {
  if (report["items"].empty()) return PrintLine("Nothing here has a charge.");
  PrintItems(report["items"]);
  if (report["totals"].empty()) return;
  Table table({"QUOTA", "RESOURCE", "USED", "NEEDED", "LIMIT", "OVER"});
  for (const Json& total : report["totals"]) {
    const std::string cluster = Cell(total, "cluster", "");
    const std::string ns = Cell(total, "namespace", "");
    const bool over = total["over"] != "0";
    table.Add({(ns.empty() ? "" : ns + '/') + Cell(total, "quota") + (cluster.empty() ? "" : " on " + cluster),
               Cell(total, "resource"), Cell(total, "used"), Cell(total, "needed"), Cell(total, "limit"),
               over ? Cell(total, "over") : "-"});
    if (over) table.Paint(5, Color::kRed);
  }
  std::cout << '\n' << table.Render();
}

}  // namespace fedquota::cli
