#pragma once

#include "quota/cost/workload.h"
#include "quota/model/work.h"

namespace fedquota::quota {

// Karmada puts one manifest in a Work. Absent if there is none.
Field ManifestOf(const Field& work);
Source SourceOfManifest(const Field& manifest);

// The namespace of its binding, or of its manifest if it names no binding.
std::string ChargedNamespace(const Field& work);

// Prices the manifest by the rule that prices its template. Nothing if that kind is not priced.
std::optional<Work> ReadWork(const Field& root, const Scripts& scripts, const Clock& clock, const ReadContext& around);

}  // namespace fedquota::quota
