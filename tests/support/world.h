#pragma once

#include <memory>

#include "tests/support/model_replica.h"

namespace fedquota::test {

// A World is one process behind a ModelApi, where each step of a write can be taken at any time, or never. A step after
// which the ledger's invariants do not hold throws.
class World {
 public:
  // Without `storage`, it uses `memory`.
  explicit World(service::Options options = {}, quota::Storage* storage = nullptr);

  static Json On(const std::string& cluster, Json object) { return ModelApi::On(cluster, std::move(object)); }

  // Reviews a create or, if the object exists, an update.
  Flight Admit(Json object, bool dry_run = false) { return Review(Prepare(std::move(object)), dry_run); }
  // The same in two steps, between which the old version can go stale.
  Flight Prepare(Json object) { return api_.Prepare(std::move(object)); }
  Flight Review(Flight flight, bool dry_run = false);
  bool Commit(const Flight& flight) { return api_.Commit(flight); }
  // Admit, Commit and Deliver.
  quota::Verdict Apply(const Json& object);
  bool Fits(const Json& object) { return Apply(object).admitted(); }
  // Apply, for set-up: it throws unless each is admitted.
  void Given(const std::vector<Json>& objects);
  // Stores and delivers with no review, as before fedquota was there, or as a status write is.
  void Force(const Json& object);
  void Delete(const Json& object, bool deliver = true);

  // All queued watch events.
  void Deliver();
  void Relist(const std::string& source_id);
  // What the controller would write into every Budget.
  void WriteBudgetStatus();
  // Moves time on, and does the controller's expiry.
  void Advance(Duration time);
  // A new process, on the same store or an empty one. It stays unsynced until Sync.
  void Restart(bool wipe = false);
  void Sync();

  std::string Used(const std::string& key = "cpu", const std::string& quota = "budget") const {
    return replica_->Figure(&quota::Account::confirmed, key, quota);
  }
  std::string Held(const std::string& key = "cpu", const std::string& quota = "budget") const {
    return replica_->Figure(&quota::Account::held, key, quota);
  }
  size_t HoldCount() const { return replica_->service().reports.HoldCount(); }
  Json Stored(const Json& object) const { return api_.Stored(object); }

  ModelApi& api() { return api_; }
  ModelReplica& replica() { return *replica_; }
  service::Service& service() { return replica_->service(); }
  Instant now() const { return api_.now; }

  FlakyStorage memory;

 private:
  void CheckInvariants() const;

  const service::Options options_;
  quota::Storage& storage_;
  ModelApi api_;
  std::unique_ptr<ModelReplica> replica_;
};

}  // namespace fedquota::test
