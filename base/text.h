#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fedquota {

// Escapes control characters, bidirectional ones and invalid UTF-8, so that users' text cannot forge a log line or
// drive a terminal.
std::string Printable(std::string_view text);

// Printable, shortened and in double quotes, for a message.
std::string Quoted(std::string_view text);

std::string Lowercase(std::string_view text);
std::string_view Trimmed(std::string_view text);
// Some editors and spreadsheets begin a file with this mark.
inline std::string_view WithoutByteOrderMark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}
// The whole number that a text begins with, or else 0.
int64_t IntegerIn(std::string_view text);
std::vector<std::string> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);

// Without an exponent, and with no more than that many decimals.
std::string FormatNumber(double number, int decimals);

// A short name for a text. Unlike std::hash, it is the same in every build. It is not cryptographic.
std::string Digest(std::string_view text);

// The first of the candidates that takes the fewest edits to make from a text, if that is no more than `most_edits`.
std::optional<std::string> Nearest(std::string_view text, const std::vector<std::string>& candidates,
                                   size_t most_edits);

// The syntax of a label value, and of the part of a resource name after its slash.
bool IsSimpleName(std::string_view text);
// A simple name with an optional DNS prefix, such as "nvidia.com/gpu".
bool IsQualifiedName(std::string_view text);

}  // namespace fedquota
