#include "quota/ledger/entry.h"

#include <algorithm>

#include "base/text.h"
#include "quota/ledger/pricing.h"

namespace fedquota::quota {
namespace {

bool SameSource(const Source& a, const Source& b) {
  return a.resource == b.resource && a.group == b.group && a.cluster == b.cluster;
}

// An update is a compare-and-swap, so any later version decides it. A create is decided only by its own uid: while
// another object has the name, that one can still be deleted in time for the create to land.
bool Decides(const Object& version, const Object& write) {
  if (!SameSource(version.source, write.source)) return false;
  return write.revision.empty() ? version.uid == write.uid : version.revision > write.revision;
}

}  // namespace

EntryKey WorkloadKey(const std::string& ns, const ObjectName& object) {
  std::string name = Lowercase(object.name + '-' + object.kind);
  std::replace(name.begin(), name.end(), ':', '.');
  return {true, ns, std::move(name)};
}

EntryKey KeyOf(const Source& source, const std::string& ns, const std::string& name) {
  switch (source.role()) {
    case Role::kWorkload:
      return WorkloadKey(ns, {source.group, source.kind, name});
    case Role::kBinding:
      return {true, ns, name};
    case Role::kClaim:
      return {false, ns, source.resource + '/' + name};
    default:
      return {false, ns, source.Id() + '/' + name};
  }
}

const Object* Entry::Stored(const Source& source) const {
  const auto found = std::find_if(stored.begin(), stored.end(),
                                  [&](const Object& object) { return SameSource(object.source, source); });
  return found == stored.end() ? nullptr : &*found;
}

std::vector<const Object*> Entry::Candidates() const {
  std::vector<const Object*> candidates;
  candidates.reserve(stored.size() + 1);
  for (const Object& object : stored) candidates.push_back(&object);
  for (const Hold& hold : holds) {
    const auto same = [&](const Object* other) {
      return SameSource(other->source, hold.object.source) && other->SameContent(hold.object);
    };
    if (!hold.landed && std::none_of(candidates.begin(), candidates.end(), same)) candidates.push_back(&hold.object);
  }
  return candidates;
}

bool Entry::Decided(const Object& write) const {
  const Object* current = Stored(write.source);
  return current != nullptr && Decides(*current, write);
}

void Entry::Observe(const Object& version, bool deleted, Instant now) {
  const Object* previous = Stored(version.source);
  const bool changed = previous == nullptr || previous->uid != version.uid || !previous->SameContent(version);
  std::erase_if(holds, [&](const Hold& hold) {
    if (hold.landed) return deleted && SameSource(hold.object.source, version.source);
    // If the content did not change, another write won the race and this one leaves no promise.
    return Decides(version, hold.object) && (deleted || !changed);
  });
  for (Hold& hold : holds) {
    if (hold.landed || !Decides(version, hold.object)) continue;
    hold.landed = true;
    hold.since = now;
  }
  std::erase_if(stored, [&](const Object& object) { return SameSource(object.source, version.source); });
  if (!deleted) stored.push_back(version);
  charge = ConfirmedCharge(*this);
  SettlePromises(*this);
}

}  // namespace fedquota::quota
