#include "cli/history/part_length.h"

#include <gtest/gtest.h>

#include <functional>

#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

struct Reading {
  int queries = 0;
  Duration paused{};
};

// `fails` gives the status of a query of that length, or 0.
Reading ReadDays(int days, const std::function<int(Duration length, int query)>& fails) {
  cli::PartLength parts;
  Reading reading;
  for (std::chrono::milliseconds left = days * 24h; left > 0ms;) {
    const std::chrono::milliseconds length = std::min<std::chrono::milliseconds>({parts.longest(), left, 24h});
    if (const int code = fails(length, reading.queries++); code != 0) {
      reading.paused += parts.Failed(length, {"", code}).value();
      continue;
    }
    parts.Succeeded(length);
    left -= length;
  }
  return reading;
}

TEST(PartLength, AfterAPassingOverloadItHasBackedOffAndItsPartsGrowAgain) {
  const Reading reading = ReadDays(1, [](Duration /*length*/, int query) { return query < 12 ? 503 : 0; });
  EXPECT_LE(reading.queries, 12 + 13);
  EXPECT_GT(reading.paused, 10s);
}

TEST(PartLength, ALimitThatStaysIsSeldomTriedAgain) {
  const Reading reading = ReadDays(30, [](Duration length, int /*query*/) { return length > 3h ? 422 : 0; });
  EXPECT_LE(reading.queries, 30 * 8 + 10);
  EXPECT_EQ(reading.paused, 0s);
}

TEST(PartLength, OtherErrorsAndTheShortestPartEndIt) {
  EXPECT_FALSE(cli::PartLength().Failed(1h, {"", 401}));
  EXPECT_FALSE(cli::PartLength().Failed(2s, {"", 503}));
}

}  // namespace
}  // namespace fedquota::test
