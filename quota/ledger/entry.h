#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "quota/cost/reading.h"
#include "quota/cost/shipments.h"
#include "quota/model/charge.h"

namespace fedquota::quota {

// Names one consumer: a workload with its binding, or a claim with its namesakes on other clusters. Every other object
// has an entry to itself, so that its writes are held and settled in the same way.
struct EntryKey {
  bool workload = false;
  std::string ns;
  std::string name;

  bool operator==(const EntryKey&) const = default;
  bool operator<(const EntryKey& other) const {
    return std::tie(ns, name, workload) < std::tie(other.ns, other.name, other.workload);
  }
};

EntryKey KeyOf(const Source& source, const std::string& ns, const std::string& name);
// A Work belongs to the entry of its binding, and a member's pod to that of its root. Only their content names it.
EntryKey KeyOf(const Object& object);
// The entry of a template, by Karmada's name for its binding.
EntryKey WorkloadKey(const std::string& ns, const ObjectName& object);

// Whether two objects of one entry are versions of the same.
bool SameName(const Object& a, const Object& b);
// Whether a stored version shows that a write has landed or never can.
// An update is a compare-and-swap, so any later version decides it. A create is decided only by its own uid: while
// another object has the name, that one can still be deleted in time for the create to land.
bool Decides(const Object& version, const Object& write);

// An admitted write that the watch has not shown yet, or the promise that it left.
struct Hold {
  uint64_t id = 0;
  // As it would be stored. Its revision is the one that the write replaces, and empty for a create.
  Object object;
  // Room kept for a step that Karmada has yet to take: binding a template, or placing evicted replicas again.
  Charge promise;
  // The write is stored, and only the promise is left.
  bool landed = false;
  // When it was admitted, or landed. It is not stored: after a restart every window begins again.
  Instant since;
  // How many admissions rest on it. A retry shares its twin's hold, so one refusal must not take it from the other.
  int admissions = 1;
  // About what it takes in a handover, in bytes.
  size_t weight = 0;
  // Its promise is for what overrides add, and lasts until every cluster of the binding has its Work.
  bool for_works = false;
  // The queue has made it, with no write behind it, and it lasts until the binding is placed.
  bool reserves = false;
};

// The pods that one object has on one member, added up. Each pod has a row of its own, so an entry does not grow with
// their number.
struct Running {
  std::string cluster;
  ObjectName root;
  Charge live{};
  Charge terminating{};
  Charge volumes{};  // its PersistentVolumeClaims, which may outlive the pods

  bool HasPods() const { return !live.empty() || !terminating.empty(); }
  // A pod's cost foresees the claims of its ephemeral volumes, so those are not added again.
  Charge All() const {
    Charge all = live;
    all.Add(terminating);
    all.Raise(volumes);
    return all;
  }
  bool operator==(const Running&) const = default;
};

struct Entry {
  std::vector<Object> stored;  // as the watches last showed them; one from each source, and a Work for each cluster
  Charge charge;               // confirmed: a function of `stored`, the lags and the pods
  std::vector<Hold> holds;

  // A lag is a Work that Karmada has yet to rewrite after a change of the template or the binding. These are their
  // bases, by cluster. While there are any, the entry counts the greater of what was shipped before and what will be.
  std::map<std::string, Basis> lags{};
  Charge before_lags{};
  // The template has been scaled down with pods no dearer, and the scheduler has yet to follow.
  bool shrinking = false;

  // These are kept while any namespace asks for pods, and count only by `pod_mode`. That follows its namespace's.
  std::vector<Running> running{};
  PodMode pod_mode = PodMode::kOff;
  Charge unpaid{};  // what pods add to its charge

  bool HasRecord() const { return !stored.empty() || !running.empty(); }

  const Object* Stored(const Source& source) const;
  const Object* StoredVersionOf(const Object& object) const;
  // The stored object that has this type of content, if there is one.
  template <typename T>
  const T* StoredContent() const {
    for (const Object& object : stored) {
      if (const T* content = object.As<T>()) return content;
    }
    return nullptr;
  }
  // Every version that is stored or may yet be, without repeats, Works and members' pods.
  std::vector<const Object*> Candidates() const;

  // Whether the stored version shows that this write has landed or never can.
  bool Decided(const Object& write) const;

  // The entry after a version from the watch, or its deletion, with the holds that it decides settled.
  Entry After(const Object& version, bool deleted, Instant now) const;
};

}  // namespace fedquota::quota
