#pragma once

#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "base/result.h"

namespace fedquota {

using Json = nlohmann::json;
using JsonPath = std::initializer_list<std::string_view>;

// The value at a path of member names, or null if anything on the way is missing or not an object.
const Json& At(const Json& root, JsonPath path);
// The same as text. A number or a boolean is its text, and anything else is empty.
std::string TextAt(const Json& root, JsonPath path);
// The same if it is an array, and else an empty one.
const Json& ItemsAt(const Json& root, JsonPath path);

// Removes the members of these names at every depth.
void DropMembers(std::initializer_list<const char*> names, Json& value);

inline constexpr int kMaxJsonDepth = 128;

enum class TooDeep {
  kRefuse,
  kPrune,  // for objects that are already stored: one of them must not stop a watch
};

// Compact text. Invalid UTF-8 is replaced, never an error.
std::string DumpJson(const Json& value);
// The same for a string, without making a value of it.
void AppendJson(const std::string& text, std::string& out);

}  // namespace fedquota
