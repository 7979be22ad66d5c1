#pragma once

#include <optional>
#include <string>

#include "controller/api.h"

namespace fedquota::controller {

inline kube::Resource ConfigMaps() { return {"", "v1", "configmaps"}; }

// Text as a value of a ConfigMap's binaryData. Nothing if that would be too large for one.
std::optional<std::string> Deflate(const std::string& text);
// Nothing if it is damaged.
std::optional<std::string> Inflate(const std::string& packed);

}  // namespace fedquota::controller
