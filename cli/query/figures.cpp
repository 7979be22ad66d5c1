#include "cli/query/figures.h"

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

}  // namespace fedquota::cli
