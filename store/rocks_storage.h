#pragma once

#include <filesystem>
#include <memory>

#include "base/result.h"
#include "quota/storage/storage.h"

namespace fedquota::store {

// Opens the ledger's storage in a data directory, creating it if need be:
//
//   lock       held with flock while a process uses the directory
//   format     the format version, outside the database so that any release can read it
//   ledger/    RocksDB
//   set-aside/ the last database that was corrupt or from another cluster
//
// A database of an earlier format is migrated, and a corrupt one is set aside. A directory that is locked, or has a
// newer format, is an error and is left alone.
Result<std::unique_ptr<quota::Storage>> OpenStorage(const std::filesystem::path& directory);

}  // namespace fedquota::store
