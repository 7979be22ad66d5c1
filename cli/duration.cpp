#include "cli/duration.h"

#include <map>

#include "base/text.h"
#include "quota/model/quantity.h"

namespace fedquota::cli {

Result<Duration> ParseDuration(std::string_view text) {
  using quota::Quantity;
  static const std::map<std::string_view, int64_t> kMilliseconds = {
      {"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}};
  constexpr std::string_view kNumeric = "0123456789.";
  constexpr Quantity kYear = Quantity::Of(int64_t{366} * 24 * 3'600'000);
  Quantity total;
  std::string_view rest = text == "0" ? "0s" : text;
  do {
    const size_t unit_at = std::min(rest.find_first_not_of(kNumeric), rest.size());
    const size_t end = std::min(rest.find_first_of(kNumeric, unit_at), rest.size());
    const Result<Quantity> number = Quantity::Parse(rest.substr(0, unit_at));
    const auto unit = kMilliseconds.find(rest.substr(unit_at, end - unit_at));
    if (!number || unit == kMilliseconds.end()) return Failure(Quoted(text) + " is not a duration such as 90s or 5m");
    total += number->Times(unit->second);
    rest.remove_prefix(end);
  } while (!rest.empty());
  if (total > kYear) return Failure(Quoted(text) + " is longer than a year");
  return std::chrono::milliseconds(total.CeilDivide(Quantity::Of(1)));
}

}  // namespace fedquota::cli
