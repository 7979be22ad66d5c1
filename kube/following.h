#pragma once

#include <functional>
#include <memory>

#include "kube/transport.h"

namespace fedquota::kube {

// A transport that asks `load` again when a request is made and `interval` has passed, from one thread at a time.
// Answers that have begun, such as watches, stay on the connections that they have.
Result<std::shared_ptr<Transport>> FollowConfig(std::function<Result<Config>()> load, Duration interval);

}  // namespace fedquota::kube
