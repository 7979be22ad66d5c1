#pragma once

#include <chrono>

#include "kube/credentials.h"

namespace fedquota::kube {

// Runs the config's credential plugin and puts its token or certificate into `credential`. Returns how long that lasts.
Result<std::chrono::seconds> RunExecPlugin(const Config& config, Credential& credential, const std::stop_token& stop);

}  // namespace fedquota::kube
