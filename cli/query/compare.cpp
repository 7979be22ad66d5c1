#include <fmt/format.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/query/figures.h"
#include "cli/query/snapshot.h"
#include "cli/terminal.h"
#include "quota/karmada/pairings.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

using quota::Account;
using quota::KeyLimit;

// The limits for which the status has another figure than a recount, or that are passed.
void AddQuota(Snapshot& snapshot, const std::string& ns, const Account& account, Json& rows) {
  const quota::ResourceList status = snapshot.StoredStatus(ns, account.id.ToString()).overall.used;
  for (const KeyLimit& limit : account.limits) {
    const quota::Quantity theirs = status.contains(limit.key) ? status.at(limit.key) : quota::Quantity();
    const quota::Quantity ours = account.confirmed[limit.resource];
    if (theirs == ForStatus(limit.key, ours) && ours <= limit.amount) continue;
    const auto text = [&](quota::Quantity amount) { return quota::FormatAmount(limit.resource, amount); };
    rows.push_back({{"namespace", ns},
                    {"quota", account.id.ToString()},
                    {"resource", limit.key},
                    {"limit", text(limit.amount)},
                    {"karmada", text(theirs)},
                    {"fedquota", text(ours)},
                    {"over", ours > limit.amount}});
  }
}

// Karmada goes by a binding's own figures.
void AddWorkloads(Snapshot& snapshot, const std::string& ns, const Account& account, Json& rows) {
  const auto consumers = snapshot.consumers().find(ns);
  if (consumers == snapshot.consumers().end()) return;
  for (const quota::EntryKey& key : consumers->second) {
    const quota::Entry entry = snapshot.ledger().EntryOf(key);
    const auto* binding = entry.StoredContent<quota::Binding>();
    if (binding == nullptr) continue;
    const quota::Amounts by_binding = account.Share(quota::Placement(nullptr, binding).Settled());
    const quota::Amounts counted = account.Share(entry.charge);
    Json row = {{"namespace", ns},
                {"quota", account.id.ToString()},
                {"kind", binding->bound.kind},
                {"name", binding->bound.name}};
    for (const KeyLimit& limit : account.limits) {
      if (by_binding[limit.resource] == counted[limit.resource]) continue;
      row["karmada"][limit.key] = quota::FormatAmount(limit.resource, by_binding[limit.resource]);
      row["fedquota"][limit.key] = quota::FormatAmount(limit.resource, counted[limit.resource]);
    }
    if (row.contains("karmada")) rows.push_back(std::move(row));
  }
}

// The workloads that go on running, but that would be refused if they were applied today.
Json UncountedJson(Snapshot& snapshot) {
  Json rows = Json::array();
  for (const auto& [ns, keys] : snapshot.consumers()) {
    for (const quota::EntryKey& key : keys) {
      const quota::Entry entry = snapshot.ledger().EntryOf(key);
      const auto* binding = entry.StoredContent<quota::Binding>();
      if (binding == nullptr) continue;
      for (const quota::Object* object : entry.Candidates()) {
        for (const quota::Uncounted& one :
             FindUncounted(snapshot.ledger().ledger(), key, entry, nullptr, *object, {})) {
          if (one.enforcement == quota::Enforcement::kWarn) continue;
          rows.push_back({{"namespace", ns},
                          {"quota", one.id.ToString()},
                          {"kind", binding->bound.kind},
                          {"name", binding->bound.name},
                          {"cause", one.cause}});
        }
      }
    }
  }
  return rows;
}

kube::Result<Json> ReadRefusals(const kube::Client& client, const std::string& ns) {
  Json rows = Json::array();
  const auto page = [&](const Json& events) {
    for (const Json& event : events) {
      rows.push_back({{"namespace", TextAt(event, {"involvedObject", "namespace"})},
                      {"quota", TextAt(event, {"involvedObject", "name"})},
                      {"writes", At(event, {"count"})},
                      {"latest", TextAt(event, {"message"})}});
    }
  };
  return client.List(kube::Resource{"", "v1", "events"}.Path(ns), page, {"fieldSelector=reason%3DQuotaWouldBeExceeded"})
      .map([&](const std::string& /*version*/) { return rows; });
}

void PrintSection(const char* title, const char* otherwise, const Json& rows, Table table,
                  const std::function<std::vector<std::string>(const Json&)>& cells) {
  if (rows.empty()) return PrintLine(otherwise);
  for (const Json& row : rows) table.Add(cells(row));
  PrintLine(title);
  std::cout << table.Render();
}

void Print(const Json& report) {
  PrintSection("Quotas that differ from their status, or are over their limit:",
               "Every quota matches its status, and none is over its limit.", report["quotas"],
               Table({"NAMESPACE", "QUOTA", "RESOURCE", "LIMIT", "KARMADA", "FEDQUOTA", "ONCE ENFORCED"}),
               [](const Json& row) -> std::vector<std::string> {
                 return {Cell(row, "namespace"),
                         Cell(row, "quota"),
                         Cell(row, "resource"),
                         Cell(row, "limit"),
                         Cell(row, "karmada"),
                         Cell(row, "fedquota"),
                         row["over"] == true ? "all growth is refused" : "within its limit"};
               });
  std::cout << '\n';
  PrintSection("Workloads that cost something else than their bindings say; `fedquota explain` tells why:",
               "Every workload costs what its binding says.", report["workloads"],
               Table({"NAMESPACE", "QUOTA", "WORKLOAD", "KARMADA", "FEDQUOTA"}),
               [](const Json& row) -> std::vector<std::string> {
                 return {Cell(row, "namespace"), Cell(row, "quota"), Cell(row, "kind") + '/' + Cell(row, "name"),
                         Pairs(row["karmada"]), Pairs(row["fedquota"])};
               });
  std::cout << '\n';
  PrintSection("Workloads that cannot be counted. They keep running, but cannot grow or be applied anew:",
               "Every workload can be counted.", report["uncounted"],
               Table({"NAMESPACE", "QUOTA", "WORKLOAD", "CAUSE"}), [](const Json& row) -> std::vector<std::string> {
                 return {Cell(row, "namespace"), Cell(row, "quota"), Cell(row, "kind") + '/' + Cell(row, "name"),
                         Cell(row, "cause")};
               });
  std::cout << '\n';
  PrintSection("Writes that audit mode has let through:", "No Event tells of a write that would have been refused.",
               report["refusals"], Table({"NAMESPACE", "QUOTA", "WRITES", "LATEST"}),
               [](const Json& row) -> std::vector<std::string> {
                 return {Cell(row, "namespace"), Cell(row, "quota"), Cell(row, "writes"), Cell(row, "latest")};
               });
}

}  // namespace

int RunCompare(const QueryOptions& options) {
  Snapshot snapshot;
  const kube::Result<Json> refusals = snapshot.Connect(options)
                                          .and_then([&] { return snapshot.ReadScripts(); })
                                          .and_then([&] { return snapshot.ReadNamespace(options.ns); })
                                          .and_then([&] { return ReadRefusals(snapshot.client(), options.ns); });
  if (!refusals) return Fail(refusals.error().message);
  Json report = {{"quotas", Json::array()},
                 {"workloads", Json::array()},
                 {"uncounted", UncountedJson(snapshot)},
                 {"refusals", *refusals},
                 {"unread", snapshot.gaps()}};
  for (const quota::QuotaUsage& usage : snapshot.ledger().Usage()) {
    AddQuota(snapshot, usage.ns, usage.accounts.front(), report["quotas"]);
    AddWorkloads(snapshot, usage.ns, usage.accounts.front(), report["workloads"]);
  }
  snapshot.WarnOfGaps();
  if (options.output == "table") {
    Print(report);
  } else {
    PrintStructured(report, options.output);
  }
  return kSuccess;
}

}  // namespace fedquota::cli
