#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "quota/ledger/records.h"
#include "quota/ledger/storage.h"

namespace fedquota::quota {

// "namespace/name", which sorts as the API server lists.
using QualifiedName = std::string;
inline QualifiedName QualifiedNameOf(const Object& object) { return object.ns + '/' + object.name; }
std::pair<std::string, std::string> SplitName(std::string_view qualified);

// The ledger's records in a Storage:
//
//   cluster                       which API server the store mirrors
//   e/w/<namespace>/<name>        a workload's entry, read when it is needed
//   e/r/<namespace>/<name>        any other entry; these are read at start-up
//   h/<id>                        a hold
//   i/<source> <namespace>/<name> an object that some entry has; the value is not read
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

  void Mark(const Object& object);
  void Unmark(const Object& object);
  // The first `limit` of a source's objects that come after `after`, up to and including `last`.
  std::vector<QualifiedName> Marked(const Source& source, const QualifiedName& after,
                                    const std::optional<QualifiedName>& last, size_t limit);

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
