#include <gtest/gtest.h>

#include "base/time.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

TEST(Duration, ReadsWhatGoWrites) {
  EXPECT_EQ(ParseDuration("90s"), 90s);
  EXPECT_EQ(ParseDuration("1h30m"), 90min);
  EXPECT_EQ(ParseDuration("1.5s250ms"), 1750ms);
  EXPECT_EQ(ParseDuration("0"), 0s);
}

TEST(Duration, RefusesTheRest) {
  for (const char* text : {"", "5", "s", "-1s", "1d", "1 s", "1..5s", "inf", "8785h", "99999999999999999999999h"}) {
    EXPECT_FALSE(ParseDuration(text)) << text;
  }
}

}  // namespace
}  // namespace fedquota::test
