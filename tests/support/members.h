#pragma once

#include "tests/support/cluster.h"

namespace fedquota::test {

Json ClusterObject(const std::string& name);
// Makes or updates a member's Secret and Cluster object, as karmadactl would. The default token is the administrator's.
void JoinMember(const Cluster& control_plane, const Cluster& member, const std::string& name,
                const std::string& token = "");

}  // namespace fedquota::test
