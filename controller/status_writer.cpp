#include "controller/status_writer.h"

#include <nlohmann/json.hpp>

#include "quota/model/resource_names.h"

namespace fedquota::controller {
namespace {

Json ListJson(const quota::ResourceList& list) {
  Json json = Json::object();
  for (const auto& [key, amount] : list) json[key] = quota::FormatAmount(key, amount);
  return json;
}

}  // namespace

Json StatusJson(const quota::QuotaStatus& status) {
  Json json = {{"overall", ListJson(status.overall.hard)}, {"overallUsed", ListJson(status.overall.used)}};
  for (const auto& [cluster, slice] : status.clusters) {
    json["aggregatedStatus"].push_back(
        {{"clusterName", cluster}, {"hard", ListJson(slice.hard)}, {"used", ListJson(slice.used)}});
  }
  return json;
}

void StatusWriter::Step() {
  const bool was_deciding = std::exchange(deciding_, service_.reports.Decides("", Now()));
  if (!deciding_) return;
  // Another replica may have written since this one last did.
  for (const std::string& ns : service_.reports.TakeChanged(!was_deciding)) {
    if (writes_.Busy(ns)) {
      service_.reports.MarkChanged(ns);
    } else if (!service_.reports.StatusUpdates(ns).empty()) {
      writes_.Submit(ns, [this, ns](const std::stop_token& stop) { Write(ns, stop); });
    }
  }
}

void StatusWriter::Write(const std::string& ns, const std::stop_token& stop) {
  const kube::Client client = client_.Until(stop).Within(std::chrono::seconds(5));
  for (const quota::StatusUpdate& update : service_.reports.StatusUpdates(ns)) {
    const quota::Object& quota = update.quota;
    if (!service_.reports.Decides("", Now())) return service_.reports.MarkChanged(ns);
    // A JSON patch replaces the whole status, so keys that the spec has dropped go too, and it cannot conflict.
    const Json patch = {{{"op", "test"}, {"path", "/metadata/uid"}, {"value", quota.uid}},
                        {{"op", "add"}, {"path", "/status"}, {"value", StatusJson(update.status)}}};
    const kube::Result<Json> written =
        client.Patch(ResourceOf(quota.source).Path(quota.ns, quota.name) + "/status", kube::kJsonPatch, patch);
    ++counters_.status_writes;
    if (!written) service_.reports.MarkChanged(ns);
    // If the quota has gone, the watch is about to show that.
    if (written || written.error().code != kube::kNotFound) trouble_.Check(written, stop);
  }
}

}  // namespace fedquota::controller
