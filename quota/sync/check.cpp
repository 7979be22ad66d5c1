#include "quota/sync/check.h"

namespace fedquota::quota {
namespace {

bool Agrees(const std::optional<Object>& stored, const Object& listed) {
  if (!stored) return !listed.content;
  return SameVersion(*stored, listed) && stored->SameContent(listed);
}

void NoteDifference(SourceSync::Check& check, const QualifiedName& name) {
  if (!check.shown.contains(name)) check.differing.insert(name);
}

}  // namespace

bool BeginCheck(SourceSync& source) {
  if (source.position().revision.empty()) return false;
  source.check().emplace();
  return true;
}

bool CheckNames(SourceSync& source, const std::vector<QualifiedName>& page, size_t limit) {
  return !source.check() || page.empty() ||
         source.check()->listing.Compare(source.index(), source.position().source, page, limit);
}

void CheckObjects(const Ledger& ledger, SourceSync& source, std::span<const WatchEvent> objects) {
  if (!source.check()) return;
  for (const WatchEvent& event : objects) {
    Object listed = event.object;
    const std::optional<Object> stored = ledger.StoredVersionOf(listed);
    if (!Agrees(stored, listed)) NoteDifference(*source.check(), QualifiedNameOf(listed));
  }
}

bool CheckMissing(SourceSync& source, size_t limit) {
  if (!source.check()) return true;
  const std::vector<QualifiedName> missing =
      source.check()->listing.TakeMissing(source.index(), source.position().source, limit);
  for (const QualifiedName& name : missing) NoteDifference(*source.check(), name);
  return missing.empty();
}

bool Differs(SourceSync& source) { return source.check() && !source.check()->differing.empty(); }

}  // namespace fedquota::quota
