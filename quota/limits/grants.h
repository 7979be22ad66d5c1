#pragma once

#include "quota/limits/edits.h"

namespace fedquota::quota {

// A Grant that takes more from a Budget than that has at any moment of it, beside other Grants, is a problem.
Edit ReviewGrant(const Limits& limits, const Object& grant, const Object* old);
// As it should be now.
GrantStatus StatusOfGrant(const Limits& limits, const Object& grant);

}  // namespace fedquota::quota
