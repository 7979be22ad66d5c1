#pragma once

#include <istream>
#include <string>

#include "kube/error.h"

namespace fedquota::kube {

inline constexpr size_t kMaxFileBytes = size_t{64} << 20U;

Result<std::string> ReadFile(const std::string& path);
Result<std::string> ReadAll(std::istream& stream, const std::string& name);

}  // namespace fedquota::kube
