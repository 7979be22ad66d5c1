#pragma once

#include <string>
#include <string_view>

#include "kube/error.h"

namespace fedquota::kube {

// A text file as editors and shells save it, turned into UTF-8 with line feeds and no byte order mark.
Result<std::string> ToUtf8Lines(std::string_view bytes);

}  // namespace fedquota::kube
