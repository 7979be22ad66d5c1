#include <gmock/gmock.h>

#include "base/contained.h"
#include "controller/api.h"
#include "service/fair_pool.h"
#include "tests/support/waiting.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

TEST(Exceptions, AThreadCountsOneAndGoesOn) {
  const uint64_t before = ExceptionCount();
  std::atomic<int> steps = 0;
  const auto step = [&](const std::stop_token& /*stop*/) {
    if (++steps == 1) throw std::runtime_error("planted");
  };
  {
    service::FairPool pool(1);
    for (int i = 0; i < 2; ++i) pool.Submit("team", step);
    EXPECT_SOON_EQ(steps.load(), 2);
  }
  steps = 0;
  const std::jthread repeating = controller::Repeat(1ms, step);
  EXPECT_SOON_EQ(steps > 1, true);
  EXPECT_EQ(ExceptionCount(), before + 2);
}

TEST(Exceptions, HalfOfAChangeIsNotStoredAndTheLedgerIsReadAgain) {
  World world;
  world.Given({Quota({{"cpu", "10"}}), Binding("b", 4)});
  const auto rows = world.memory.rows;
  const quota::WatchEvent gone{world.replica().Read(world.Stored(Binding("b", 4))), true};
  const auto interrupted = [&](quota::SourceSync& sync) {
    sync.Amend({&gone, 1}, world.now());
    throw std::runtime_error("planted");
  };
  EXPECT_THROW(world.service().watches.With(gone.object.source, interrupted), std::runtime_error);
  EXPECT_EQ(world.memory.rows, rows);
  EXPECT_EQ(world.Admit(Binding("c", 10)).verdict.outcome, quota::Outcome::kUnavailable);
  world.service().upkeep.Recover(world.now());
  world.Sync();
  EXPECT_EQ(world.Used(), "4");
}

}  // namespace
}  // namespace fedquota::test
