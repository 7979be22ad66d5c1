#pragma once

#include <optional>
#include <string>
#include <vector>

#include "webhook/review.h"

namespace fedquota::webhook {

// A right that the author of a write needs besides the one that the API server has checked.
struct Right {
  Json attributes;     // the resourceAttributes of a SubjectAccessReview
  std::string reason;  // why the write needs it
};

// Whether a review's binding has an eviction task that the stored one lacks, or has a task's terms changed.
bool StartsEviction(const quota::Field& request);

// Nothing while the limits are not known.
std::optional<std::vector<Right>> RightsNeeded(const Review& review, const std::string& ns,
                                               const service::Admissions& admissions);

}  // namespace fedquota::webhook
