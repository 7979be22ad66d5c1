#pragma once

#include <string>
#include <vector>

#include "quota/cost/pod.h"

namespace fedquota::quota {

// Every resourceFieldRef to hugepages in a pod spec: in the environment, and in downwardAPI and projected volumes.
std::vector<ResourceReference> ReadHugepageReferences(const Field& spec);

// Notes the value that each reference yields, and warns of those that read a size which the container lacks.
void EvaluateHugepageReferences(const std::string& set, const PodShape& shape, Findings& findings);

}  // namespace fedquota::quota
