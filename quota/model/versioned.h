#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "quota/model/object.h"

namespace fedquota::quota {

// The versions of one object: first the stored one, if `stored`, and then each that is admitted but not yet seen.
struct Versions {
  std::vector<Object> all;
  bool stored = false;
  size_t namesakes = 0;  // this many after the first are stored too, on other clusters

  bool IsStored(const Object& version) const { return stored && &version <= &all[namesakes]; }
};

// The versions of an object that sets limits, and the rule for which are in force. Any admitted version may be the one
// that lands, so what the object *bounds* holds in all of them. What it *defines*, as a Flavor defines what its key
// counts, can only be one thing at a time, and that is current().
template <typename T>
struct Versioned : Versions {
  bool empty() const { return all.empty(); }
  // The stored version, or else the first that was admitted. Null if there is none.
  const T* current() const { return empty() ? nullptr : all.front().template As<T>(); }
  const T* stored_version() const { return stored ? current() : nullptr; }
  const T& latest() const { return *all.back().template As<T>(); }

  template <typename Test>
  bool Any(Test test) const {
    return std::ranges::any_of(all, [&](const Object& version) { return test(*version.As<T>()); });
  }
  // Whether the two are alike in one part of every version.
  template <typename Part>
  bool SameIn(const Versioned& other, Part part) const {
    const auto same = [&](const Object& a, const Object& b) {
      return std::invoke(part, *a.As<T>()) == std::invoke(part, *b.As<T>());
    };
    return stored == other.stored && namesakes == other.namesakes && std::ranges::equal(all, other.all, same);
  }
};

}  // namespace fedquota::quota
