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

void StatusWriter::Step(const std::stop_token& stop) {
  if (!leading_()) return;
  const kube::Client client = client_.Until(stop).Within(std::chrono::seconds(5));
  bool unreachable = false;
  for (const quota::StatusUpdate& update : ledger_.TakeStatusUpdates()) {
    const quota::Object& quota = update.quota;
    if (unreachable || !leading_()) {
      ledger_.RetryStatus(quota.ns);
      continue;
    }
    // A JSON patch replaces the whole status, so keys that the spec has dropped go too, and it cannot conflict.
    const Json patch = {{{"op", "test"}, {"path", "/metadata/uid"}, {"value", quota.uid}},
                        {{"op", "add"}, {"path", "/status"}, {"value", StatusJson(update.status)}}};
    const kube::Result<Json> written =
        client.Patch(ResourceOf(quota.source).Path(quota.ns, quota.name) + "/status", kube::kJsonPatch, patch);
    ++counters_.status_writes;
    if (!written && written.error().code == kube::kNotFound) continue;
    if (trouble_.Check(written, stop)) continue;
    ledger_.RetryStatus(quota.ns);
    unreachable = written.error().code == 0;
  }
}

}  // namespace fedquota::controller
