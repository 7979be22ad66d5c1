#include "quota/cost/kinds/jvm_size.h"

#include <array>

#include "base/text.h"

namespace fedquota::quota {
namespace {

std::optional<Quantity> SizeOfUnit(const std::string& unit) {
  if (unit == "b" || unit == "bytes") return Quantity::Of(1);
  Quantity size = Quantity::Of(1);
  for (const std::string word : {"kibibytes", "mebibytes", "gibibytes", "tebibytes", "pebibytes"}) {
    size = size.Times(1024);
    const std::string letter = word.substr(0, 1);
    if (unit == word || unit == letter || unit == letter + "b" || unit == letter + "i" || unit == letter + "ib") {
      return size;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Quantity> ReadJvmSize(const Field& field, Quantity bare_unit) {
  if (!field) return std::nullopt;
  const std::string text = Lowercase(Trimmed(field.Text()));
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string suffix(Trimmed(text.substr(digits)));
  const Result<Quantity> number = Quantity::Parse(text.substr(0, digits));
  const std::optional<Quantity> unit = suffix.empty() ? bare_unit : SizeOfUnit(suffix);
  if (number && unit) return number->Times(*unit).RoundedUpTo(Quantity::Of(1));
  field.Reject(Quoted(field.Text()) + " is not a memory size such as 512m or 2g");
  return std::nullopt;
}

}  // namespace fedquota::quota
