#pragma once

#include <map>
#include <set>
#include <string>

#include "quota/sync/source_sync.h"

namespace fedquota::quota {

// Every source that is watched or stored, and which clusters are synced.
class Sources {
 public:
  Sources(Ledger& ledger, Rows& rows) : ledger_(ledger), rows_(rows) { Reload(); }

  // Follows the ledger after that has read the store again.
  void Reload();

  // Adds it if it is new.
  SourceSync& operator[](const Source& source);
  const SourceSync* Find(const Source& source) const;
  void Erase(const Source& source) { all_.erase(source.Id()); }
  const std::map<std::string, SourceSync>& all() const { return all_; }

  // A cluster is synced once all the sources that it should have have synced. When it stops being so, they are closed.
  void SetSynced(const std::string& cluster, bool synced);
  bool Synced(const std::string& cluster) const { return synced_.contains(cluster); }
  // Why this replica cannot follow the control plane: its store has failed, it has not synced, or it cannot read a
  // source there. Empty if it can.
  std::string WhyNotReady() const;
  bool Ready() const { return WhyNotReady().empty(); }
  // Why the ledger may not know all that is stored on a cluster or on the control plane. Empty if it does.
  std::string WhyBehind(const std::string& cluster) const;

  // Whether the ledger has a member's pods or workloads as its watch last showed them, and no other replica had seen
  // more.
  bool KnowsPods(const Source& pods) const;
  // Whether a namespace that is new on a member will be seen. That is not so if its namespaces may not be read.
  bool FollowsNamespaces(const std::string& cluster) const;
  // Whether any member's pods or workloads lag.
  bool PodsLag() const;

  // Makes each source wait for what another replica had seen of it.
  void Await(const std::vector<Position>& positions);
  void ListThoseThatLag();
  // An edit of a limit that was admitted while no replica led has no hold and is past every position in the handover.
  // Only a watch can show it, so a source of limits whose watch is broken lags until it has been listed.
  void AwaitListsOfUnwatchedLimits();

 private:
  Ledger& ledger_;
  Rows& rows_;
  std::map<std::string, SourceSync> all_;  // by id
  std::set<std::string> synced_;
};

}  // namespace fedquota::quota
