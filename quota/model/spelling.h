#pragma once

#include "quota/model/field.h"
#include "quota/model/findings.h"
#include "quota/model/served.h"

namespace fedquota::quota {

// Names what was probably meant by a quota's key or annotation that can never match.

// The name under which a key is counted. For `count/` that goes by the kind that the server gives the resource.
// `served` may be null.
std::string CountedName(const std::string& key, const ServedResources* served);

// " (did you mean cpu?)", or nothing.
std::string Suggestion(const std::optional<std::string>& name);
// The same for the usual key that is nearest.
std::string SuggestKey(const std::string& key);

void WarnOfKey(const std::string& key, const ServedResources* served, Findings& findings);
void WarnOfAnnotations(const Field& metadata, Findings& findings);

}  // namespace fedquota::quota
