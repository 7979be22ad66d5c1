#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace fedquota::quota {

struct StorageError {
  std::string cause;
  bool corrupt = false;  // the data is damaged, as opposed to out of reach
};

template <typename T = void>
using StorageResult = tl::expected<T, StorageError>;

// Values to put, and keys to delete.
using Batch = std::map<std::string, std::optional<std::string>>;

// The ordered key-value store that the ledger needs. The ledger makes one call at a time.
class Storage {
 public:
  // Returns whether to go on.
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;

  virtual ~Storage() = default;

  virtual StorageResult<std::optional<std::string>> Get(const std::string& key) = 0;
  // Visits the keys that have `prefix` and are greater than `after`, in order.
  virtual StorageResult<> Scan(const std::string& prefix, const std::string& after, const Visitor& visit) = 0;
  // All or nothing. What it wrote survives the death of the process.
  virtual StorageResult<> Write(const Batch& batch) = 0;

  // Starts again from what is on disk, after an error.
  virtual StorageResult<> Reopen() = 0;
  // Sets the data aside and starts again empty.
  virtual StorageResult<> Discard(const std::string& reason) = 0;
};

}  // namespace fedquota::quota
