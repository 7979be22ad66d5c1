#pragma once

#include <string>
#include <tuple>

#include "quota/model/object.h"

namespace fedquota::quota {

// Names one consumer: a workload with its binding, or a claim with its namesakes on other clusters. Every other object
// has an entry to itself, so that its writes are held and settled in the same way.
struct EntryKey {
  bool workload = false;
  std::string ns;
  std::string name;

  // No name of a binding has this letter.
  bool direct() const { return workload && name.find('@') != std::string::npos; }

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

// The entry of a direct workload. Its namesakes on other clusters are other workloads.
EntryKey DirectKey(const std::string& cluster, const std::string& ns, const ObjectName& object);

bool SameSource(const Source& a, const Source& b);
// Whether two objects of one entry are versions of the same.
bool SameName(const Object& a, const Object& b);
// Whether a stored version shows that a write has landed or never can.
// An update is a compare-and-swap, so any later version decides it. A create is decided only by its own uid: while
// another object has the name, that one can still be deleted in time for the create to land.
bool Decides(const Object& version, const Object& write);

}  // namespace fedquota::quota
