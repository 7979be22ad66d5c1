#include "quota/consumer/entry.h"

#include <algorithm>

namespace fedquota::quota {

const Object* Entry::Stored(const Source& source) const {
  const auto found = std::find_if(stored.begin(), stored.end(),
                                  [&](const Object& object) { return SameSource(object.source, source); });
  return found == stored.end() ? nullptr : &*found;
}

const Object* Entry::StoredVersionOf(const Object& object) const {
  const auto found = std::ranges::find_if(stored, [&](const Object& other) { return SameName(other, object); });
  return found == stored.end() ? nullptr : &*found;
}

std::vector<const Object*> Entry::Candidates() const {
  std::vector<const Object*> candidates;
  candidates.reserve(stored.size() + 1);
  for (const Object& object : stored) {
    if (!object.IsPart()) candidates.push_back(&object);
  }
  for (const Hold& hold : holds) {
    const auto same = [&](const Object* other) {
      return SameSource(other->source, hold.object.source) && other->SameContent(hold.object);
    };
    if (hold.landed() || hold.object.IsPart()) continue;
    if (std::ranges::none_of(candidates, same)) candidates.push_back(&hold.object);
  }
  return candidates;
}

bool Entry::Decided(const Object& write) const {
  const Object* current = StoredVersionOf(write);
  return current != nullptr && Decides(*current, write);
}

Versions Entry::ToVersions() const {
  Versions versions{{}, !stored.empty()};
  for (const Object* version : Candidates()) versions.all.push_back(*version);
  return versions;
}

bool Entry::IsChangedBy(const Object& version) const {
  const Object* previous = StoredVersionOf(version);
  return previous == nullptr || previous->uid != version.uid || !previous->SameContent(version);
}

Entry Entry::After(const Object& version, bool deleted, Instant now) const {
  const bool changed = IsChangedBy(version);
  Entry after = *this;
  std::erase_if(after.holds, [&](const Hold& hold) {
    if (hold.landed()) return deleted && SameName(hold.object, version);
    // If the content did not change, another write won the race and this one leaves no promise. A copy that is to run
    // again looks the same until its member reports.
    return Decides(version, hold.object) && (deleted || (!changed && !version.IsPart()));
  });
  for (Hold& hold : after.holds) {
    if (!hold.landed() && Decides(version, hold.object)) hold.Land(now);
  }

  std::erase_if(after.stored, [&](const Object& object) { return SameName(object, version); });
  if (!deleted) {
    // Copies go in the order of their names, so that the charge does not depend on the order of events.
    const auto later = [&](const Object& other) {
      return other.IsPart() && std::tie(version.ns, version.name) < std::tie(other.ns, other.name);
    };
    after.stored.insert(std::ranges::find_if(after.stored, later), version);
  }
  return after;
}

}  // namespace fedquota::quota
