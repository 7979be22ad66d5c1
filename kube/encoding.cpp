#include "kube/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <optional>

namespace fedquota::kube {
namespace {

std::optional<std::string> Convert(std::string bytes, const char* from) {
  iconv_t converter = iconv_open("UTF-8", from);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string text(bytes.size() * 3, '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return in_left == 0 ? std::optional(std::move(text)) : std::nullopt;
}

std::optional<std::string> ToUtf8(std::string_view bytes) {
  // UTF-16 shows by its mark, or by the zero half of its first character.
  if (bytes.starts_with("\xff\xfe") || bytes.find('\0') == 1) return Convert(std::string(bytes), "UTF-16LE");
  if (bytes.starts_with("\xfe\xff") || bytes.find('\0') == 0) return Convert(std::string(bytes), "UTF-16BE");
  std::optional<std::string> text = Convert(std::string(bytes), "UTF-8");
  return text ? text : Convert(std::string(bytes), "WINDOWS-1252");
}

}  // namespace

Result<std::string> ToUtf8Lines(std::string_view bytes) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  const std::optional<std::string> text = ToUtf8(bytes);
  if (!text) return Failure("line 1: not text in UTF-8, UTF-16 or Windows-1252");
  std::string lines;
  lines.reserve(text->size());
  for (std::string_view rest = *text; !rest.empty(); rest.remove_prefix(1)) {
    // Files that were joined have a mark at the start of each.
    while ((lines.empty() || lines.back() == '\n') && rest.starts_with(kMark)) rest.remove_prefix(kMark.size());
    if (rest.empty() || rest == "\x1a") break;
    if (rest.starts_with("\r\n")) continue;
    if (static_cast<unsigned char>(rest[0]) < ' ' && rest[0] != '\r' && rest[0] != '\n' && rest[0] != '\t') {
      return Failure("line " + std::to_string(std::count(lines.begin(), lines.end(), '\n') + 1) +
                     ": a control character; this is not a text file");
    }
    lines += rest[0] == '\r' ? '\n' : rest[0];
  }
  return lines;
}

}  // namespace fedquota::kube
