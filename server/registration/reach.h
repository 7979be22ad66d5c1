#pragma once

#include "kube/client.h"

namespace fedquota::server {

// What a probe through an API server has shown.
struct Reach {
  std::optional<bool> reached;  // nothing if it showed neither
  std::string cause;            // unless it was reached
};

// Null if a configuration has no webhook of that name.
const Json* FindWebhook(const Json& configuration, const std::string& name);
// Null if a ValidatingWebhookConfiguration has no webhook for probes.
const Json* ProbeWebhookOf(const Json& configuration);
Reach Probe(const kube::Client& client, const Json& probe_webhook);
// The URL or Service of a webhook, without its key.
std::string AddressOf(const Json& webhook);
std::string KeyOf(const Json& webhook);

}  // namespace fedquota::server
