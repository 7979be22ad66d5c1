#include "cli/query/explanation.h"

#include <fmt/format.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/query/figures.h"
#include "cli/query/pods.h"
#include "cli/query/works.h"
#include "cli/terminal.h"
#include "kube/yaml.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

std::string Replicas(const Json& targets) {
  std::vector<std::string> parts;
  for (const Json& target : targets) {
    parts.push_back(Cell(target, "cluster") + (target["replicas"] == 0 ? "" : '=' + Cell(target, "replicas")));
  }
  return parts.empty() ? "not yet placed" : Join(parts, ", ");
}

void PrintCopies(const Json& copies) {
  if (std::all_of(copies.begin(), copies.end(), [](const Json& copy) { return copy["shipped"].is_null(); })) return;
  Table table({"CLUSTER", "PLACED", "SHIPPED", "REPORTED", "NOTE"});
  for (const Json& copy : copies) {
    auto notes = copy["state"].get<std::vector<std::string>>();
    for (const Json& name : copy["overrides"]) notes.push_back(name);
    table.Add({Cell(copy, "cluster"), DescribeCopy(copy["placed"]), DescribeCopy(copy["shipped"]),
               copy["reported"].is_null() ? "-" : Cell(copy["reported"], "replicas"), Join(notes, ", ")});
    if (copy["differs"] == true) table.Paint(2, Color::kYellow);
  }
  std::cout << '\n' << table.Render();
}

void PrintGrants(const Json& grants) {
  if (!grants.empty()) std::cout << "\nIt would fit with this, which an administrator can apply:\n";
  for (const Json& grant : grants) std::cout << "---\n" << kube::ToYaml(grant);
}

std::string DescribePods(const Json& set) {
  Json cost = set["perReplica"];
  cost.erase(quota::kPods);
  return Cell(set, "name") + ": " + Cell(set, "replicas") + " x " + (cost.empty() ? "nothing" : Pairs(cost));
}

}  // namespace

void PrintExplanation(const Json& report) {
  Table table({"Object:", Cell(report, "kind") + ' ' + Cell(report, "namespace") + '/' + Cell(report, "name")});
  std::string last;
  const auto add = [&](const std::string& label, const std::string& text) {
    table.Add({std::exchange(last, label) == label ? "" : label, text});
  };
  for (const Json& set : report["components"]) add("Pods:", DescribePods(set));
  for (const Json& note : report["notes"]) add("Notes:", note);
  for (const Json& warning : report["warnings"]) add("Warnings:", warning);
  if (report.contains("binding")) add("Binding:", Cell(report, "binding") + ": " + Replicas(report["placement"]));
  if (!report["evicted"].empty()) add("Evicted:", Replicas(report["evicted"]));
  if (report.contains("scheduler")) add("Scheduler:", Cell(report, "scheduler"));
  for (const Json& device : report["devices"]) {
    add("Devices:", Cell(device, "device") + " on " + controller::ClusterName(device["cluster"]) + ": " +
                        (device["consumed"].empty() ? "whole" : Pairs(device["consumed"])));
  }
  if (!report["charge"].is_null()) add("Charge:", report["charge"].empty() ? "nothing" : Pairs(report["charge"]));
  for (const auto& cluster : report["chargeByCluster"].items()) {
    add("Charge:", "on " + cluster.key() + ": " + Pairs(cluster.value()));
  }
  for (const Json& row : report["quotas"]) {
    add("Quotas:", Cell(row, "name") + ": " + Cell(row, "resource") + '=' + Cell(row, "share") + " of " +
                       Cell(row, "used") + " used, limit " + Cell(row, "limit"));
  }
  if (const Json& queue = report["queue"]; !queue.is_null()) {
    add("Queue:", fmt::format("place {} in {} at priority {}, {} {}", Cell(queue, "place"), Cell(queue, "line"),
                              Cell(queue, "priority"), queue["takenBack"] == true ? "taken back at" : "since",
                              Cell(queue, "since")));
    add("Queue:", "it waits for " + Cell(queue, "waitsFor"));
    if (!At(queue, {"latestStart"}).is_null()) add("Queue:", "it starts by " + Cell(queue, "latestStart"));
  } else if (const Json& waiting = report["waiting"]; !waiting.is_null()) {
    if (!waiting["for"].empty()) add("Waiting for:", Pairs(waiting["for"]));
    add("Blocked by:", Cell(waiting, "message", "no quota; it is up to Karmada's policies and scheduler"));
    if (!waiting["blockedBy"].empty()) table.Paint(1, Color::kRed);
    if (waiting.contains("replicas")) add("Blocked by:", DescribeRoom(waiting["replicas"]));
  }
  for (const Json& refused : report["refusedWorks"]) {
    add("Refused Work:", DescribeRefusedWork(refused));
    table.Paint(1, Color::kRed);
  }
  std::cout << table.Render();
  PrintCopies(report["copies"]);
  PrintGrants(report["grants"]);
  if (report["memberPods"].empty()) return;
  std::cout << '\n';
  PrintPaidAndRunning(report["memberPods"]);
}

}  // namespace fedquota::cli
