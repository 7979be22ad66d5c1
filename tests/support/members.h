#pragma once

#include "tests/support/cluster.h"

namespace fedquota::test {

Json ClusterObject(const std::string& name);

// For the tests that have none of Karmada's programs.

// Gives the program's control plane a ClusterApi, once.
void ServeClusterApi();
// Makes or updates a member's Secret and Cluster object, as karmadactl would. The token is the impersonator's, and by
// default the administrator's.
void JoinMember(const Cluster& control_plane, const Cluster& member, const std::string& name,
                const std::string& token = "");
// Copies to the member what the ClusterPropagationPolicies select by name, as Karmada would. That is how an account of
// the control plane gets its rights there.
void PropagateRoles(const Cluster& control_plane, const Cluster& member);

}  // namespace fedquota::test
