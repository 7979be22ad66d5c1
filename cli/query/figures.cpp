#include "cli/query/figures.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/json.h"

namespace fedquota::cli {

std::string Pairs(const Json& amounts) {
  std::string text;
  for (const auto& item : amounts.items()) {
    text += (text.empty() ? "" : ", ") + item.key() + '=' + TextAt(item.value(), {});
  }
  return text.empty() ? "-" : text;
}

std::string Cell(const Json& object, const char* member, const char* absent) {
  const std::string text = TextAt(object, {member});
  return text.empty() ? absent : text;
}

double Fraction(quota::Quantity used, quota::Quantity limit) {
  if (used.IsZero()) return 0;
  return limit.IsZero() ? std::numeric_limits<double>::infinity() : used.ToDouble() / limit.ToDouble();
}

std::string Bar(double fraction) {
  constexpr size_t kWidth = 20;
  size_t filled = fraction >= 1 ? kWidth : static_cast<size_t>(fraction * kWidth);
  if (fraction > 0 && filled == 0) filled = 1;
  return '[' + std::string(filled, '#') + std::string(kWidth - filled, '.') + ']';
}

Json Percent(quota::Quantity used, quota::Quantity limit) {
  const double fraction = Fraction(used, limit);
  return std::isinf(fraction) ? Json() : Json(std::round(fraction * 1e6) / 1e4);
}

std::pair<std::string, Color> Fullness(const Json& percent, bool with_bar) {
  const double full = percent.is_number() ? percent.get<double>() : 101;
  const std::string number =
      percent.is_number() ? std::to_string(static_cast<int64_t>(std::min(full, 1e15))) + "%" : "";
  return {(with_bar ? Bar(full / 100) + ' ' : "") + number + (full > 100 ? " over" : ""), full >= 100  ? Color::kRed
                                                                                          : full >= 80 ? Color::kYellow
                                                                                                       : Color::kGreen};
}

}  // namespace fedquota::cli
