#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "quota/result.h"

namespace fedquota::quota {

using Json = nlohmann::json;

inline constexpr int kMaxJsonDepth = 128;

enum class TooDeep {
  kRefuse,
  kPrune,  // for objects that are already stored: one of them must not stop a watch
};

// Parses one JSON value of bounded depth, reading broken Unicode as U+FFFD. It leaves out `metadata.managedFields`,
// which is half of a typical object and which nothing here reads. A Document is many times faster.
Result<Json> ParseJson(std::string_view text, TooDeep too_deep = TooDeep::kRefuse);

// Compact text. Invalid UTF-8 is replaced, never an error.
std::string DumpJson(const Json& value);
// The same for a string, without making a value of it.
void AppendJson(const std::string& text, std::string& out);

}  // namespace fedquota::quota
