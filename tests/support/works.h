#pragma once

#include "tests/support/objects.h"

namespace fedquota::test {

// Builders of what Karmada ships, and of the policies that make it.

// The Work that Karmada would make of a template for one cluster, with no override.
Json WorkOf(const Json& workload, const std::string& cluster, const std::string& ns = "team");

// The Work with a JSON merge patch on its manifest, as OverridePolicy "big" would leave it.
Json Overridden(Json work, const std::string& patch);
// The Work with the status of the member's copy.
Json Reporting(Json work, const std::string& status);
// The Work of one generation of its template, and with the status that Karmada reflects of a Deployment's copy.
Json OfGeneration(Json work, int generation);
Json ShowingPods(Json work, int generation, int pods, int updated);

// A PropagationPolicy named like the workload. With "Divided", the numbers are the clusters' weights.
Json PolicyFor(const Json& workload, const Clusters& clusters, const std::string& scheduling = "Divided");
// An OverridePolicy named like the workload, which replaces one value on one cluster or, for "", on all.
Json OverrideFor(const Json& workload, const std::string& cluster, const std::string& path, const Json& value);

inline constexpr const char* kCpuPath = "/spec/template/spec/containers/0/resources/requests/cpu";

}  // namespace fedquota::test
