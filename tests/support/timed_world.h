#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <set>
#include <string>

#include "base/time.h"
#include "tests/support/budgets.h"
#include "tests/support/queue_world.h"
#include "tests/support/waiting.h"

namespace fedquota::test {

inline int64_t SecondsOf(const std::string& time) { return ParseTimestamp(time).value().time_since_epoch() / 1s; }

// A QueueWorld that adds up hours. It begins on 2027-03-01, and the namespaces team and other have their names as the
// label `team`.
class TimedWorld : public testing::Test, public QueueWorld {
 protected:
  TimedWorld() {
    api().now = Instant(std::chrono::seconds(SecondsOf("2027-03-01T00:00:00Z")));
    Given({TeamNamespace("team", "team"), TeamNamespace("other", "other")});
    Pass({});
  }

  // A time of over 5 s is a gap in the notes, which is booked from the objects.
  void Pass(Duration time) {
    replica().KeepTime(followed, clock_error);
    Advance(time);
    replica().KeepTime(followed, clock_error);
    Settle();
  }
  void PassTo(const std::string& time) { Pass(Instant(std::chrono::seconds(SecondsOf(time))) - now()); }

  quota::PastUse PastOf(const std::string& budget) { return service().reports.Budget(budget).value().status.past; }
  double Spent(const std::string& budget = "team", const std::string& key = "nvidia.com/gpu") {
    return PastOf(budget).hours.value().spent.at(key).ToDouble();
  }

  std::set<std::string> followed;
  Duration clock_error{};
};

}  // namespace fedquota::test
