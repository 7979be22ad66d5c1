#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/json.h"
#include "kube/config.h"
#include "kube/error.h"

namespace fedquota::kube {

// A Secret that says how to reach a cluster.
struct ClusterSecret {
  std::string cluster;    // its name, which is a simple name unless the Secret cannot be used
  Result<Config> config;  // or why it cannot be used
};

// Reads a kubeconfig as Cluster API and Flux keep it, or one of Argo CD's cluster Secrets. Any other Secret gives
// nothing, and so does Argo CD's entry for its own cluster.
//
// Whoever writes a Secret must not gain what this process has. So a Secret may name no file, and only the `commands`.
std::optional<ClusterSecret> ReadClusterSecret(const Json& secret, const std::set<std::string>& commands);

}  // namespace fedquota::kube
