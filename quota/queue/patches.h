#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "quota/model/object.h"

namespace fedquota::quota {

// The writes that the queue makes to a binding, as JSON merge patches. Each holds only for the version that it is made
// from, and leaves the rest of `spec.suspension` as it is.

// `refused` is the placement that the scheduler tried, if it has.
std::string ParkPatch(const Object& binding, int64_t arrived, const std::vector<Target>& refused);
std::string ReleasePatch(const Object& binding);
std::string TakeBackPatch(const Object& binding, int64_t now_seconds);
// Karmada looks at a binding again whenever its spec changes, so this flips the flag between absent and false.
std::string WakePatch(const Object& binding);

// What a mutating webhook answers with to park a new binding, as a JSON patch.
Json ParkAtCreation(const Field& binding, int64_t arrived);

}  // namespace fedquota::quota
