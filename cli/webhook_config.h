#pragma once

#include <string>

#include "server/registration/registration.h"

namespace fedquota::cli {

struct WebhookConfigOptions {
  server::Registration registration;
  std::string ca_file;
  std::string secret_file;
  bool mutating = false;
  std::string output = "yaml";
};

// `fedquota webhook-config`. Returns the exit code.
int RunWebhookConfig(WebhookConfigOptions options);

}  // namespace fedquota::cli
