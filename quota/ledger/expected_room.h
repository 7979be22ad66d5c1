#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>

#include "base/time.h"
#include "quota/model/object.h"

namespace fedquota::quota {

// Deletes, shrinks and changes of a limit that were admitted a moment ago, and new pods whose owners are being read.
// These changes free nothing until the watch shows them; they only tell a denial that it is worth a short wait.
class ExpectedRoom {
 public:
  // `object` has the revision that the write replaces, and `ns` is the namespace that gains room.
  void Expect(const std::string& ns, const Object& object, Instant now);
  void Observe(const std::string& ns, const Object& version);
  void ExpectOwners(const Object& pod, Instant now);
  void ObserveOwners(const Object& pod);
  void Expire(Instant now);

  bool InNamespace(const std::string& ns, Instant now) const { return AnyIn("namespace " + ns, now); }
  bool OfOwnersIn(const std::string& ns, Instant now) const { return AnyIn("owners " + ns, now); }
  bool OfClaimsOn(const std::string& cluster, Instant now) const { return AnyIn("claims " + cluster, now); }
  // Whether one is expected in any namespace for which `bears` holds.
  bool InAnyNamespace(const std::function<bool(const std::string&)>& bears, Instant now) const;
  bool Of(const Object& object) const { return pending_.contains(KeysOf(object.ns, object).front()); }

 private:
  using Key = std::pair<std::string, std::string>;  // who gains, and the object
  struct Pending {
    Revision revision;
    Instant until;
  };

  static std::vector<Key> KeysOf(const std::string& ns, const Object& object);
  static std::vector<Key> KeysOfOwners(const Object& pod);
  void Add(const std::vector<Key>& keys, const Revision& revision, Instant now);
  bool AnyIn(const std::string& gainer, Instant now) const;

  std::map<Key, Pending> pending_;
  std::deque<std::pair<Instant, Key>> by_age_;
};

}  // namespace fedquota::quota
