#include "controller/status_writer.h"

#include <nlohmann/json.hpp>

#include "quota/model/resource_names.h"

namespace fedquota::controller {
Json ListJson(const quota::ResourceList& list) {
  Json json = Json::object();
  for (const auto& [key, amount] : list) json[key] = quota::FormatAmount(key, amount);
  return json;
}

kube::Result<Json> ReplaceStatus(const kube::Client& client, const quota::Object& object, const Json& status) {
  const Json patch = {{{"op", "test"}, {"path", "/metadata/uid"}, {"value", object.uid}},
                      {{"op", "add"}, {"path", "/status"}, {"value", status}}};
  return client.Within(std::chrono::seconds(5))
      .Patch(ResourceOf(object.source).Path(object.ns, object.name) + "/status?fieldManager=" + quota::kFieldManager,
             kube::kJsonPatch, patch);
}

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
  for (const quota::StatusUpdate& update : service_.reports.StatusUpdates(ns)) {
    if (!service_.reports.Decides("", Now())) return service_.reports.MarkChanged(ns);
    const kube::Result<Json> written = ReplaceStatus(client_.Until(stop), update.quota, StatusJson(update.status));
    ++counters_.status_writes;
    if (!written) service_.reports.MarkChanged(ns);
    // If the quota has gone, the watch is about to show that.
    if (written || written.error().code != kube::kNotFound) trouble_.Check(written, stop);
  }
}

}  // namespace fedquota::controller
