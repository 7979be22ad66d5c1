#include "base/json_repair.h"

#include <fmt/core.h>

#include <charconv>
#include <nlohmann/json.hpp>

namespace fedquota {
namespace {

constexpr size_t kEscapeBytes = 6;

enum class Half { kNone, kFirst, kSecond };

Half SurrogateAt(std::string_view text) {
  unsigned unit = 0;
  if (text.size() < kEscapeBytes || !text.starts_with("\\u")) return Half::kNone;
  std::from_chars(text.data() + 2, text.data() + kEscapeBytes, unit, 16);
  if (unit < 0xd800 || unit > 0xdfff) return Half::kNone;
  return unit < 0xdc00 ? Half::kFirst : Half::kSecond;
}

// These append the token that `text` starts with, and return its length there.

size_t AppendEscape(std::string_view text, std::string& out) {
  const Half half = SurrogateAt(text);
  const bool pair = half == Half::kFirst && SurrogateAt(text.substr(kEscapeBytes)) == Half::kSecond;
  if (half != Half::kNone && !pair) {
    out += "\\ufffd";
    return kEscapeBytes;
  }
  const std::string_view escape = text.substr(0, pair ? 2 * kEscapeBytes : 2);
  out += escape;
  return escape.size();
}

size_t AppendString(std::string_view text, std::string& out) {
  out += '"';
  for (size_t at = 1; at < text.size();) {
    if (text[at] == '\\') {
      at += AppendEscape(text.substr(at), out);
      continue;
    }
    out += text[at];
    if (text[at++] == '"') return at;
  }
  return text.size();
}

template <typename Number>
bool Overflows(std::string_view number) {
  Number value{};
  const auto [end, error] = std::from_chars(number.begin(), number.end(), value);
  return end == number.end() && error == std::errc::result_out_of_range;
}

size_t AppendNumber(std::string_view text, std::string& out) {
  const std::string_view number = text.substr(0, text.find_first_not_of("+-.0123456789Ee"));
  if (Overflows<double>(number)) {
    (out += '"').append(number) += '"';
  } else {
    out += number;
    if (number[0] == '-' ? Overflows<int64_t>(number) : Overflows<uint64_t>(number)) out += ".0";
  }
  return number.size();
}

size_t AppendToken(std::string_view text, std::string& out) {
  if (text[0] == '"') return AppendString(text, out);
  if (text[0] == '-' || (text[0] >= '0' && text[0] <= '9')) return AppendNumber(text, out);
  out += text[0];
  return 1;
}

}  // namespace

Result<std::string> RepairJson(std::string_view text, TooDeep too_deep) {
  if (text.starts_with("\ufeff")) text.remove_prefix(3);
  std::string out;
  int64_t depth = 0;
  size_t pruned_from = 0;
  while (!text.empty()) {
    const char first = text[0];
    if ((first == '[' || first == '{') && depth++ == kMaxJsonDepth) {
      if (too_deep == TooDeep::kRefuse) return Failure(fmt::format("JSON is nested more than {} deep", kMaxJsonDepth));
      pruned_from = out.size();
    }
    text.remove_prefix(AppendToken(text, out));
    if ((first == ']' || first == '}') && --depth == kMaxJsonDepth) out.replace(pruned_from, out.npos, "null");
  }
  // Writing the text as a JSON string replaces its invalid UTF-8.
  return Json::parse(DumpJson(out)).get<std::string>();
}

}  // namespace fedquota
