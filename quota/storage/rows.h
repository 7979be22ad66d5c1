#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "quota/storage/records.h"
#include "quota/storage/storage.h"

namespace fedquota::quota {

// A Storage whose changes gather in a batch until Flush. The first error is kept, and nothing is written after it.
class Rows {
 public:
  explicit Rows(Storage& storage) : storage_(storage) {}

  const std::optional<StorageError>& error() const { return error_; }
  bool Flush();
  bool pending() const { return !batch_.empty(); }
  // A change was cut short, so the batch is not whole, and what is in memory may not match the store.
  void Abandon() { Note(tl::make_unexpected(StorageError{"an internal error has interrupted a change"})); }
  // These forget the batch and the error.
  void Reopen();
  void Discard(const std::string& reason);

  std::optional<std::string> Get(const std::string& key);
  // Nothing erases the row.
  void Put(const std::string& key, std::optional<std::string> value) { batch_[key] = std::move(value); }
  void Scan(const std::string& prefix, const std::string& after, const Storage::Visitor& visit);

  // Damage is an error of the store, and gives an empty record.
  template <typename Record>
  Record Read(std::string_view key, std::string_view text) {
    Result<Record> record = Decode<Record>(text);
    if (record) return std::move(*record);
    Note(tl::make_unexpected(StorageError{"record " + Quoted(key) + " is damaged: " + record.error(), true}));
    return {};
  }

  template <typename Record>
  std::vector<Record> ReadAll(const std::string& prefix) {
    std::vector<Record> records;
    Scan(prefix, "", [&](std::string_view key, std::string_view value) {
      records.push_back(Read<Record>(key, value));
      return true;
    });
    return error_ ? std::vector<Record>() : records;
  }

 private:
  void Note(const StorageResult<>& result);

  Storage& storage_;
  Batch batch_;
  std::optional<StorageError> error_;
};

}  // namespace fedquota::quota
