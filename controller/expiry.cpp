#include "controller/expiry.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

namespace fedquota::controller {

kube::Result<std::optional<quota::Object>> Expiry::ReadBack(const quota::Object& write,
                                                            const std::stop_token& stop) const {
  // What is not watched is not counted, and nothing else would ever settle its hold.
  if (service_.reports.Ready() && write.source.cluster.empty() && !service_.watches.PositionOf(write.source))
    return std::nullopt;
  const Clients clients = members_.Callable();
  const auto client = clients.find(write.source.cluster);
  if (client == clients.end() && members_.Has(write.source.cluster) == false) return std::nullopt;
  if (client == clients.end())
    return kube::Failure("there are no credentials for " + ClusterName(write.source.cluster));
  kube::Result<quota::Document> stored = client->second.Until(stop)
                                             .Within(std::chrono::seconds(5))
                                             .Send({"GET", ResourceOf(write.source).Path(write.ns, write.name)})
                                             .and_then(ParseStored);
  // Only the API server's own answer names the object. Any other 404 says nothing about it.
  if (!stored && stored.error().code == kube::kNotFound &&
      stored.error().message.find('"' + write.name + '"') != std::string::npos) {
    return std::nullopt;
  }
  if (!stored) return kube::Failure(stored.error());
  quota::Object current = write;
  current.uid = stored->Root()["metadata"]["uid"].Text();
  current.revision = {stored->Root()["metadata"]["resourceVersion"].Text()};
  return current;
}

void Expiry::Check(const service::ExpiredHold& hold, const std::stop_token& stop) {
  const quota::Object& write = hold.write;
  const auto current = ReadBack(write, stop);
  if (!trouble_.Check(current, stop) || !service_.upkeep.Unreserve(hold, *current ? &**current : nullptr)) return;
  spdlog::debug("an admitted write to {} {}/{} was never stored", write.source.kind, write.ns, write.name);
  ++counters_.holds_expired;
}

void Expiry::Step() {
  std::map<std::string, std::vector<service::ExpiredHold>> lines;
  for (service::ExpiredHold& hold : service_.upkeep.Expire(Now())) {
    // A member that is down has one line for all its namespaces, so that it cannot take every thread.
    const quota::Object& write = hold.write;
    lines[write.source.cluster.empty() ? KeyOf(write).ns : "member " + write.source.cluster].push_back(std::move(hold));
  }
  for (const auto& [line, holds] : lines) {
    if (reads_.Busy(line)) continue;
    for (const service::ExpiredHold& hold : holds) {
      reads_.Submit(line, [this, hold](const std::stop_token& stop) { Check(hold, stop); });
    }
  }
}

}  // namespace fedquota::controller
