#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "quota/ledger/ledger.h"
#include "quota/ledger/memory_storage.h"
#include "tests/support/objects.h"

namespace fedquota::test {

class FlakyStorage final : public quota::MemoryStorage {
 public:
  quota::StorageResult<> Write(const quota::Batch& batch) override {
    if (full) return tl::make_unexpected(quota::StorageError{"no space left"});
    return MemoryStorage::Write(batch);
  }

  bool full = false;
};

// A ledger behind a model of API servers, in which each step of a write can be taken at any time, or never.
// Objects are in namespace "team" unless they name another, and on the control plane unless On says otherwise.
class World {
 public:
  // A write between its review and its storage.
  struct Flight {
    Json object;
    Json old;
    quota::Verdict verdict;
  };

  // Without `storage`, it uses `memory`.
  explicit World(quota::LedgerOptions options = {}, quota::Storage* storage = nullptr);

  static Json On(const std::string& cluster, Json object);

  // Reviews a create or, if the object exists, an update.
  Flight Admit(Json object, bool dry_run = false);
  // The same in two steps, between which the old version can go stale.
  Flight Prepare(Json object);
  Flight Review(Flight flight, bool dry_run = false);
  // Stores it if it was admitted and still wins its compare-and-swap.
  bool Commit(const Flight& flight);
  // Admit, Commit and Deliver.
  quota::Verdict Apply(const Json& object);
  bool Fits(const Json& object) { return Apply(object).admitted(); }
  // Apply, for set-up: it throws unless each is admitted.
  void Given(const std::vector<Json>& objects);
  // Stores and delivers with no review, as before fedquota was there, or as a status write is.
  void Force(const Json& object);
  void Delete(const Json& object, bool deliver = true);

  // All queued watch events, or the next of one source.
  void Deliver();
  void DeliverOne(const std::string& source_id);
  void Relist(const std::string& source_id);
  // Moves time on, and does the controller's expiry.
  void Advance(Duration time);
  // A new process, on the same store or an empty one. It stays unsynced until Sync.
  void Restart(bool wipe = false);
  void Sync();

  std::string Used(const std::string& key = "cpu", const std::string& quota = "budget") const;
  std::string Held(const std::string& key = "cpu", const std::string& quota = "budget") const;
  // Null if it is not stored.
  Json Stored(const Json& object) const;
  std::vector<Json> All(const std::string& kind) const;
  std::vector<std::string> SourceIds() const;
  quota::Ledger& ledger() { return *ledger_; }
  Instant now() const { return now_; }

  FlakyStorage memory;

 private:
  struct Table {
    quota::Source source;
    std::map<std::string, Json> objects;  // by namespace and name
    std::deque<std::pair<Json, bool>> events;
  };

  Table& TableOf(const Json& object);
  Json Complete(Json object);
  void Store(Json object, bool deleted);
  quota::Event Read(const quota::Source& source, const Json& object, bool deleted) const;
  std::string Figure(const std::string& key, const std::string& quota, quota::Amounts quota::Account::*which) const;

  const quota::LedgerOptions options_;
  quota::Storage& storage_;
  Instant now_ = Instant() + std::chrono::hours(1);
  std::unique_ptr<quota::Ledger> ledger_;
  std::map<std::string, Table> tables_;  // by source id
  int64_t revision_ = 0;
  int64_t uids_ = 0;
};

}  // namespace fedquota::test
