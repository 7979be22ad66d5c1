#pragma once

#include "server/serve.h"

namespace fedquota::server {

// The chart's hook on a host cluster. It is the only part of fedquota that holds Karmada's admin credential.
struct SetupOptions {
  // The kubeconfig in `clusters` is the host's. Its other options are for a removal, which unregisters first.
  ServeOptions clusters;
  std::vector<std::string> admin_secrets;  // NAMESPACE/NAME, on the host; the first that exists is used
  std::string server;                      // replaces the one in the admin's kubeconfig
  std::string manifests;  // a file with what is to be in Karmada's API server, a token's Secret included
  std::string secret;     // on the host, in the namespace of `clusters`: it gets the pods' kubeconfig
  bool remove = false;
};

// SetUp can be run again at any point.
Result<> SetUp(SetupOptions options);

}  // namespace fedquota::server
