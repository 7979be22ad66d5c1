#include "quota/sync/sources.h"

#include <fmt/format.h>

#include <algorithm>

namespace fedquota::quota {

void Sources::Reload() {
  synced_.clear();
  for (auto& [id, source] : all_) source.Reload(nullptr);
  for (const Position& stored : Positions(rows_).All()) {
    all_.try_emplace(stored.source.Id(), ledger_, rows_, stored).first->second.Reload(&stored);
  }
}

SourceSync& Sources::operator[](const Source& source) {
  const std::string id = source.Id();
  const auto found = all_.find(id);
  if (found != all_.end()) return found->second;
  return all_.try_emplace(id, ledger_, rows_, Position{source, {}, ""}).first->second;
}

const SourceSync* Sources::Find(const Source& source) const {
  const auto found = all_.find(source.Id());
  return found == all_.end() ? nullptr : &found->second;
}

void Sources::SetSynced(const std::string& cluster, bool synced) {
  if (synced) {
    synced_.insert(cluster);
    return;
  }
  synced_.erase(cluster);
  for (auto& [id, source] : all_) {
    if (source.position().source.cluster == cluster) source.Close();
  }
}

std::string Sources::WhyNotReady() const {
  if (const auto& error = rows_.error()) return fmt::format("cannot use its store ({})", error->cause);
  for (const auto& [id, source] : all_) {
    if (source.state() == SourceState::kFailing && source.position().source.cluster.empty()) return "cannot read " + id;
  }
  return synced_.contains("") ? "" : "has not finished its first sync";
}

std::string Sources::WhyBehind(const std::string& cluster) const {
  if (std::string cause = WhyNotReady(); !cause.empty()) return cause;
  if (!synced_.contains(cluster)) return "has not synced with member " + cluster;
  for (const auto& [id, source] : all_) {
    const std::string& where = source.position().source.cluster;
    if (source.Lags() && (where.empty() || where == cluster)) return "is catching up on " + id;
  }
  return "";
}

bool Sources::KnowsPods(const Source& pods) const {
  const SourceSync* source = Find(pods);
  return source != nullptr && source->Known() && !source->Lags();
}

bool Sources::FollowsNamespaces(const std::string& cluster) const {
  const SourceSync* source = Find(SourceOf(Role::kNamespace, cluster));
  return source == nullptr || source->state() != SourceState::kSkipped;
}

bool Sources::PodsLag() const {
  return std::ranges::any_of(all_, [](const auto& item) {
    const Source& source = item.second.position().source;
    return item.second.Lags() && (source.role() == Role::kMemberPod || source.IsDirect());
  });
}

// A kind of the control plane that this replica has yet to discover is awaited too: it is then either watched, or
// forgotten as unwanted. A member that it does not know is not its concern.
void Sources::Await(const std::vector<Position>& positions) {
  for (const Position& position : positions) {
    if (position.latest.empty() || (!position.source.cluster.empty() && Find(position.source) == nullptr)) continue;
    (*this)[position.source].Await(position.latest);
  }
}

void Sources::AwaitListsOfUnwatchedLimits() {
  for (auto& [id, sync] : all_) {
    const Source& source = sync.position().source;
    if (!source.cluster.empty() || !Has(source.role(), kSetsLimits)) continue;
    if (sync.state() != SourceState::kCurrent || sync.Live()) continue;
    sync.Await(kUnreachable);
    sync.RequestList();
  }
}

void Sources::ListThoseThatLag() {
  for (auto& [id, source] : all_) {
    if (source.Lags()) source.RequestList();
  }
}

}  // namespace fedquota::quota
