#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "quota/devices/steering.h"
#include "quota/ledger/book.h"
#include "quota/ledger/tables.h"

namespace fedquota::quota {

// The entries, and everything derived from them in memory. Every change to an entry goes through Put, which keeps the
// two in step. Entries without holds stay in the store, so memory does not grow with the number of workloads.
class State {
 public:
  // Reads the store. Check tables.error() afterwards.
  State(Tables& tables, Instant now);

  Entry Get(const EntryKey& key);
  void Put(const EntryKey& key, const Entry& before, const Entry& after);
  // Writes the changes since the last flush as one batch.
  bool Flush();

  // Takes a version from the watch, or its deletion. Returns the version that it replaces.
  std::optional<Object> Observe(Object version, bool deleted, Instant now);
  // Fills in what a claim's shares hold. Other objects are left as they are.
  void Resolve(Object& object, const Entry& entry) const;
  // Adds a hold, or renews its twin. Returns its id.
  uint64_t AddHold(const EntryKey& key, const Entry& entry, Hold hold);
  void DropHolds(const EntryKey& key, const std::function<bool(const Hold&)>& drop);

  // Adds up the next `limit` entries. At the end it repairs the totals and returns how many figures were wrong.
  std::optional<int> RecountStep(size_t limit);

  // Sets the room in a namespace that is held for a crashed leader's unknown writes.
  void SetInheritance(const std::string& ns, const Amounts& amounts);
  // The holds, by namespace and id, that have landed or ended since this was last asked.
  std::vector<std::pair<std::string, uint64_t>> TakeSettled() { return std::exchange(settled_, {}); }

  const Book& BookOf(const std::string& ns) const;
  const std::map<std::string, Book>& books() const { return books_; }
  const std::map<EntryKey, Entry>& open_entries() const { return open_; }
  size_t HoldsIn(const std::string& ns) const;
  const MemberReport* ReportFor(const std::string& ns, const std::string& quota, const std::string& cluster) const;
  const std::shared_ptr<const Scripts>& scripts() const { return scripts_; }
  const Inventory& inventory() const { return inventory_; }
  Steering& steering() { return steering_; }

  // The namespaces whose quotas may need a status write since this was last asked.
  std::set<std::string> TakeChanged() { return std::exchange(changed_, {}); }
  void MarkChanged(const std::string& ns) { changed_.insert(ns); }

 private:
  struct Recount {
    std::string cursor;
    std::map<std::string, Charge> sums;  // of the entries up to the cursor, kept current
    int wrong = 0;
  };

  void Post(const std::string& ns, const Charge& before, const Charge& after);
  void PutHolds(const EntryKey& key, const Entry& before, const Entry& after);
  void Index(const EntryKey& key, const Entry& before, const Entry& after);
  void IndexClaim(const Holder& holder, const Entry& before, const Entry& after);
  void IndexReport(const MemberReport* before, const MemberReport* after);
  void IndexScript(const std::string& name, const Script* script);
  void ResolveAgain(const PoolKey& pool, Instant now);

  Tables& tables_;
  std::map<std::string, Book> books_;
  std::map<EntryKey, Entry> open_;  // those with holds
  std::map<std::string, size_t> hold_counts_;
  uint64_t last_hold_id_ = 0;
  std::vector<std::pair<std::string, uint64_t>> settled_;
  Inventory inventory_;
  Steering steering_;
  std::map<std::tuple<std::string, std::string, std::string>, MemberReport> reports_;
  std::map<std::string, Script> customizations_;
  std::shared_ptr<const Scripts> scripts_ = std::make_shared<const Scripts>();
  std::set<std::string> unsaved_totals_;
  std::set<std::string> changed_;
  std::optional<Recount> recount_;
};

}  // namespace fedquota::quota
