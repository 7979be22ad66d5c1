#include "controller/watch/expiry.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "kube/discovery.h"

namespace fedquota::controller {

namespace {

quota::Object VersionIn(const quota::Field& metadata, quota::Object write) {
  write.uid = metadata["uid"].Text();
  write.revision = {metadata["resourceVersion"].Text()};
  return write;
}

// A list of the whole resource has a path that is served whatever name or namespace a review has given.
kube::Result<std::optional<quota::Object>> FindByList(const kube::Client& client, const quota::Source& source,
                                                      const quota::Object& write) {
  std::optional<quota::Object> found;
  const auto page = [&](const Json& items) {
    for (const Json& item : items) {
      if (TextAt(item, {"metadata", "name"}) == write.name && TextAt(item, {"metadata", "namespace"}) == write.ns)
        found = VersionIn(quota::Document(item).Root()["metadata"], write);
    }
  };
  const std::string selector = IsSimpleName(write.name) ? "fieldSelector=metadata.name%3D" + write.name : "";
  const kube::Result<std::string> listed =
      client.List(ResourceOf(source).Path(), page, {selector, kube::kMetadataList});
  if (!listed &&
      (listed.error().code != kube::kNotFound || kube::Discovery(client).Serves(ResourceOf(source)) != false))
    return kube::Failure(listed.error());
  return found;
}

}  // namespace

kube::Result<std::optional<quota::Object>> Expiry::ReadBack(const quota::Object& write,
                                                            const std::stop_token& stop) const {
  // What is not watched is not counted, and nothing else would ever settle its hold.
  const bool optional =
      write.source.cluster.empty() || write.source.IsDirect() || write.As<quota::Namespace>() != nullptr;
  if (service_.reports.Ready() && optional && !service_.watches.PositionOf(write.source)) return std::nullopt;
  const kube::Result<kube::Client> client = members_.ClientOf(write.source.cluster);
  if (!client && members_.Has(write.source.cluster) == false) return std::nullopt;
  if (!client) return kube::Failure(client.error());
  // The review's own version may be one that is not served.
  const std::optional<quota::Position> watched = service_.watches.PositionOf(write.source);
  const quota::Source& source = watched ? watched->source : write.source;
  const kube::Client reader = client->Until(stop).Within(std::chrono::seconds(5));
  kube::Result<quota::Document> stored =
      reader.Send({"GET", ResourceOf(source).Path(write.ns, write.name)}).and_then(ParseStored);
  if (stored) return VersionIn(stored->Root()["metadata"], write);
  const kube::Error& error = stored.error();
  // Only the API server's own answer names the object. Any other 404 says nothing about it.
  if (error.code == kube::kNotFound && error.message.find('"' + write.name + '"') != std::string::npos)
    return std::nullopt;
  return error.code == kube::kNotFound || error.code == kube::kBadRequest ? FindByList(reader, source, write)
                                                                          : kube::Failure(error);
}

void Expiry::Check(const service::ExpiredHold& hold, const std::stop_token& stop) {
  const quota::Object& write = hold.write;
  const auto current = ReadBack(write, stop);
  if (!failures_.Check(current, stop) || !service_.upkeep.Unreserve(hold, *current ? &**current : nullptr)) return;
  spdlog::debug("an admitted write to {} {}/{} was never stored", write.source.kind, write.ns, write.name);
  ++counters_.holds_expired;
}

void Expiry::Step() {
  std::map<quota::NamespaceAndCluster, std::vector<service::ExpiredHold>> lines;
  for (service::ExpiredHold& hold : service_.upkeep.Expire(Now())) {
    const quota::NamespaceAndCluster line{KeyOf(hold.write).ns, hold.write.source.cluster};
    lines[line].push_back(std::move(hold));
  }
  for (const auto& [line, holds] : lines) {
    const auto& [ns, cluster] = line;
    if (reads_.Busy(cluster, ns)) continue;
    for (const service::ExpiredHold& hold : holds)
      reads_.Submit(cluster, ns, [this, hold](const std::stop_token& stop) { Check(hold, stop); });
  }
}

}  // namespace fedquota::controller
