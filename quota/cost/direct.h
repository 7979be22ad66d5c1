#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "quota/cost/read_context.h"
#include "quota/model/field.h"
#include "quota/model/findings.h"
#include "quota/model/object.h"
#include "quota/model/script.h"

namespace fedquota::quota {

// A workload on a member is a copy of Karmada's, or part of its owner, which gives nothing, or else direct. One that is
// held is priced as it will run.
std::optional<Content> ReadOnMember(const Source& source, const Field& object, const Scripts& scripts,
                                    const Clock& clock, const ReadContext& around, Findings& findings);

// On a hub that is a member itself, such objects are that member's.
inline bool BelongsToMember(Role role) {
  return role == Role::kWorkload || role == Role::kRuntime || role == Role::kClaim || role == Role::kDeviceClass ||
         role == Role::kSlice;
}

// Brings a direct workload's binding up to date with the rest of it. Any other workload stays as it is.
void Place(Workload& workload);

// What a version pays for. That is nothing for null, and for an object that is no direct workload.
Charge PriceOfDirect(const Object* version);

// Whether a workload waits and has never been let run. Any pods that it has were left by a namesake, or got in
// unchecked.
bool WaitsForFirstRun(const Direct& direct);

// The version of a direct workload that the queue's release of it would make.
Object Released(Object object);

// The members of a workload's spec that lead to its `suspend`. Empty if its kind has none.
std::vector<std::string> SuspendFieldOf(const ObjectName& object);
// The same as a JSON pointer into the workload.
std::string SuspendPointerOf(const ObjectName& object);

// The value of kGatedLabel on the pods of a workload.
std::string GatedLabelOf(const ObjectName& root);

}  // namespace fedquota::quota
