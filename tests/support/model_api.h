#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "quota/admission/verdict.h"
#include "quota/replication/calls.h"
#include "tests/support/objects.h"

namespace fedquota::test {

// A write between its review and its storage.
struct Flight {
  Json object;
  Json old;
  quota::Verdict verdict;
};

// A model of the API servers, and the clock. Objects are in namespace "team" unless they name another, and on the
// control plane unless On says otherwise.
class ModelApi {
 public:
  struct Change {
    int64_t revision = 0;
    Json object;
    bool deleted = false;
  };
  struct Table {
    quota::Source source;
    std::map<std::string, Json> objects;  // by namespace and name
    std::vector<Change> log;
    int64_t compacted = 0;  // a watch from before it gets a 410
  };

  static Json On(const std::string& cluster, Json object);

  // A create or, if the object exists, an update, as it would come to admission.
  Flight Prepare(Json object);
  // Stores it if it was admitted and still wins its compare-and-swap.
  bool Commit(const Flight& flight);
  // The update that a patch makes, unless the resourceVersion or uid that it names is not the stored one.
  std::optional<Flight> Patched(const quota::Object& object, const std::string& merge_patch);
  // With the present as its time of creation. The clock counts from 1970.
  Json Dated(Json object) const;
  // Stores it with no review.
  void Put(const Json& object);
  void Erase(const Json& object);
  void Compact(const std::string& source_id) { tables_.at(source_id).compacted = revision_; }

  // Null if it is not stored.
  Json Stored(const Json& object) const;
  Json Stored(const quota::Object& object) const;
  std::vector<Json> All(const std::string& kind) const;
  // The copy of a workload on a member, which owns pods there. No replica watches those.
  Json CopyOn(const std::string& cluster, const Json& workload);
  const std::map<std::string, Json>& copies() const { return copies_; }  // by uid
  // The labels of the members' nodes, by their names.
  std::map<std::string, quota::Labels> nodes;
  // Makes the object's table if there is none.
  Table& TableOf(const Json& object);
  const std::map<std::string, Table>& tables() const { return tables_; }  // by source id
  int64_t revision() const { return revision_; }

  quota::Reply<quota::Lease> Call(const quota::LeaseCall& call);
  quota::Reply<quota::StoredHandover> Call(const quota::HandoverCall& call, const std::string& caller);
  std::vector<quota::Revision> Call(const quota::ListCall& call) const;
  // Replaces what the ConfigMap holds, and leaves its owner.
  void SetHandover(std::string packed);
  const std::string& handover() const { return handover_; }

  // The specs of the HourLogs that ModelReplica::KeepTime stores, by day.
  std::map<int64_t, Json> hour_logs;

  // Told of each change that is stored.
  std::function<void(const quota::Source&)> on_change;
  Instant now = Instant() + std::chrono::hours(1);

 private:
  void Store(Json object, bool deleted);

  std::map<std::string, Table> tables_;
  std::map<std::string, Json> copies_;
  int64_t revision_ = 0;
  int64_t uids_ = 0;
  quota::Lease lease_;
  std::string handover_;
  std::string handover_owner_;
  std::string handover_version_;
  int64_t calls_ = 0;
};

}  // namespace fedquota::test
