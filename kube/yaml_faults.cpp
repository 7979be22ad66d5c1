#include "kube/yaml_faults.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

#include "base/text.h"

namespace fedquota::kube {
namespace {

constexpr const char* kLoneReturn = "a line ends in a carriage return alone; save the file with LF or CRLF";

std::string_view TakeLine(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

const char* FaultIn(std::string_view line) {
  const auto control = [](unsigned char byte) { return byte < ' ' && byte != '\t'; };
  if (line.find('\r') != line.npos) return kLoneReturn;
  if (line.ends_with('\x1a')) return "a DOS end-of-file mark (Ctrl-Z); remove it";
  if (std::any_of(line.begin(), line.end(), control)) return "a control character; this is not a text file";
  if (!simdjson::validate_utf8(line)) return "not UTF-8; save the file as UTF-8";
  if (line.starts_with("\ufeff")) return "a byte order mark, as where files were joined; remove it";
  return nullptr;
}

}  // namespace

Result<> CheckText(std::string_view bytes) {
  // The bytes of UTF-16 and UTF-32 are not lines. In those, ASCII has a zero beside it.
  if (bytes.substr(0, 4).find('\0') != bytes.npos || bytes == "\xff\xfe" || bytes == "\xfe\xff") {
    const bool returns_only = bytes.find('\r') != bytes.npos && bytes.find('\n') == bytes.npos;
    return returns_only ? Failure(fmt::format("line 1: {}", kLoneReturn)) : Result<>();
  }
  if (bytes.starts_with("\ufeff")) bytes.remove_prefix(3);
  for (int number = 1; !bytes.empty(); ++number) {
    const char* fault = FaultIn(TakeLine(bytes));
    if (fault != nullptr) return Failure(fmt::format("line {}: {}", number, fault));
  }
  return {};
}

const char* FaultInPlainValue(std::string_view text) { return FaultIn(TakeLine(text)); }

std::string LikelyCause(std::string_view bytes, int line, bool json) {
  for (int number = 1; number <= line && !bytes.empty(); ++number) {
    const std::string_view content = TakeLine(bytes);
    const auto cause = [&](std::string_view what) { return fmt::format(" (line {} {})", number, what); };
    const size_t first = content.find_first_not_of(' ');
    const bool near = number >= line - 1;
    if (Trimmed(content).starts_with("//") && (number == 1 || (json && near))) {
      return cause("is a comment, which JSON cannot have");
    }
    if (!near) continue;
    if (content.starts_with("```")) return cause("is a Markdown fence; remove it");
    if (!json && first != content.npos && content[first] == '\t') return cause("is indented with a tab; use spaces");
    if (content.find("\u00a0") != content.npos) return cause("has a no-break space; use a plain one");
  }
  return "";
}

}  // namespace fedquota::kube
