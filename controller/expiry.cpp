#include "controller/expiry.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

namespace fedquota::controller {

kube::Result<std::optional<quota::Object>> Expiry::ReadBack(const quota::Object& write,
                                                            const std::stop_token& stop) const {
  // What is not watched is not counted, and nothing else would ever settle its hold.
  if (ledger_.Ready() && write.source.cluster.empty() && !ledger_.PositionOf(write.source)) return std::nullopt;
  const auto client = clients_.find(write.source.cluster);
  if (client == clients_.end()) return std::nullopt;
  kube::Result<quota::Document> stored = client->second.Until(stop)
                                             .Within(std::chrono::seconds(5))
                                             .Send({"GET", ResourceOf(write.source).Path(write.ns, write.name)})
                                             .and_then(ParseStored);
  if (!stored && stored.error().code == kube::kNotFound) return std::nullopt;
  if (!stored) return kube::Failure(stored.error());
  quota::Object current = write;
  current.uid = stored->Root()["metadata"]["uid"].Text();
  current.revision = {stored->Root()["metadata"]["resourceVersion"].Text()};
  return current;
}

// A crashed leader's writes have no names here. Their room is freed once the watches have reached everything that a
// consistent list, made after their window, shows in the namespace.
kube::Result<> Expiry::ReleaseInheritance(const std::stop_token& stop) {
  const Instant began = Now();
  const std::vector<quota::Allowance> lapsed = ledger_.LapsedInheritance(began);
  if (lapsed.empty()) return {};
  std::vector<std::pair<quota::Source, quota::Revision>> marks;
  for (const quota::Allowance& allowance : lapsed) {
    for (const quota::Source& source : allowance.sources) {
      const kube::Result<quota::Revision> newest = NewestIn(clients_.at("").Until(stop), source, allowance.ns);
      if (!newest) return kube::Failure(newest.error());
      marks.emplace_back(source, *newest);
    }
  }
  const auto reached = [&](const auto& mark) {
    const std::optional<quota::Position> position = ledger_.PositionOf(mark.first);
    return !position || position->revision >= mark.second;
  };
  for (int tries = 0; !std::all_of(marks.begin(), marks.end(), reached); ++tries) {
    if (tries == 100 || !kube::Sleep(std::chrono::milliseconds(20), stop)) return kube::Failure("a watch is behind");
  }
  ledger_.DropInheritance(began);
  spdlog::info("released the room that was held for the last leader's unpublished writes");
  return {};
}

void Expiry::Step(const std::stop_token& stop) {
  kube::Result<> outcome = ReleaseInheritance(stop);
  std::set<std::string> failing;
  for (const quota::Doubt& doubt : ledger_.Expire(Now())) {
    const quota::Object& write = doubt.write;
    if (failing.contains(write.source.Id()) || stop.stop_requested()) continue;
    const auto current = ReadBack(write, stop);
    if (!current) {
      failing.insert(write.source.Id());
      outcome = kube::Failure(current.error());
    } else if (ledger_.Unreserve(doubt, *current ? &**current : nullptr)) {
      spdlog::debug("an admitted write to {} {}/{} was never stored", write.source.kind, write.ns, write.name);
      ++counters_.holds_expired;
    }
  }
  trouble_.Check(outcome, stop);
}

}  // namespace fedquota::controller
