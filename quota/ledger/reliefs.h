#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "base/time.h"
#include "quota/model/object.h"

namespace fedquota::quota {

// Deletes, shrinks and changes of a limit that were admitted a moment ago. They free nothing until the watch shows
// them; they only tell a denial that it is worth a short wait.
class Reliefs {
 public:
  // `object` has the revision that the write replaces.
  void Expect(const Object& object, Instant now) { expected_[Id(object)] = {object, now + kPatience}; }

  void Observe(const Object& version) {
    if (expected_.empty()) return;
    const auto found = expected_.find(Id(version));
    if (found != expected_.end() && version.revision > found->second.object.revision) expected_.erase(found);
  }

  void Expire(Instant now) {
    std::erase_if(expected_, [&](const auto& item) { return item.second.until <= now; });
  }

  bool InNamespace(const std::string& ns, Instant now) const {
    for (auto item = expected_.lower_bound({ns, ""}); item != expected_.end() && item->first.first == ns; ++item) {
      if (now < item->second.until) return true;
    }
    return false;
  }

  bool OfClaimsOn(const std::string& cluster, Instant now) const {
    return std::any_of(expected_.begin(), expected_.end(), [&](const auto& item) {
      const Source& source = item.second.object.source;
      return now < item.second.until && source.cluster == cluster && source.role() == Role::kClaim;
    });
  }

  bool Of(const Object& object) const { return expected_.contains(Id(object)); }

 private:
  static constexpr std::chrono::seconds kPatience{2};

  struct Expected {
    Object object;
    Instant until;
  };

  static std::pair<std::string, std::string> Id(const Object& object) {
    return {object.ns, object.source.Id() + '/' + object.name};
  }

  std::map<std::pair<std::string, std::string>, Expected> expected_;
};

}  // namespace fedquota::quota
