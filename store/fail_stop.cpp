#include "store/fail_stop.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

namespace fedquota::store {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

class File final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  File(std::unique_ptr<rocksdb::FSWritableFile> file, FailStop& stop)
      : FSWritableFileOwnerWrapper(std::move(file)), stop_(stop) {}

  IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
    return Attempt([&] { return target()->Append(data, options, debug); });
  }
  IOStatus Append(const Slice& data, const IOOptions& options, const rocksdb::DataVerificationInfo& /*checksum*/,
                  IODebugContext* debug) override {
    return Append(data, options, debug);
  }
  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    return Attempt([&] { return target()->Sync(options, debug); });
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return Attempt([&] { return target()->Fsync(options, debug); });
  }

 private:
  template <typename Operation>
  IOStatus Attempt(Operation operation) {
    if (stop_.failure()) return IOStatus::OK();
    if (const IOStatus status = operation(); !status.ok()) stop_.Fail(status.ToString());
    return IOStatus::OK();
  }

  FailStop& stop_;
};

class FileSystem final : public rocksdb::FileSystemWrapper {
 public:
  explicit FileSystem(FailStop& stop) : FileSystemWrapper(rocksdb::FileSystem::Default()), stop_(stop) {}

  const char* Name() const override { return "FailStop"; }

  IOStatus NewWritableFile(const std::string& name, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) override {
    IOStatus status = stop_.failure() ? Stopped() : target()->NewWritableFile(name, options, file, debug);
    if (status.ok()) *file = std::make_unique<File>(std::move(*file), stop_);
    return status;
  }
  // After a lost write, RocksDB believes that newer files have replaced these.
  IOStatus DeleteFile(const std::string& name, const IOOptions& options, IODebugContext* debug) override {
    return stop_.failure() ? Stopped() : target()->DeleteFile(name, options, debug);
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return stop_.failure() ? Stopped() : target()->RenameFile(from, to, options, debug);
  }

 private:
  static IOStatus Stopped() { return IOStatus::IOError("an earlier write failed"); }

  FailStop& stop_;
};

}  // namespace

FailStop::FailStop() : env_(rocksdb::NewCompositeEnv(std::make_shared<FileSystem>(*this))) {}

FailStop::~FailStop() = default;

std::optional<std::string> FailStop::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void FailStop::Fail(std::string cause) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(cause);
}

}  // namespace fedquota::store
