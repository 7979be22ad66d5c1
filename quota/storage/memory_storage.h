#pragma once

#include <map>
#include <string>

#include "quota/storage/storage.h"

namespace fedquota::quota {

// For a ledger that lives only as long as a command or a test.
class MemoryStorage : public Storage {
 public:
  StorageResult<std::optional<std::string>> Get(const std::string& key) override {
    const auto found = rows.find(key);
    return found == rows.end() ? std::nullopt : std::optional(found->second);
  }

  StorageResult<> Scan(const std::string& prefix, const std::string& after, const Visitor& visit) override {
    auto row = after.empty() ? rows.lower_bound(prefix) : rows.upper_bound(after);
    while (row != rows.end() && row->first.starts_with(prefix) && visit(row->first, row->second)) ++row;
    return {};
  }

  StorageResult<> Write(const Batch& batch) override {
    for (const auto& [key, value] : batch) {
      if (value) {
        rows[key] = *value;
      } else {
        rows.erase(key);
      }
    }
    return {};
  }

  StorageResult<> Reopen() override { return {}; }

  StorageResult<> Discard(const std::string& /*reason*/) override {
    rows.clear();
    return {};
  }

  std::map<std::string, std::string> rows;
};

}  // namespace fedquota::quota
