#pragma once

#include "base/result.h"
#include "quota/storage/storage.h"

namespace fedquota::quota {

// Rewrites the rows of earlier formats, in one batch. A store of the present format stays as it is, so this needs no
// record of whether it has run, and a crash at any point loses nothing.
StorageResult<> MigrateStore(Storage& storage);

// The record of a handover in the present format, unless it is of a later one.
Result<std::string> MigrateHandover(std::string_view text);

}  // namespace fedquota::quota
