#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "quota/queue/lines.h"

namespace fedquota::quota {

// The roots of the trees of Budgets whose room a namespace shares with others.
std::vector<std::string> SharedTreesOf(const Limits& limits, const std::string& ns);

// The namespaces in which something waits, by their trees of Budgets, so that a review need not visit them all.
class Rivals {
 public:
  explicit Rivals(const Feed& feed) : shapes_(feed.shapes.Follow()) {}

  // Catches up with the lines and the Budgets.
  void Follow(const Limits& limits, Lines& lines);
  // Whether something waits in another namespace that shares a tree with this one.
  bool AnyOf(const Limits& limits, const std::string& ns) const;

 private:
  std::map<std::string, std::set<std::string>> by_root_;
  Cursor<std::string> shapes_;
};

}  // namespace fedquota::quota
