#pragma once

#include <optional>

#include "quota/model/field.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

// The queue's annotations on a binding. Anyone who may write the binding may write these, so what cannot be read is
// left out and is nobody's fault.
std::optional<Parking> ReadParking(const Field& object, const Binding& binding);

// The texts that ReadParking reads.
std::string AnnotationOf(const std::vector<Target>& targets);
std::string AnnotationOf(const Surcharge& surcharge);
std::string AnnotationOf(const Timeouts& timeouts);

// A digest of a placement, without what steering has added to it.
std::string PolicyDigest(Json placement);

}  // namespace fedquota::quota
