#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace fedquota::store {

// A file system for RocksDB that stops at its first failed write, as if the process had died there, and keeps the
// error here instead of returning it. Debian builds RocksDB with assertions, and it aborts when it closes a log that
// has seen an error, so a full disk would otherwise end the process.
class FailStop {
 public:
  FailStop();
  FailStop(const FailStop&) = delete;
  FailStop& operator=(const FailStop&) = delete;
  ~FailStop();

  // For one database, which must be closed before this is destroyed.
  rocksdb::Env* env() const { return env_.get(); }
  // Once this is set, nothing more reaches the disk, whatever RocksDB reports.
  std::optional<std::string> failure() const;
  void Fail(std::string cause);

 private:
  mutable std::mutex mutex_;  // guards failure_
  std::optional<std::string> failure_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace fedquota::store
