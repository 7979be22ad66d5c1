#include "cli/query/works.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/query/figures.h"
#include "cli/terminal.h"
#include "controller/publish/refused_works.h"
#include "kube/timestamps.h"
#include "quota/karmada/works.h"
#include "quota/model/resource_names.h"
#include "quota/queue/orders.h"

namespace fedquota::cli {
namespace {

Json Figure(int64_t replicas, const quota::Charge& charge) {
  return {{"replicas", replicas}, {"charge", AmountsJson(ByResource(charge))}};
}

std::vector<std::string> StateOf(const quota::Shipment& shipment, const quota::Plan& plan) {
  const quota::Work& work = *shipment.work;
  const quota::Fate fate = FateOf(shipment, plan);
  std::vector<std::string> state;
  if (work.lost) state.emplace_back("lost");
  if (work.remaining == 0) state.emplace_back("ended");
  if (work.unapplied) state.emplace_back("not applied");
  if (work.paused) state.emplace_back("paused");
  if (work.member_counts && work.divisible) state.emplace_back("retained");
  if (work.ShowsMore()) state.emplace_back(work.OldPods().empty() ? "more pods" : "old pods");
  if (fate == quota::Fate::kDeparts) state.emplace_back(work.lets_go ? "preserved" : "departing");
  if (fate == quota::Fate::kAbandoned) state.emplace_back("never purged");
  return state;
}

kube::Result<> ForEachEvent(const kube::Client& client, const std::string& ns, const std::string& reason,
                            const std::function<void(const Json&)>& visit) {
  const auto page = [&](const Json& events) { std::ranges::for_each(events, visit); };
  const auto listed =
      client.List(kube::Resource{"", "v1", "events"}.Path(ns), page, {"fieldSelector=reason%3D" + reason});
  return listed ? kube::Result<>() : kube::Failure(listed.error());
}

}  // namespace

Json CopiesJson(const quota::Entry& entry) {
  const std::vector<quota::Shipment> shipments = StoredShipments(entry);
  const quota::Placement placement = StoredPairing(entry).With(shipments);
  const quota::Plan plan = placement.StoredPlan();
  std::map<std::string, quota::Charge> placed;
  for (const auto& [line, amount] : placement.Placed()) placed[line.cluster].Add(line, amount);

  std::map<std::string, Json> copies;
  const auto copy_on = [&](const std::string& cluster) -> Json& {
    const Json empty = {{"cluster", cluster},  {"placed", nullptr},          {"shipped", nullptr},
                        {"reported", nullptr}, {"overrides", Json::array()}, {"state", Json::array()},
                        {"differs", false}};
    return copies.try_emplace(cluster, empty).first->second;
  };
  for (const auto& [cluster, replicas] : plan.replicas) copy_on(cluster)["placed"] = Figure(replicas, placed[cluster]);
  for (const quota::Shipment& shipment : shipments) {
    const quota::Work& work = *shipment.work;
    const quota::Fate fate = FateOf(shipment, plan);
    const quota::Charge runs = work.Runs(fate == quota::Fate::kAbandoned);
    Json& copy = copy_on(work.cluster);
    copy["shipped"] = Figure(work.replicas, work.Shipped());
    if (work.divisible || work.member_counts) copy["reported"] = Figure(work.reported, work.Reported());
    if (work.ShowsMore()) copy["reported"] = Figure(work.rollout.pods, work.Shown());
    copy["overrides"] = work.overrides;
    copy["state"] = StateOf(shipment, plan);
    // A DaemonSet's pods and a CronJob's runs are placed on no cluster in particular.
    const bool by_status = work.member_counts && !work.divisible;
    copy["differs"] = fate != quota::Fate::kDeparts &&
                      (by_status ? plan.each != work.each : ByResource(runs) != ByResource(placed[work.cluster]));
  }
  Json list = Json::array();
  for (auto& [cluster, copy] : copies) list.push_back(std::move(copy));
  return list;
}

std::string DescribeCopy(const Json& figure) {
  if (figure.is_null()) return "-";
  Json charge = figure["charge"];
  charge.erase(quota::kPods);
  return charge.empty() ? Cell(figure, "replicas") : fmt::format("{} ({})", Cell(figure, "replicas"), Pairs(charge));
}

kube::Result<Json> ReadRefusedWorks(const kube::Client& client, const std::string& ns) {
  // Timestamps order as text.
  const std::string now = kube::FormatTimestamp(std::chrono::system_clock::now());
  std::vector<std::pair<std::string, Json>> standing;  // with their templates' uids
  kube::Result<> read = ForEachEvent(client, ns, controller::kWorkRefusedReason, [&](const Json& event) {
    const Json details =
        Json::parse(TextAt(event, {"metadata", "annotations", controller::kRefusedWorkAnnotation}), nullptr, false);
    if (TextAt(details, {"until"}) <= now) return;
    Json refused = {{"namespace", TextAt(event, {"metadata", "namespace"})},
                    {"time", TextAt(event, {"lastTimestamp"})},
                    {"overrides", Json::array()},
                    {"asked", Json::object()}};
    for (const char* name : {"kind", "name"}) refused[name] = TextAt(event, {"involvedObject", name});
    for (const char* name : {"binding", "cluster", "message"}) refused[name] = TextAt(details, {name});
    for (const Json& name : ItemsAt(details, {"overrides"})) refused["overrides"].push_back(TextAt(name, {}));
    for (const auto& item : At(details, {"asked"}).items()) refused["asked"][item.key()] = TextAt(item.value(), {});
    standing.emplace_back(TextAt(event, {"involvedObject", "uid"}), std::move(refused));
  });
  // Karmada records this once it has written all of a template's Works. It ends a refusal that an earlier leader made.
  if (read && !standing.empty()) {
    read = ForEachEvent(client, ns, "SyncWorkSucceed", [&](const Json& event) {
      std::erase_if(standing, [&](const auto& one) {
        return one.first == TextAt(event, {"involvedObject", "uid"}) &&
               TextAt(event, {"lastTimestamp"}) > TextAt(one.second, {"time"});
      });
    });
  }
  if (!read) return kube::Failure(read.error());
  Json list = Json::array();
  for (auto& [uid, refused] : standing) list.push_back(std::move(refused));
  std::ranges::sort(list.get_ref<Json::array_t&>(), {}, [](const Json& one) {
    return std::tuple(TextAt(one, {"namespace"}), TextAt(one, {"binding"}), TextAt(one, {"cluster"}));
  });
  return kube::Result<Json>(tl::in_place, std::move(list));
}

kube::Result<Json> ReadStrandedCopies(Snapshot& snapshot, const std::string& ns) {
  const int64_t seconds = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  Json list = Json::array();
  const auto add = [&](const std::string& in, const std::string& kind, const std::string& name,
                       const std::string& message) {
    list.push_back({{"namespace", in}, {"kind", kind}, {"name", name}, {"message", message}});
  };
  const quota::Ledger& ledger = snapshot.ledger().ledger();
  if (!snapshot.has_works() || ledger.catalog().fleet().empty()) {
    const kube::Result<> read = ForEachEvent(snapshot.client(), ns, quota::kStrandedReason, [&](const Json& event) {
      // Timestamps order as text.
      if (TextAt(event, {"metadata", "annotations", quota::kUntilAnnotation}) <= FormatSeconds(seconds)) return;
      add(TextAt(event, {"metadata", "namespace"}), TextAt(event, {"involvedObject", "kind"}),
          TextAt(event, {"involvedObject", "name"}), TextAt(event, {"message"}));
    });
    if (!read && read.error().code != kube::kForbidden) return kube::Failure(read.error());
  } else if (std::ranges::any_of(ledger.catalog().fleet(),
                                 [](const auto& cluster) { return cluster.second.unready_since > 0; })) {
    for (const auto& [in, keys] : snapshot.consumers()) {
      for (const quota::EntryKey& key : keys) {
        for (const quota::QueueEvent& one : StrandedCopies(ledger, ledger.Get(key), seconds))
          add(one.ns, one.about.kind, one.about.name, one.message);
      }
    }
  }
  return kube::Result<Json>(tl::in_place, std::move(list));
}

std::string DescribeRefusedWork(const Json& refused) {
  const auto overrides = refused["overrides"].get<std::vector<std::string>>();
  return fmt::format("on {}{}{}, asking for {}: {}", Cell(refused, "cluster"), overrides.empty() ? "" : " with ",
                     fmt::join(overrides, ", "), Pairs(refused["asked"]), Cell(refused, "message"));
}

}  // namespace fedquota::cli
