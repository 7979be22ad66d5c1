#include "base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <utility>

namespace fedquota {
namespace {

bool IsAlphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool IsName(std::string_view text, size_t max_size) {
  return !text.empty() && text.size() <= max_size && IsAlphanumeric(text.front()) && IsAlphanumeric(text.back()) &&
         std::all_of(text.begin(), text.end(),
                     [](char c) { return IsAlphanumeric(c) || c == '-' || c == '_' || c == '.'; });
}

// The length of the printable UTF-8 character that `text` starts with, or 0.
size_t PrintableLength(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  // These break a line, or change the order in which the text around them is shown.
  const bool reorders = code == 0x61c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
                        (code >= 0x2066 && code <= 0x2069);
  return length < 0 || utf8proc_category(code) == UTF8PROC_CATEGORY_CC || reorders ? 0 : length;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    out += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kMaxBytes = 100;
  return fmt::format("\"{}{}\"", Printable(text.substr(0, kMaxBytes)), text.size() > kMaxBytes ? "..." : "");
}

std::string Lowercase(std::string_view text) { return absl::AsciiStrToLower({text.data(), text.size()}); }

std::string_view Trimmed(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {trimmed.data(), trimmed.size()};
}

int64_t IntegerIn(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::vector<std::string> Split(std::string_view text, char separator) {
  return absl::StrSplit(absl::string_view(text.data(), text.size()), separator);
}

std::string FormatNumber(double number, int decimals) {
  std::string text = fmt::format("{:.{}f}", number, decimals);
  if (decimals > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string Digest(std::string_view text) {
  uint64_t digest = 14695981039346656037ULL;  // FNV-1a
  for (const char c : text) digest = (digest ^ static_cast<unsigned char>(c)) * 1099511628211ULL;
  return std::to_string(digest);
}

bool IsSimpleName(std::string_view text) { return IsName(text, 63); }

bool IsQualifiedName(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return IsSimpleName(text);
  return IsName(text.substr(0, slash), 253) && IsSimpleName(text.substr(slash + 1));
}

std::optional<std::string> Nearest(std::string_view text, const std::vector<std::string>& candidates,
                                   size_t most_edits) {
  std::optional<std::string> nearest;
  size_t least = most_edits + 1;
  for (const std::string& candidate : candidates) {
    if (std::max(text.size(), candidate.size()) - std::min(text.size(), candidate.size()) >= least) continue;
    // The edits from what has been read of the text to each beginning of the candidate.
    std::vector<size_t> edits(candidate.size() + 1);
    std::iota(edits.begin(), edits.end(), 0);
    for (const char letter : text) {
      size_t diagonal = edits[0]++;
      for (size_t i = 1; i < edits.size(); ++i) {
        const size_t replaced = diagonal + (letter == candidate[i - 1] ? 0 : 1);
        diagonal = std::exchange(edits[i], std::min({replaced, edits[i] + 1, edits[i - 1] + 1}));
      }
    }
    if (edits.back() >= least) continue;
    least = edits.back();
    nearest = candidate;
  }
  return nearest;
}

}  // namespace fedquota
