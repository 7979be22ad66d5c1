#pragma once

#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "kube/error.h"

namespace fedquota::kube {

using Json = nlohmann::json;
using JsonPath = std::initializer_list<std::string_view>;

// The value at a path of member names, or null if anything on the way is missing or not an object.
const Json& At(const Json& root, JsonPath path);
// The same as text. A number or a boolean is its text, and anything else is empty.
std::string TextAt(const Json& root, JsonPath path);
// The same if it is an array, and else an empty one.
const Json& ItemsAt(const Json& root, JsonPath path);

Result<Json> ParseJson(std::string_view text);

std::string ToBase64(std::string_view bytes);
// White space is ignored.
Result<std::string> FromBase64(std::string_view text);

}  // namespace fedquota::kube
