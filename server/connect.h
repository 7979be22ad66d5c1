#pragma once

#include "controller/members.h"
#include "server/serve.h"

namespace fedquota::server {

// Connects to a cluster, and follows its kubeconfig as that changes. It fills in the namespace if that is empty.
Result<kube::Client> Connect(const std::string& kubeconfig, const std::string& context, std::string& default_namespace);
// The control plane and each --member.
Result<controller::Clients> WithMembers(const kube::Client& control_plane, ServeOptions& options);
// Unregisters from those, and from the discovered members if these options or the last leader's discover them.
Result<> UnregisterEverywhere(const kube::Client& control_plane, ServeOptions& options);

}  // namespace fedquota::server
