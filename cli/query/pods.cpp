#include "cli/query/pods.h"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/query/figures.h"
#include "cli/terminal.h"
#include "quota/karmada/pods.h"
#include "quota/model/resource_names.h"

namespace fedquota::cli {
namespace {

using quota::Amounts;

struct Figures {
  Amounts paid;
  Amounts running;
  Amounts unpaid;
};

void Add(const quota::Entry& entry, std::map<std::string, Figures>& clusters) {
  for (const auto& [line, amount] : PaidCharge(entry)) {
    if ((line.scope.pod || quota::IsStorage(line.resource)) && !line.cluster.empty())
      clusters[line.cluster].paid.Add(line.resource, amount);
  }
  for (const quota::Running& pods : entry.running) clusters[pods.cluster].running.Add(ByResource(pods.All()));
  for (const auto& [line, amount] : entry.unpaid) clusters[line.cluster].unpaid.Add(line.resource, amount);
}

Json ListOf(const std::map<std::string, Figures>& clusters) {
  Json list = Json::array();
  for (const auto& [cluster, figures] : clusters) {
    list.push_back({{"cluster", cluster},
                    {"paid", AmountsJson(figures.paid)},
                    {"running", AmountsJson(figures.running)},
                    {"unpaid", AmountsJson(figures.unpaid)}});
  }
  return list;
}

// Whether the pods are those of a workload that is known. A template that is not placed on a cluster has not put its
// namesake there.
bool IsPropagated(const quota::Entry& entry, const quota::Running& pods) {
  const auto ships = [&](const quota::Object& object) {
    if (object.direct() != nullptr) return true;
    if (const auto* work = object.As<quota::Work>()) return work->cluster == pods.cluster;
    const auto* binding = object.As<quota::Binding>();
    return binding != nullptr && (std::ranges::count(binding->placed, pods.cluster, &quota::Target::cluster) > 0 ||
                                  std::ranges::count(binding->required_on, pods.cluster) > 0);
  };
  return PaysFor(entry, pods.root) && std::ranges::any_of(entry.stored, ships);
}

}  // namespace

Json PaidAndRunningJson(const quota::Entry& entry) {
  std::map<std::string, Figures> clusters;
  Add(entry, clusters);
  return ListOf(clusters);
}

Json MemberPodsJson(Snapshot& snapshot, size_t top) {
  Json list = Json::array();
  if (!snapshot.has_pods()) return list;
  for (const auto& [ns, keys] : snapshot.consumers()) {
    const quota::PodMode mode = snapshot.ledger().ledger().pod_modes().Of(ns);
    if (mode == quota::PodMode::kOff) continue;
    std::map<std::string, Figures> clusters;
    std::multimap<std::pair<quota::Quantity, quota::Quantity>, Json, std::greater<>> strays;
    for (const quota::EntryKey& key : keys) {
      const quota::Entry entry = snapshot.ledger().EntryOf(key);
      Add(entry, clusters);
      for (const quota::Running& pods : entry.running) {
        if (IsPropagated(entry, pods) || (!pods.HasPods() && pods.volumes.empty())) continue;
        const Amounts sum = ByResource(pods.All());
        strays.emplace(std::pair(sum["requests.cpu"], sum[quota::kPods]), Json{{"cluster", pods.cluster},
                                                                               {"kind", pods.root.kind},
                                                                               {"name", pods.root.name},
                                                                               {"running", AmountsJson(sum)}});
      }
    }
    Json& item = list.emplace_back(Json{{"namespace", ns},
                                        {"mode", NameOf(mode)},
                                        {"clusters", ListOf(clusters)},
                                        {"unpropagated", Json::array()},
                                        {"unpropagatedCount", strays.size()}});
    for (auto& [size, stray] : strays) {
      if (item["unpropagated"].size() < top) item["unpropagated"].push_back(std::move(stray));
    }
  }
  return list;
}

void PrintPaidAndRunning(const Json& clusters) {
  Table table({"CLUSTER", "PAID", "RUNNING", "UNPAID"});
  for (const Json& one : clusters) {
    table.Add({Cell(one, "cluster"), Pairs(one["paid"]), Pairs(one["running"]), Pairs(one["unpaid"])});
    if (!one["unpaid"].empty()) table.Paint(3, Color::kYellow);
  }
  std::cout << table.Render();
}

void PrintMemberPods(const Json& item) {
  PrintLine(fmt::format("Pods of namespace {} on the members ({})", Cell(item, "namespace"), Cell(item, "mode")));
  PrintPaidAndRunning(item["clusters"]);
  if (item["unpropagated"].empty()) return;
  Table table({"NOT PROPAGATED", "CLUSTER", "RUNNING"});
  for (const Json& one : item["unpropagated"])
    table.Add({Cell(one, "kind") + '/' + Cell(one, "name"), Cell(one, "cluster"), Pairs(one["running"])});
  if (const size_t more = item["unpropagatedCount"].get<size_t>() - item["unpropagated"].size(); more > 0)
    table.AddNote(fmt::format("and {} more; --top shows them", more));
  std::cout << '\n' << table.Render();
}

}  // namespace fedquota::cli
