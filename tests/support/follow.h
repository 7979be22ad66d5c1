#pragma once

#include <functional>
#include <thread>

#include "kube/client.h"

namespace fedquota::test {

// Passes each event of a collection after `version` to `receive`, until the thread is destroyed or an ERROR event has
// come. It shares no code with the reflector.
std::jthread Follow(const kube::Client& client, const std::string& path, std::string version,
                    std::function<void(const Json& event)> receive);

}  // namespace fedquota::test
