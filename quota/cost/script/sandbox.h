#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/time.h"

namespace fedquota::quota {

inline constexpr size_t kMaxScriptBytes = size_t{32} << 20U;
inline constexpr std::chrono::milliseconds kMaxScriptTime{250};

// Runs `source` in a fresh Lua 5.1 state that can reach nothing outside itself, then calls `function(argument)`.
// Returns an object that has the function's results under the names in `results`.
Result<Json> CallLua(const std::string& source, const std::string& function, const Json& argument,
                     const std::vector<std::string>& results, const Clock& clock);

}  // namespace fedquota::quota
