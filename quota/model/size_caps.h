#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "quota/model/field.h"

// Limits on what one object may name, so that no tenant's object keeps the ledger from its neighbours. Past one, a
// reader records a Problem with `past_limit`. An object that is stored all the same is still charged, from as much of
// it as bounded work allows.

namespace fedquota::quota {

struct SizeCap {
  size_t most;
  std::string_view what;  // a plural, for messages

  // How many are kept of an object that is past the limit.
  constexpr size_t kept() const { return 8 * most; }
};

inline constexpr SizeCap kNameBytes{317, "bytes in a name"};  // the longest qualified name
inline constexpr SizeCap kResourceNames{32, "different resource names"};

inline constexpr SizeCap kPodSets{128, "pod sets or components"};
inline constexpr SizeCap kPriorityClasses{16, "different priority classes"};
inline constexpr SizeCap kContainers{128, "containers"};
inline constexpr SizeCap kClaimTemplates{32, "claim templates in a pod"};

inline constexpr SizeCap kClusters{1024, "clusters"};
inline constexpr SizeCap kEvictionTasks{1024, "eviction tasks"};

inline constexpr SizeCap kQuotaKeys{256, "keys"};
inline constexpr SizeCap kAssignments{1024, "assignments"};
inline constexpr SizeCap kScopeTerms{16, "scope expressions"};
inline constexpr SizeCap kScopeValues{256, "scope values"};
inline constexpr SizeCap kSelectorTerms{32, "labels and expressions"};
inline constexpr SizeCap kSelectorValues{1024, "values"};

// None of the lists is shorter than the API server allows.
inline constexpr SizeCap kDeviceRequests{32, "requests"};
inline constexpr SizeCap kAlternatives{8, "alternatives"};
inline constexpr SizeCap kAllocationResults{128, "results"};
inline constexpr SizeCap kConfigEntries{64, "config entries"};
inline constexpr SizeCap kHintedRequests{256, "requests"};
inline constexpr SizeCap kHintContexts{256, "contexts"};

// Whether `count` is within the bound. If not, it records that at `where`.
bool CheckBound(const Field& where, size_t count, const SizeCap& bound);

// The items of a list, checked, and no more of them than are kept.
std::vector<Field> BoundedItems(const Field& list, const SizeCap& bound);

// The same for a mapping. Those of the names that KeptNames prefers stay, in their order.
std::vector<std::pair<std::string, Field>> BoundedMembers(const Field& mapping, const SizeCap& bound);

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
