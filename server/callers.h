#pragma once

#include <thread>

#include "base/result.h"
#include "server/serve.h"
#include "webhook/keys.h"

namespace fedquota::server {

// Whether the replicas keep the registrations themselves.
inline bool Registers(const ServeOptions& options) {
  return !options.registration.url.empty() || !options.registration.service.empty();
}

// Whether the webhook's callers need a key. It is an error if nothing would tell an API server from anyone else on the
// network.
Result<bool> NeedsKeys(const ServeOptions& options);

bool NeedsMetricsToken(const ServeOptions& options);

Result<std::vector<std::string>> ReadSecretFile(const std::string& path);

// Gives `keys` the secrets of a file, now and whenever it changes. With no path there is no thread.
Result<std::jthread> FollowSecretFile(const std::string& path, webhook::Keys& keys);

}  // namespace fedquota::server
