#include "kube/yaml_scalars.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

namespace fedquota::kube {
namespace {

template <typename Number, typename... Form>
std::optional<Number> Whole(std::string_view text, Form... form) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, form...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// Without a sign.
std::optional<uint64_t> Integer(std::string_view digits) {
  if (digits.size() < 2 || digits.front() != '0') return Whole<uint64_t>(digits, 10);
  const size_t prefix = std::string_view("xXoObB").find(digits[1]);
  return prefix == std::string_view::npos ? Whole<uint64_t>(digits, 8)
                                          : Whole<uint64_t>(digits.substr(2), std::array{16, 8, 2}.at(prefix / 2));
}

}  // namespace

Json PlainScalar(const std::string& text) {
  static const std::set<std::string> kTrue = {"true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON"};
  static const std::set<std::string> kFalse = {"false", "False", "FALSE", "no",  "No", "NO",
                                               "n",     "N",     "off",   "Off", "OFF"};
  if (kTrue.contains(text)) return true;
  if (kFalse.contains(text)) return false;
  if (text.find_first_of("+-.0123456789") != 0) return text;

  std::string digits = text;
  std::erase(digits, '_');
  const bool negative = digits.front() == '-';
  if (negative || digits.front() == '+') digits.erase(0, 1);
  if (const std::optional<uint64_t> integer = Integer(digits); integer && (!negative || *integer <= INT64_MAX)) {
    return negative ? Json(-static_cast<int64_t>(*integer)) : Json(*integer);
  }
  const std::optional<double> size =
      digits.find_first_of(".0123456789") == 0 ? Whole<double>(digits, std::chars_format::general) : std::nullopt;
  if (!size) return text;
  const double number = negative ? -*size : *size;
  // A whole number reaches the server without its point, so `replicas: 1e1` is valid.
  return *size == std::floor(*size) && *size < 9e18 ? Json(static_cast<int64_t>(number)) : Json(number);
}

}  // namespace fedquota::kube
