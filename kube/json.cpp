#include "kube/json.h"

#include <openssl/evp.h>

#include <nlohmann/json.hpp>

namespace fedquota::kube {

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

Result<Json> ParseJson(std::string_view text) {
  Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded()) return Failure("the answer is not JSON");
  return Result<Json>(tl::in_place, std::move(json));
}

std::string ToBase64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

Result<std::string> FromBase64(std::string_view text) {
  std::string compact(text);
  std::erase_if(compact, [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; });
  std::string bytes(compact.size(), '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(compact.data()), static_cast<int>(compact.size()));
  const int padding = compact.ends_with("==") ? 2 : static_cast<int>(compact.ends_with('='));
  if (size < padding) return Failure("is not base64");
  bytes.resize(size - padding);
  return bytes;
}

}  // namespace fedquota::kube
