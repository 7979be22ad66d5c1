#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "quota/cost/reading.h"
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
inline EntryKey KeyOf(const Object& object) { return KeyOf(object.source, object.ns, object.name); }
// The entry of a template, by Karmada's name for its binding.
EntryKey WorkloadKey(const std::string& ns, const ObjectName& object);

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
};

struct Entry {
  std::vector<Object> stored;  // as the watches last showed them; at most one from each source
  Charge charge;               // confirmed: a function of `stored` alone
  std::vector<Hold> holds;

  const Object* Stored(const Source& source) const;
  // The stored object that has this type of content, if there is one.
  template <typename T>
  const T* StoredContent() const {
    for (const Object& object : stored) {
      if (const T* content = object.As<T>()) return content;
    }
    return nullptr;
  }
  // Every version that is stored or may yet be, without repeats.
  std::vector<const Object*> Candidates() const;

  // Whether the stored version shows that this write has landed or never can.
  bool Decided(const Object& write) const;

  // Records a version from the watch, or its deletion, and settles the holds that it decides.
  void Observe(const Object& version, bool deleted, Instant now);
};

}  // namespace fedquota::quota
