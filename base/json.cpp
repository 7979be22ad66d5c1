#include "base/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace fedquota {

const Json& At(const Json& root, JsonPath path) {
  static const Json kNull;
  const Json* node = &root;
  for (const std::string_view name : path) {
    const auto member = node->find(name);
    if (member == node->end()) return kNull;
    node = &*member;
  }
  return *node;
}

std::string TextAt(const Json& root, JsonPath path) {
  const Json& node = At(root, path);
  if (node.is_string()) return node.get<std::string>();
  return node.is_number() || node.is_boolean() ? node.dump() : "";
}

const Json& ItemsAt(const Json& root, JsonPath path) {
  static const Json kEmpty = Json::array();
  const Json& node = At(root, path);
  return node.is_array() ? node : kEmpty;
}

std::string DumpJson(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

void AppendJson(const std::string& text, std::string& out) {
  const auto plain = [](unsigned char byte) { return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\'; };
  if (std::all_of(text.begin(), text.end(), plain)) {
    (out += '"').append(text) += '"';
  } else {
    out += DumpJson(text);
  }
}

void DropMembers(std::initializer_list<const char*> names, Json& value) {
  if (!value.is_structured()) return;
  if (value.is_object()) {
    for (const char* name : names) value.erase(name);
  }
  for (Json& item : value) DropMembers(names, item);
}

}  // namespace fedquota
