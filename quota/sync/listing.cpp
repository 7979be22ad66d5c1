#include "quota/sync/listing.h"

#include <algorithm>

namespace fedquota::quota {

std::vector<QualifiedName> NamesOf(std::span<const WatchEvent> page) {
  std::vector<QualifiedName> names;
  names.reserve(page.size());
  for (const WatchEvent& event : page) names.push_back(QualifiedNameOf(event.object));
  std::sort(names.begin(), names.end());
  return names;
}

bool Listing::Compare(const Positions& index, const Source& source, const std::vector<QualifiedName>& page,
                      size_t limit) {
  const std::vector<QualifiedName> stored = index.Marked(source, cursor_, page.back(), limit);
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

std::vector<QualifiedName> Listing::TakeMissing(const Positions& index, const Source& source, size_t limit) {
  std::vector<QualifiedName> names;
  while (!missing_.empty() && names.size() < limit) names.push_back(missing_.extract(missing_.begin()).value());
  if (!names.empty()) return names;
  names = index.Marked(source, cursor_, std::nullopt, limit);
  if (!names.empty()) cursor_ = names.back();
  return names;
}

}  // namespace fedquota::quota
