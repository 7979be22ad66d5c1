#pragma once

#include <optional>
#include <string>

namespace fedquota::controller {

// Text as a value of a ConfigMap's binaryData. Nothing if that would be too large for one.
std::optional<std::string> Deflate(const std::string& text);
// Nothing if it is damaged.
std::optional<std::string> Inflate(const std::string& packed);

}  // namespace fedquota::controller
