#pragma once

#include "base/json.h"

namespace fedquota::kube {

// The value of an unquoted scalar as kubectl reads it, which is by YAML 1.1: `010` is 8, `1_0` is 10 and `y` is true.
Json PlainScalar(const std::string& text);

}  // namespace fedquota::kube
