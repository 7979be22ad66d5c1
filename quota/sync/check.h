// The steps of a check: a list that is only compared with the store. Each returns at once if a real list has ended it.

#pragma once

#include <span>

#include "quota/sync/source_sync.h"

namespace fedquota::quota {

// Returns false if there is nothing to compare with yet.
bool BeginCheck(SourceSync& source);
// For each page, call this until it is done, and then CheckObjects.
bool CheckNames(SourceSync& source, const std::vector<QualifiedName>& page, size_t limit);
void CheckObjects(const Ledger& ledger, SourceSync& source, std::span<const WatchEvent> objects);
// After the last page, call this until it is done.
bool CheckMissing(SourceSync& source, size_t limit);
// Whether an object differs that the watch has not shown since the check began.
bool Differs(SourceSync& source);

}  // namespace fedquota::quota
