#include "base/base64.h"

#include <absl/strings/escaping.h>

namespace fedquota {

std::string ToBase64(std::string_view bytes) { return absl::Base64Escape({bytes.data(), bytes.size()}); }

Result<std::string> FromBase64(std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes)) return Failure("is not base64");
  return bytes;
}

}  // namespace fedquota
