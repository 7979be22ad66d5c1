#include "quota/ledger/listing.h"

#include <algorithm>

namespace fedquota::quota {

bool Listing::Compare(Tables& tables, const Source& source, const std::vector<QualifiedName>& page, size_t limit) {
  const std::vector<QualifiedName> stored = tables.Marked(source, cursor_, page.back(), limit);
  for (const QualifiedName& name : stored) {
    if (!std::binary_search(page.begin(), page.end(), name)) missing_.insert(name);
  }
  if (stored.size() == limit) {
    cursor_ = stored.back();
    return false;
  }
  cursor_ = std::max(cursor_, page.back());
  for (const QualifiedName& name : page) missing_.erase(name);
  return true;
}

std::vector<QualifiedName> Listing::TakeMissing(Tables& tables, const Source& source, size_t limit) {
  std::vector<QualifiedName> names;
  while (!missing_.empty() && names.size() < limit) names.push_back(missing_.extract(missing_.begin()).value());
  if (!names.empty()) return names;
  names = tables.Marked(source, cursor_, std::nullopt, limit);
  if (!names.empty()) cursor_ = names.back();
  return names;
}

}  // namespace fedquota::quota
