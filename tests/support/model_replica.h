#pragma once

#include <deque>
#include <optional>
#include <set>

#include "quota/storage/memory_storage.h"
#include "service/service.h"
#include "tests/support/model_api.h"

namespace fedquota::test {

class FlakyStorage final : public quota::MemoryStorage {
 public:
  quota::StorageResult<> Write(const quota::Batch& batch) override {
    if (full) return tl::make_unexpected(quota::StorageError{"no space left"});
    ++writes;
    return MemoryStorage::Write(batch);
  }
  bool full = false;
  int64_t writes = 0;
};

// A ModelReplica is one process: a Service, and what the controller does for it against a ModelApi, a step at a time.
class ModelReplica {
 public:
  ModelReplica(ModelApi& api, quota::Storage& storage, service::Options options);

  service::Service& service() { return service_; }
  const std::string& identity() const { return identity_; }
  // Reads and judges it, with no wait.
  Flight Review(Flight flight, bool dry_run = false);
  // The object as the mutating webhook leaves it.
  Json Mutate(const Flight& flight, const std::string& subresource = "");
  // All that the queue has to order now.
  std::vector<quota::Order> Orders();
  quota::Object Read(const Json& object);
  // Follows a member's pod to its root among the model's owners, and to its node. Other objects stay as they are.
  void Trace(quota::Object& object);

  // Starts every watch, from its stored position if it has one.
  void Open();
  // Open, with every list that it takes.
  void Sync();
  // Delivers one event, or takes one step of a list. Returns false if there was nothing to do.
  bool Step(const std::string& source_id);
  // Steps until there is nothing to do.
  void Deliver();
  // The next step begins a list, also if one is under way: its pages have expired.
  void ListAgain(const std::string& source_id);
  void Relist(const std::string& source_id);
  void Expire();
  // Makes the calls that are due, and gets each answer at once.
  void Call();
  // Notes what is in use, and books and stores the hours up to now. The pods of `members` are followed.
  void KeepTime(const std::set<std::string>& members = {}, Duration clock_error = {});

  // Of a quota's overall account, by the quota's key.
  std::string Figure(quota::Amounts quota::Account::*which, const std::string& key = "cpu",
                     const std::string& quota = "budget", const std::string& ns = "") const;

  // The same of a stored Budget.
  std::string Figure(quota::Quantity quota::BudgetUsage::Row::*which, const std::string& budget,
                     const std::string& key = "cpu") const;

  size_t page_size = 250;

 private:
  struct List {
    std::deque<Json> left;
    int64_t revision = 0;
    bool begun = false;
  };
  struct Watch {
    int64_t at = 0;
    bool must_list = false;
    std::optional<List> list{};
  };

  Watch& WatchOf(const quota::Source& source);
  void StepList(const quota::Source& source, Watch& watch);

  ModelApi& api_;
  const std::string identity_;
  service::Service service_;
  bool keeps_time_ = false;
  std::map<std::string, Watch> watches_;  // by source id
};

}  // namespace fedquota::test
