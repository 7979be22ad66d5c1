#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "quota/sync/positions.h"

namespace fedquota::quota {

struct WatchEvent {
  Object object;
  bool deleted = false;
};

// Whether a list shows the version that is stored. Most revisions of a member's pod are never stored.
inline bool SameVersion(const Object& stored, const Object& listed) {
  return stored.uid == listed.uid && (stored.revision == listed.revision || stored.As<MemberPod>() != nullptr);
}

// The names of a page, sorted.
std::vector<QualifiedName> NamesOf(std::span<const WatchEvent> page);

// A Listing follows a list of a source while that list is under way. The Listing finds the stored objects that the list
// leaves out, with no write for the objects that the list shows. The API server lists in the order of the store's
// index, so the two are walked together and only the differences take memory. A list in any other order gives the same
// result.
class Listing {
 public:
  // Compares a page with up to `limit` stored objects, and returns whether that finished it. `page` is sorted and not
  // empty. Finish it before its objects are stored.
  bool Compare(const Positions& index, const Source& source, const std::vector<QualifiedName>& page, size_t limit);
  // After the last page: up to `limit` more objects that no page showed, or none at the end.
  std::vector<QualifiedName> TakeMissing(const Positions& index, const Source& source, size_t limit);

 private:
  QualifiedName cursor_;  // the index has been compared up to here
  std::set<QualifiedName> missing_;
};

}  // namespace fedquota::quota
