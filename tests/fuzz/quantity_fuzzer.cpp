#include "quota/model/quantity.h"
#include "tests/fuzz/fuzz.h"

void fedquota::test::Fuzz(std::string_view input) {
  using quota::Quantity;
  const Result<Quantity> value = Quantity::Parse(input);
  if (!value) return;
  Check(Quantity::Parse(value->ToString(true)) == *value && Quantity::FromNanos(value->ToNanos()) == *value);
  if (value->IsNegative()) return;
  Check(value->Times(INT64_MAX) >= *value && value->Times(*value) <= Quantity::Max());
  Check(value->RoundedUpTo(Quantity::Milli(1)) >= *value &&
        (*value + Quantity::Max()).Beyond(Quantity::Max()) == *value);
}
