#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "server/certificates/shared_secret.h"

namespace fedquota::server {

// Fills in or renews the Secret of a self-managed serving certificate: `tls.crt` and `tls.key` for `hosts`, and in
// `ca.crt` the authorities that callers should trust. It is renewed when a third of `lifetime` is left.
//
// Each renewal moves to a new authority, and `ca.crt` has the previous, the present and the next. So the new one has
// been trusted since the renewal before, the old one still is, and replicas and API servers can follow in any order.
kube::Result<> RenewServingSecret(SecretData& data, const std::vector<std::string>& hosts,
                                  std::chrono::seconds lifetime, std::chrono::system_clock::time_point now);

}  // namespace fedquota::server
