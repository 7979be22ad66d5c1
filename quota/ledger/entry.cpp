#include "quota/ledger/entry.h"

#include <algorithm>

#include "quota/ledger/pricing.h"
#include "quota/ledger/works.h"

namespace fedquota::quota {
namespace {

bool SameSource(const Source& a, const Source& b) {
  return a.resource == b.resource && a.group == b.group && a.cluster == b.cluster;
}

}  // namespace

bool SameName(const Object& a, const Object& b) {
  if (!SameSource(a.source, b.source)) return false;
  const bool several =
      a.source.resource == "works" || (!a.source.cluster.empty() && a.source.role() == Role::kMemberPod);
  return !several || (a.ns == b.ns && a.name == b.name);
}

bool Decides(const Object& version, const Object& write) {
  if (!SameName(version, write)) return false;
  return write.revision.empty() ? version.uid == write.uid : version.revision > write.revision;
}

EntryKey WorkloadKey(const std::string& ns, const ObjectName& object) { return {true, ns, BindingName(object)}; }

EntryKey KeyOf(const Object& object) {
  if (const auto* pod = object.As<MemberPod>()) return WorkloadKey(object.ns, pod->root);
  const auto* work = object.As<Work>();
  return work != nullptr ? EntryKey{true, work->ns, work->entry} : KeyOf(object.source, object.ns, object.name);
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

const Object* Entry::StoredVersionOf(const Object& object) const {
  const auto found = std::ranges::find_if(stored, [&](const Object& other) { return SameName(other, object); });
  return found == stored.end() ? nullptr : &*found;
}

std::vector<const Object*> Entry::Candidates() const {
  std::vector<const Object*> candidates;
  candidates.reserve(stored.size() + 1);
  for (const Object& object : stored) {
    if (object.As<Work>() == nullptr) candidates.push_back(&object);
  }
  for (const Hold& hold : holds) {
    const auto same = [&](const Object* other) {
      return SameSource(other->source, hold.object.source) && other->SameContent(hold.object);
    };
    if (hold.landed || hold.object.As<Work>() != nullptr || hold.object.As<MemberPod>() != nullptr) continue;
    if (std::ranges::none_of(candidates, same)) candidates.push_back(&hold.object);
  }
  return candidates;
}

bool Entry::Decided(const Object& write) const {
  const Object* current = StoredVersionOf(write);
  return current != nullptr && Decides(*current, write);
}

Entry Entry::After(const Object& version, bool deleted, Instant now) const {
  const Object* previous = StoredVersionOf(version);
  const bool changed = previous == nullptr || previous->uid != version.uid || !previous->SameContent(version);
  Entry after = *this;
  std::erase_if(after.holds, [&](const Hold& hold) {
    if (hold.landed) return deleted && SameName(hold.object, version);
    // If the content did not change, another write won the race and this one leaves no promise. A Work that is to run
    // again looks the same until its member reports.
    return Decides(version, hold.object) && (deleted || (!changed && version.As<Work>() == nullptr));
  });
  for (Hold& hold : after.holds) {
    if (hold.landed || !Decides(version, hold.object)) continue;
    hold.landed = true;
    hold.since = now;
  }

  std::erase_if(after.stored, [&](const Object& object) { return SameName(object, version); });
  if (!deleted) {
    // Works go in the order of their names, so that the charge does not depend on the order of events.
    const auto later = [&](const Object& other) {
      return other.As<Work>() != nullptr && std::tie(version.ns, version.name) < std::tie(other.ns, other.name);
    };
    after.stored.insert(std::ranges::find_if(after.stored, later), version);
  }
  if (changed || deleted) FollowChange(*this, after);
  after.charge = ConfirmedCharge(after);
  SettlePromises(after);
  return after;
}

}  // namespace fedquota::quota
