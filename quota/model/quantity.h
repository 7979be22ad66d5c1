#pragma once

#include <algorithm>
#include <cmath>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace fedquota::quota {

// A Kubernetes quantity, exact to 10^-9 like the API server's. Nothing wraps: parsing and multiplying stop at Max(),
// which is above every limit, while sums stay exact far beyond it, so a running total can always be taken apart again.
class Quantity {
 public:
  constexpr Quantity() = default;

  // Takes every suffix and exponent form. Finer fractions round away from zero.
  static Result<Quantity> Parse(std::string_view text);
  static constexpr Quantity Of(int64_t units) { return Quantity(Nanos{units} * kUnit); }
  static constexpr Quantity Milli(int64_t thousandths) { return Quantity(Nanos{thousandths} * (kUnit / 1000)); }
  // To the nearest millionth. The number must not be negative.
  static Quantity Near(double number) {
    return Quantity(static_cast<Nanos>(std::round(std::min(number, 1e21) * 1e6)) * 1000);
  }
  // 10^21, about 867 Ei. It stands for "this much or more".
  static constexpr Quantity Max() { return Quantity(kMax); }
  // The greatest limit. Max() exceeds it, so an overflowed charge never fits.
  static constexpr Quantity MaxLimit() { return Quantity(kMax - kUnit); }

  bool IsZero() const { return nanos_ == 0; }
  bool IsNegative() const { return nanos_ < 0; }
  bool IsWhole() const { return nanos_ % kUnit == 0; }

  // The arithmetic is for amounts, which are never negative.
  Quantity operator+(Quantity other) const;
  // By how much this exceeds `other`, or zero.
  Quantity Beyond(Quantity other) const;
  Quantity& operator+=(Quantity other) { return *this = *this + other; }
  Quantity Times(int64_t count) const;
  Quantity Times(Quantity factor) const;
  Quantity RoundedUpTo(Quantity step) const;
  // How many of `step` it takes to cover this, at most INT64_MAX. `step` must be positive.
  int64_t CeilDivide(Quantity step) const;
  int64_t FloorDivide(Quantity step) const;

  // Canonical form with a decimal suffix: "1500m", "2k".
  std::string ToDecimal() const;
  // Canonical form with whichever suffix reads best: "2Gi", but "2G". Ki is used only when `bytes` is set.
  std::string ToString(bool bytes = false) const;
  double ToDouble() const;

  bool operator==(const Quantity&) const = default;
  std::strong_ordering operator<=>(const Quantity&) const = default;

  // The exact value in units of 10^-9, for storage. Unlike Parse, this round-trips totals above Max().
  std::string ToNanos() const;
  static Result<Quantity> FromNanos(std::string_view digits);

 private:
  __extension__ using Nanos = __int128;
  static constexpr Nanos kUnit = 1'000'000'000;
  static constexpr Nanos kMax = kUnit * kUnit * kUnit * 1000;
  static constexpr Nanos kMaxSum = kMax * 50'000'000;

  explicit constexpr Quantity(Nanos nanos) : nanos_(nanos) {}
  static std::string Digits(Nanos value);

  Nanos nanos_ = 0;
};

// Of two counts. It stops at the greatest count.
inline int64_t Product(int64_t a, int64_t b) { return Quantity::Of(a).Times(b).FloorDivide(Quantity::Of(1)); }

}  // namespace fedquota::quota
