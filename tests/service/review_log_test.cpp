// The soak's tracing must be able to fail.

#include "tests/support/review_log.h"

#include <gtest/gtest.h>

#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

TEST(ReviewLog, AFaultExplainsOnlyItsOwnKindOfAnswerAtItsReplicaAndInItsTime) {
  const Instant start = Instant() + 1h;
  ReviewLog log(15s);
  log.Begin({1, false, true, start, start + 2s});
  log.Begin({2, true, true, start + 60s, start + 62s});
  const auto traced = [&](int replica, Duration at, int code, const std::string& message) {
    return log.CauseOf({replica, start + at, start + at + 10ms, "/validate", "", "", "", code, message}).has_value();
  };
  EXPECT_TRUE(traced(1, 1s, 0, ""));
  EXPECT_FALSE(traced(3, 1s, 0, ""));
  EXPECT_FALSE(traced(3, 1s, 503, "fedquota has no leader at the moment")) << "a follower's fault is its own";
  EXPECT_TRUE(traced(3, 61s, 503, "fedquota has no leader at the moment"));
  EXPECT_FALSE(traced(3, 70s, 503, "fedquota has no leader at the moment"));
  EXPECT_FALSE(traced(3, 61s, 503, "fedquota cannot use its store"));
  EXPECT_FALSE(traced(3, 61s, 429, "too many reviews are waiting"));
  EXPECT_FALSE(log.CauseOfFailedCall("pod", start + 30s, start + 31s));

  const std::string adding = "fedquota is adding up the hours";
  EXPECT_FALSE(traced(3, 70s, 503, adding)) << "every member can be reached";
  log.Begin({0, false, false, start + 20s, start + 90s, "p2"});
  EXPECT_TRUE(traced(3, 70s, 503, adding));
  EXPECT_FALSE(traced(3, 70s, 503, "fedquota has no leader at the moment"));
  EXPECT_FALSE(traced(3, 30s, 503, adding)) << "the leader has not changed";
  EXPECT_FALSE(traced(3, 80s, 503, adding)) << "the new leader has to go on without that member";
}

TEST(ReviewLog, ADenialMustExceedTheTrueLimit) {
  const auto fault = [](const std::string& figures) {
    return FaultInDenial("exceeded quota: budget, " + figures, {{"cpu", 10}}).value_or("");
  };
  EXPECT_EQ(fault("requested: cpu=3, used: cpu=8, limited: cpu=10"), "");
  EXPECT_EQ(fault("requested: cpu=2, used: cpu=8, limited: cpu=10"), "its figures fit");
  EXPECT_EQ(fault("requested: cpu=2, used: cpu=8, limited: cpu=9"), "that is not the limit");
  EXPECT_EQ(fault("no"), "it has no figures");
}

}  // namespace
}  // namespace fedquota::test
