#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/query/figures.h"
#include "cli/query/snapshot.h"
#include "cli/terminal.h"

namespace fedquota::cli {
namespace {

const char* StateOf(const quota::DeviceState& device) {
  if (!device.published) return "unpublished";
  if (device.overcommitted) return "overcommitted";
  if (device.holders.empty()) return "free";
  if (device.exclusive) return "taken";
  const bool spent = std::any_of(device.total.begin(), device.total.end(), [&](const auto& capacity) {
    return !capacity.second.IsZero() && device.used[capacity.first] >= capacity.second;
  });
  return spent || device.full_in_context ? "full" : "shared";
}

Json DeviceJson(const quota::DeviceState& device) {
  Json capacity = Json::object();
  for (const auto& [name, amount] : device.used) capacity[name]["used"] = amount.ToString();
  for (const auto& [name, total] : device.total) {
    capacity[name] = {{"used", device.used[name].ToString()}, {"total", total.ToString()}};
  }
  Json holders = Json::array();
  for (const auto& [ns, name] : device.holders) holders.push_back({{"namespace", ns}, {"name", name}});
  return {{"cluster", device.key.pool.cluster},
          {"driver", device.key.pool.driver},
          {"pool", device.key.pool.pool},
          {"device", device.key.device},
          {"state", StateOf(device)},
          {"context", device.context},
          {"capacity", capacity},
          {"holders", holders}};
}

void AddRow(const Json& item, Table& table) {
  constexpr size_t kHoldersShown = 3;
  std::vector<std::string> use;
  for (const auto& capacity : item["capacity"].items()) {
    use.push_back(capacity.key() + '=' + Cell(capacity.value(), "used") + '/' + Cell(capacity.value(), "total", "?"));
  }
  std::vector<std::string> holders;
  for (const Json& holder : item["holders"]) holders.push_back(Cell(holder, "namespace") + '/' + Cell(holder, "name"));
  if (const size_t count = holders.size(); count > kHoldersShown + 1) {
    holders.resize(kHoldersShown);
    holders.push_back(std::to_string(count - kHoldersShown) + " more");
  }
  const std::string state = Cell(item, "state");
  table.Add({Cell(item, "cluster"), Cell(item, "driver") + '/' + Cell(item, "pool") + '/' + Cell(item, "device"), state,
             Cell(item, "context"), use.empty() ? "-" : Join(use, ", "), holders.empty() ? "-" : Join(holders, ", ")});
  if (state == "full" || state == "taken") table.Paint(2, Color::kYellow);
  if (state == "overcommitted" || state == "unpublished") table.Paint(2, Color::kRed);
}

}  // namespace

int RunDevices(const QueryOptions& options) {
  Snapshot snapshot;
  const kube::Result<> read = snapshot.Connect(options).and_then([&] { return snapshot.ReadDevices(snapshot.ns()); });
  if (!read) return Fail(read.error().message);
  const std::string only = options.all_namespaces ? "" : options.ns;
  Json items = Json::array();
  for (const quota::DeviceState& device : snapshot.ledger().Devices()) {
    const auto wanted = [&](const quota::Holder& holder) { return holder.first == only; };
    if (only.empty() || std::any_of(device.holders.begin(), device.holders.end(), wanted))
      items.push_back(DeviceJson(device));
  }
  snapshot.WarnOfGaps();
  if (options.output != "table") {
    PrintStructured({{"items", items}, {"unread", snapshot.gaps()}}, options.output);
  } else if (!items.empty()) {
    Table table({"CLUSTER", "DEVICE", "STATE", "CONTEXT", "USED/TOTAL", "HOLDERS"});
    for (const Json& item : items) AddRow(item, table);
    std::cout << table.Render();
  } else {
    PrintLine((only.empty() ? "No device was found." : "Namespace " + only + " holds no device.") +
              (options.members.empty() ? " To read a member cluster, add --member NAME=KUBECONFIG." : ""));
  }
  return kSuccess;
}

}  // namespace fedquota::cli
