#include "base/base64.h"

#include <openssl/evp.h>

namespace fedquota {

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

}  // namespace fedquota
