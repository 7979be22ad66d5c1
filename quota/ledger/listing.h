#pragma once

#include <set>
#include <string>
#include <vector>

#include "quota/ledger/tables.h"

namespace fedquota::quota {

// One list of a source, while it is under way. It finds the stored objects that the list leaves out, with no write for
// those that it shows. The API server lists in the order of the store's index, so the two are walked together and only
// the differences take memory. A list in any other order gives the same result.
class Listing {
 public:
  Listing() = default;
  explicit Listing(Revision watched) : watched_(std::move(watched)) {}

  // How far the watch had got before the list, if it read objects by the same rules.
  const Revision& watched() const { return watched_; }

  // Compares a page with up to `limit` stored objects, and returns whether that finished it. `page` is sorted and not
  // empty. Finish it before its objects are stored.
  bool Compare(Tables& tables, const Source& source, const std::vector<QualifiedName>& page, size_t limit);
  // After the last page: up to `limit` more objects that no page showed, or none at the end.
  std::vector<QualifiedName> TakeMissing(Tables& tables, const Source& source, size_t limit);

 private:
  Revision watched_;
  QualifiedName cursor_;  // the index has been compared up to here
  std::set<QualifiedName> missing_;
};

}  // namespace fedquota::quota
