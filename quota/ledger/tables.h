#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "quota/ledger/records.h"
#include "quota/ledger/storage.h"

namespace fedquota::quota {

// The ledger's records in a Storage:
//
//   cluster                       which API server the store mirrors
//   e/w/<namespace>/<name>        a workload's entry, read when it is needed
//   e/r/<namespace>/<name>        any other entry; these are read at start-up
//   h/<id>                        a hold
//   i/<source> <namespace>/<name> the listing that last showed an object
//   p/<source>                    a watch position
//   t/<namespace>                 running totals
//
// Changes gather in a batch until Flush. The first error is kept, and nothing is written after it.
class Tables {
 public:
  explicit Tables(Storage& storage) : storage_(storage) {}

  const std::optional<StorageError>& error() const { return error_; }
  bool Flush();
  // Forgets the batch and the error, and reopens or discards the storage.
  void Reopen();
  void Discard(const std::string& reason);

  std::string Cluster();
  void PutCluster(const std::string& identity);

  // Without its holds.
  Entry GetEntry(const EntryKey& key);
  void PutEntry(const EntryKey& key, const Entry& entry);
  void ForEachResidentEntry(const std::function<void(const EntryKey&, const Entry&)>& visit);
  // Up to `limit` entries after `cursor`, which starts empty and is moved on.
  std::vector<std::pair<EntryKey, Entry>> NextEntries(std::string& cursor, size_t limit);
  static bool IsBehind(const EntryKey& key, const std::string& cursor);

  void PutHold(const Hold& hold);
  void EraseHold(uint64_t id);
  std::vector<Hold> Holds();

  void PutTotals(const std::string& ns, const Charge& totals);
  void ForEachTotals(const std::function<void(const std::string&, const Charge&)>& visit);

  void PutPosition(const Position& position);
  void ErasePosition(const Source& source);
  std::vector<Position> Positions();

  void Mark(const Object& object, uint64_t listing);
  void Unmark(const Object& object);
  // The objects, by namespace and name, that `listing` did not show, out of the next `limit` after `cursor`. The
  // cursor starts empty, and is empty again at the end.
  std::vector<std::pair<std::string, std::string>> Unmarked(const Source& source, uint64_t listing, std::string& cursor,
                                                            size_t limit);

 private:
  std::optional<std::string> Get(const std::string& key);
  void Scan(const std::string& prefix, const std::string& after, const Storage::Visitor& visit);
  template <typename Record>
  Record Read(std::string_view key, std::string_view text);
  template <typename Record>
  std::vector<Record> ReadAll(const std::string& prefix);
  void Note(const StorageResult<>& result);

  Storage& storage_;
  Batch batch_;
  std::optional<StorageError> error_;
};

}  // namespace fedquota::quota
