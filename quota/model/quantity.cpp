#include "quota/model/quantity.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "base/text.h"

namespace fedquota::quota {
namespace {

constexpr size_t kMaxTextBytes = 256;
constexpr std::array<std::string_view, 10> kDecimalSuffixes = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
constexpr std::array<std::string_view, 7> kBinarySuffixes = {"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};

struct Scale {
  int power_of_10 = 0;
  int power_of_1024 = 0;
};

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

bool TakeMinus(std::string_view& text) {
  const bool minus = text.starts_with('-');
  if (minus || text.starts_with('+')) text.remove_prefix(1);
  return minus;
}

std::optional<Scale> ParseSuffix(std::string_view suffix) {
  for (size_t i = 0; i < kDecimalSuffixes.size(); ++i) {
    if (suffix == kDecimalSuffixes[i]) return Scale{.power_of_10 = 3 * static_cast<int>(i) - 9};
  }
  for (size_t i = 1; i < kBinarySuffixes.size(); ++i) {
    if (suffix == kBinarySuffixes[i]) return Scale{.power_of_1024 = static_cast<int>(i)};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  suffix.remove_prefix(1);
  const bool minus = TakeMinus(suffix);
  const std::string_view digits = TakeDigits(suffix);
  if (digits.empty() || !suffix.empty()) return std::nullopt;
  int exponent = 0;
  // Past this, any mantissa that fits in kMaxTextBytes is out of range either way.
  for (const char digit : digits) exponent = std::min(exponent * 10 + (digit - '0'), 1000);
  return Scale{.power_of_10 = minus ? -exponent : exponent};
}

void MultiplyBy1024(std::string& digits) {
  int carry = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    carry += (*digit - '0') * 1024;
    *digit = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  digits.insert(0, std::to_string(carry));
}

}  // namespace

Result<Quantity> Quantity::Parse(std::string_view text) {
  std::string_view rest = Trimmed(text);
  const bool minus = TakeMinus(rest);
  std::string digits(TakeDigits(rest));
  std::string_view fraction;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    fraction = TakeDigits(rest);
  }
  digits += fraction;
  const std::optional<Scale> scale = ParseSuffix(rest);
  if (digits.empty() || !scale || text.size() > kMaxTextBytes) {
    return Failure(Quoted(text) + " is not a quantity such as 500m, 2 or 4Gi");
  }
  for (int i = 0; i < scale->power_of_1024; ++i) MultiplyBy1024(digits);

  // The first `whole` digits, padded with zeros, are the value in nanos; the others only round it up.
  const int size = static_cast<int>(digits.size());
  const int whole = size + scale->power_of_10 + 9 - static_cast<int>(fraction.size());
  Nanos nanos = 0;
  for (int i = 0; i < whole && nanos < kMax; ++i) nanos = nanos * 10 + (i < size ? digits[i] - '0' : 0);
  if (digits.find_first_not_of('0', std::max(whole, 0)) != std::string::npos) ++nanos;
  nanos = std::min(nanos, kMax);
  return Quantity(minus ? -nanos : nanos);
}

Quantity Quantity::operator+(Quantity other) const { return Quantity(std::min(nanos_ + other.nanos_, kMaxSum)); }

Quantity Quantity::Beyond(Quantity other) const { return Quantity(std::max<Nanos>(nanos_ - other.nanos_, 0)); }

Quantity Quantity::Times(int64_t count) const {
  if (count <= 0) return {};
  Nanos product = 0;
  return __builtin_mul_overflow(nanos_, count, &product) || product > kMax ? Max() : Quantity(product);
}

Quantity Quantity::Times(Quantity factor) const {
  const Nanos whole = factor.nanos_ / kUnit;
  const Nanos fraction = factor.nanos_ % kUnit;
  if (whole > 0 && nanos_ > kMax / whole) return Max();
  const Nanos part = nanos_ / kUnit * fraction + (nanos_ % kUnit * fraction + kUnit - 1) / kUnit;
  return Quantity(std::min(nanos_ * whole + part, kMax));
}

Quantity Quantity::RoundedUpTo(Quantity step) const {
  if (step.nanos_ <= 0) return *this;
  return Quantity(std::min((nanos_ + step.nanos_ - 1) / step.nanos_ * step.nanos_, kMax));
}

int64_t Quantity::CeilDivide(Quantity step) const { return Quantity(nanos_ + step.nanos_ - 1).FloorDivide(step); }

int64_t Quantity::FloorDivide(Quantity step) const {
  return static_cast<int64_t>(std::min<Nanos>(nanos_ / step.nanos_, std::numeric_limits<int64_t>::max()));
}

std::string Quantity::Digits(Nanos value) {
  if (value == static_cast<int64_t>(value)) return std::to_string(static_cast<int64_t>(value));
  std::string out;
  for (Nanos rest = value < 0 ? -value : value; rest != 0 || out.empty(); rest /= 10) {
    out += static_cast<char>('0' + static_cast<int>(rest % 10));
  }
  if (value < 0) out += '-';
  std::reverse(out.begin(), out.end());
  return out;
}

std::string Quantity::ToDecimal() const {
  if (nanos_ == 0) return "0";
  Nanos mantissa = nanos_;
  size_t suffix = 0;
  for (; mantissa % 1000 == 0 && suffix + 1 < kDecimalSuffixes.size(); ++suffix) mantissa /= 1000;
  return Digits(mantissa).append(kDecimalSuffixes[suffix]);
}

std::string Quantity::ToString(bool bytes) const {
  std::string decimal = ToDecimal();
  if (nanos_ == 0 || !IsWhole()) return decimal;
  Nanos mantissa = nanos_ / kUnit;
  size_t suffix = 0;
  for (; mantissa % 1024 == 0 && suffix + 1 < kBinarySuffixes.size(); ++suffix) mantissa /= 1024;
  if (suffix < (bytes ? 1U : 2U)) return decimal;
  std::string binary = Digits(mantissa).append(kBinarySuffixes[suffix]);
  return binary.size() <= decimal.size() + 1 ? binary : decimal;
}

double Quantity::ToDouble() const {
  const Nanos whole = nanos_ / kUnit;
  return static_cast<double>(whole) + static_cast<double>(nanos_ % kUnit) / 1e9;
}

std::string Quantity::ToNanos() const { return Digits(nanos_); }

Result<Quantity> Quantity::FromNanos(std::string_view digits) {
  const bool minus = TakeMinus(digits);
  if (digits.empty()) return Failure("an amount is empty");
  Nanos nanos = 0;
  for (const char digit : digits) {
    if (digit < '0' || digit > '9' || nanos > kMaxSum / 10) return Failure(Quoted(digits) + " is not an amount");
    nanos = nanos * 10 + (digit - '0');
  }
  return Quantity(minus ? -nanos : nanos);
}

}  // namespace fedquota::quota
