#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "quota/sync/positions.h"

namespace fedquota::quota {

// Room that a leader may hand out before telling anyone: in one namespace, or in several that share their Budgets.
struct Allowance {
  std::string ns;  // empty if it is shared
  Amounts amounts;
  std::vector<Source> sources;  // whose writes may draw on it
  // For one left by a crashed leader: how long it has been waiting for its write window to end.
  int64_t age_ms = 0;
  std::vector<std::string> shared_by{};  // sorted

  std::vector<std::string> Namespaces() const { return ns.empty() ? shared_by : std::vector{ns}; }
  bool Has(const std::string& name) const {
    return ns.empty() ? std::ranges::binary_search(shared_by, name) : name == ns;
  }
};

// What a successor needs from the leader, kept in the API.
struct Handover {
  int format = kFormatVersion;
  std::vector<std::pair<Hold, int64_t>> holds;  // with their ages in milliseconds
  std::vector<Position> positions;              // a hold that is not listed was settled by these revisions
  std::vector<Allowance> allowances;
  // Members' objects that have taken room lately. A successor does not wait for a member, so it holds room for those
  // that it has not seen.
  std::vector<Object> arrivals;
};

inline int64_t Milliseconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(duration).count();
}

}  // namespace fedquota::quota
