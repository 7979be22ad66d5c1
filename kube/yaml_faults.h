#pragma once

#include <string>
#include <string_view>

#include "kube/error.h"

// Names what is wrong with a file where yaml-cpp would misread it, or would not say why it stopped.

namespace fedquota::kube {

// Refuses bytes that yaml-cpp would pass into values or comments without a word. An error begins with "line N".
Result<> CheckText(std::string_view bytes);

// The same for a value without quotes or escapes. This is the only check of a file in UTF-16. Null if it is sound.
const char* FaultInPlainValue(std::string_view text);

// " (line N is ...)" if the text at or just before `line` shows a usual slip, and else nothing.
std::string LikelyCause(std::string_view bytes, int line, bool json);

}  // namespace fedquota::kube
