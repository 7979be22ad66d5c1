#include "store/rocks_storage.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>

#include "quota/storage/migrations.h"
#include "quota/storage/records.h"
#include "store/fail_stop.h"

namespace fedquota::store {
namespace {

namespace fs = std::filesystem;
using quota::StorageError;
using quota::StorageResult;

constexpr size_t kMebibyte = size_t{1} << 20U;

// Memory is bounded by two write buffers and the block cache, plus about 12 bits a key for filters and indexes.
rocksdb::Options DatabaseOptions(rocksdb::Env* env) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(4 * kMebibyte, 0);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.env = env;
  options.create_if_missing = true;
  options.write_buffer_size = 4 * kMebibyte;
  options.max_write_buffer_number = 2;
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.02;
  options.compression = rocksdb::kLZ4Compression;
  // Every flush spans the key space, so its compaction rewrites the whole first level. That is kept small.
  options.max_bytes_for_level_base = 4 * kMebibyte;
  options.target_file_size_base = 2 * kMebibyte;
  options.max_file_opening_threads = 1;
  options.allow_fallocate = false;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.keep_log_file_num = 2;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

tl::unexpected<StorageError> Closed() { return tl::make_unexpected(StorageError{"the database is not open"}); }

class RocksStorage final : public quota::Storage {
 public:
  // Takes over `lock`, a file descriptor.
  RocksStorage(fs::path directory, int lock) : directory_(std::move(directory)), lock_(lock) {}
  RocksStorage(const RocksStorage&) = delete;
  RocksStorage& operator=(const RocksStorage&) = delete;
  ~RocksStorage() override {
    database_.reset();
    close(lock_);
  }

  StorageResult<std::optional<std::string>> Get(const std::string& key) override {
    if (!database_) return Closed();
    std::string value;
    const rocksdb::Status status = database_->Get({}, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    return Check(status).map([&] { return std::optional(std::move(value)); });
  }

  StorageResult<> Scan(const std::string& prefix, const std::string& after, const Visitor& visit) override {
    if (!database_) return Closed();
    const std::string end = prefix + '\xff';
    const rocksdb::Slice bound(end);
    rocksdb::ReadOptions options;
    options.fill_cache = false;
    options.iterate_upper_bound = &bound;
    const std::unique_ptr<rocksdb::Iterator> row(database_->NewIterator(options));
    for (row->Seek(after.empty() ? prefix : after + '\0'); row->Valid(); row->Next()) {
      if (!visit(row->key().ToStringView(), row->value().ToStringView())) break;
    }
    return Check(row->status());
  }

  StorageResult<> Write(const quota::Batch& batch) override {
    if (!database_) return Closed();
    rocksdb::WriteBatch rows;
    for (const auto& [key, value] : batch) {
      const rocksdb::Status status = value ? rows.Put(key, *value) : rows.Delete(key);
      if (!status.ok()) return Check(status);
    }
    // No fsync: the kernel has the log, which is enough to survive the death of the process.
    return Check(database_->Write({}, &rows));
  }

  StorageResult<> Reopen() override {
    database_.reset();
    disk_.emplace();
    rocksdb::DB* opened = nullptr;
    rocksdb::Status status = rocksdb::DB::Open(DatabaseOptions(disk_->env()), directory_ / "ledger", &opened);
    database_.reset(opened);
    if (status.ok()) status = database_->VerifyChecksum();
    return Check(status).and_then([&] { return MigrateStore(*this); });
  }

  StorageResult<> Discard(const std::string& reason) override {
    database_.reset();
    const fs::path aside = directory_ / "set-aside";
    std::error_code error;
    fs::remove_all(aside, error);
    if (!error && fs::exists(directory_ / "ledger", error)) fs::rename(directory_ / "ledger", aside, error);
    if (error) return tl::make_unexpected(StorageError{"cannot set the database aside: " + error.message()});
    spdlog::warn("the store is set aside in {} and will be rebuilt from the API, because {}", aside.string(), reason);
    return Reopen();
  }

 private:
  StorageResult<> Check(const rocksdb::Status& status) const {
    if (std::optional<std::string> failure = disk_->failure())
      return tl::make_unexpected(StorageError{std::move(*failure)});
    if (status.ok()) return {};
    // A missing file or a leftover one shows as "not found" or "invalid argument" when the database is opened.
    const bool corrupt =
        status.IsCorruption() || status.IsNotFound() || status.IsPathNotFound() || status.IsInvalidArgument();
    return tl::make_unexpected(StorageError{status.ToString(), corrupt});
  }

  const fs::path directory_;
  const int lock_;
  std::optional<FailStop> disk_;
  std::unique_ptr<rocksdb::DB> database_;
};

Result<int> Lock(const fs::path& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (error) return Failure("cannot be created: " + error.message());
  const int lock = open((directory / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lock < 0) return Failure("cannot be written: " + std::generic_category().message(errno));
  if (flock(lock, LOCK_EX | LOCK_NB) == 0) return lock;
  close(lock);
  return Failure("is locked by another fedquota; give each process its own --data-dir");
}

Result<> WriteFormat(const fs::path& directory) {
  std::ofstream file(directory / "format.new");
  file << quota::kFormatVersion << '\n';
  file.close();
  std::error_code error;
  if (file) fs::rename(directory / "format.new", directory / "format", error);
  if (!file || error) return Failure("cannot be written: the format file could not be saved");
  return {};
}

Result<std::unique_ptr<quota::Storage>> Open(const fs::path& directory) {
  const Result<int> lock = Lock(directory);
  if (!lock) return Failure(lock.error());
  auto storage = std::make_unique<RocksStorage>(directory, *lock);

  int format = 0;
  std::ifstream file(directory / "format");
  if (!(file >> format) || !(file >> std::ws).eof()) format = 0;
  if (format > quota::kFormatVersion) {
    return Failure(fmt::format(
        "has format version {}, newer than this release's {}; run a newer fedquota, or use an empty directory", format,
        quota::kFormatVersion));
  }
  std::error_code ignored;
  const bool unlabelled = format < 1 && fs::exists(directory / "ledger", ignored);
  StorageResult<> opened =
      unlabelled ? storage->Discard("it is corrupt (its format file is missing or damaged)") : StorageResult<>();
  // The label changes before any row does, so that no earlier release opens rows which it would misread.
  if (opened && format != quota::kFormatVersion) {
    if (const Result<> written = WriteFormat(directory); !written) return Failure(written.error());
  }
  if (!unlabelled) opened = storage->Reopen();
  if (!opened && opened.error().corrupt) opened = storage->Discard("it is corrupt (" + opened.error().cause + ")");
  if (!opened) return Failure("cannot be opened: " + opened.error().cause);
  return storage;
}

}  // namespace

Result<std::unique_ptr<quota::Storage>> OpenStorage(const fs::path& directory) {
  return Open(directory).map_error(
      [&](const std::string& cause) { return fmt::format("data directory {} {}", directory.string(), cause); });
}

}  // namespace fedquota::store
