#pragma once

#include <string>

#include "cli/query/snapshot.h"

namespace fedquota::cli {

// The kind that a user means by "deploy", "deployments", "Deployment" or "deployment.apps", among those that can have
// a charge: the ones with a rule or a script, bindings, claims, and whatever the snapshot's bindings name.
kube::Result<quota::Source> ResolveKind(Snapshot& snapshot, const std::string& text);

}  // namespace fedquota::cli
