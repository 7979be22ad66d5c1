#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "quota/model/field.h"

// Limits on what one object may name, so that no tenant's object keeps the ledger from its neighbours. Past one, a
// reader records a Problem with `past_limit`. An object that is stored all the same is still charged, from as much of
// it as bounded work allows.

namespace fedquota::quota {

struct Bound {
  size_t most;
  std::string_view what;  // a plural, for messages

  // How many are kept of an object that is past the limit.
  constexpr size_t kept() const { return 8 * most; }
};

inline constexpr Bound kNameBytes{317, "bytes in a name"};  // the longest qualified name
inline constexpr Bound kResourceNames{32, "different resource names"};

inline constexpr Bound kPodSets{128, "pod sets or components"};
inline constexpr Bound kPriorityClasses{16, "different priority classes"};
inline constexpr Bound kContainers{128, "containers"};
inline constexpr Bound kClaimTemplates{32, "claim templates in a pod"};

inline constexpr Bound kClusters{1024, "clusters"};
inline constexpr Bound kEvictionTasks{1024, "eviction tasks"};

inline constexpr Bound kQuotaKeys{256, "keys"};
inline constexpr Bound kAssignments{1024, "assignments"};
inline constexpr Bound kScopeTerms{16, "scope expressions"};
inline constexpr Bound kScopeValues{256, "scope values"};
inline constexpr Bound kSelectorTerms{32, "labels and expressions"};
inline constexpr Bound kSelectorValues{1024, "values"};

// None of the lists is shorter than the API server allows.
inline constexpr Bound kDeviceRequests{32, "requests"};
inline constexpr Bound kAlternatives{8, "alternatives"};
inline constexpr Bound kAllocationResults{128, "results"};
inline constexpr Bound kConfigEntries{64, "config entries"};
inline constexpr Bound kHintedRequests{256, "requests"};
inline constexpr Bound kHintContexts{256, "contexts"};

// Whether `count` is within the bound. If not, it records that at `where`.
bool CheckBound(const Field& where, size_t count, const Bound& bound);

// The items of a list, checked, and no more of them than are kept.
std::vector<Field> BoundedItems(const Field& list, const Bound& bound);

// The same for a mapping. Those of the names that KeptNames prefers stay, in their order.
std::vector<std::pair<std::string, Field>> BoundedMembers(const Field& mapping, const Bound& bound);

// Field::Resources, within kResourceNames and kNameBytes.
ResourceList BoundedResources(const Field& mapping);

// The text of a field, checked against kNameBytes and shortened.
std::string BoundedName(const Field& name);

// A name within kNameBytes as it is. A longer one ends in a digest, so that different names stay different.
std::string Shortened(std::string name);

// The `count` resource names that matter most, sorted: cpu, memory and ephemeral-storage, then hugepages and counts of
// devices, then the others by name. Each may have "requests." or "limits." in front.
std::vector<std::string> KeptNames(std::vector<std::string> names, size_t count);

}  // namespace fedquota::quota
