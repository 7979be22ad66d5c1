#pragma once

#include <functional>
#include <map>
#include <string>

#include "kube/client.h"
#include "server/certificates/pki.h"

namespace fedquota::server {

using SecretData = std::map<std::string, std::string>;

// Reads a Secret that replicas share, lets `amend` fill in or renew what it should, and stores any change by
// compare-and-swap. If another replica was faster, its version is the one returned.
kube::Result<SecretData> EnsureSecret(const kube::Client& client, const std::string& ns, const std::string& name,
                                      const std::function<kube::Result<>(SecretData&)>& amend);

// The key pair by which replicas know each other. It is pinned, so it never expires, and it is apart from the serving
// certificate, so that replicas still trust each other while that is rotated. Delete the Secret to replace it.
kube::Result<KeyPair> EnsurePeerKey(const kube::Client& client, const std::string& ns, const std::string& name);

}  // namespace fedquota::server
