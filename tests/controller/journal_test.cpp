// What one leader leaves to the next.

#include "controller/journal.h"

#include <gmock/gmock.h>

#include <fstream>

#include "tests/support/paths.h"
#include "tests/support/waiting.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using quota::Outcome;
using testing::HasSubstr;

class Succession : public testing::Test {
 protected:
  Succession() {
    for (World* world : {&leader_, &successor_}) world->Force(Quota({{"cpu", "106"}}));
    leader_.ledger().Lead();
  }

  std::string Publish() {
    std::string packed = controller::PackHandover(leader_.ledger().PrepareHandover(leader_.now()).first).value();
    leader_.ledger().Published();
    return packed;
  }

  void TakeOver(const std::string& packed) {
    successor_.ledger().Inherit(controller::UnpackHandover(packed).value(), successor_.now());
    successor_.ledger().Lead();
  }

  uint64_t Ticket(const Json& object) { return leader_.Admit(object).verdict.ticket; }
  void KeepBusy() {
    for (int i = 0; i < 6; ++i) EXPECT_NE(Ticket(Binding("busy-" + std::to_string(i), 1)), 0);
  }

  World leader_{{.replicated = true}};
  World successor_{{.replicated = true}};
};

TEST_F(Succession, AFollowerDecidesOnlyWhatDoesNotGrow) {
  successor_.Force(Binding("b", 2));
  EXPECT_EQ(successor_.Admit(Binding("b", 3)).verdict.outcome, Outcome::kUnavailable);
  EXPECT_TRUE(successor_.Admit(Binding("b", 1)).verdict.admitted());
  EXPECT_EQ(successor_.ledger().HoldCount(), 0);
}

TEST_F(Succession, AnAllowanceIsDrawnOnUpToAQuarterOfTheFreeRoomAndRefillsAsWritesLand) {
  KeepBusy();
  Publish();
  const World::Flight first = leader_.Admit(Binding("first", 1));
  EXPECT_EQ(first.verdict.ticket, 0);
  for (int i = 1; i < 25; ++i) EXPECT_EQ(Ticket(Binding("fast-" + std::to_string(i), 1)), 0);
  EXPECT_NE(Ticket(Binding("slow", 1)), 0);
  leader_.Commit(first);
  leader_.Deliver();
  EXPECT_EQ(Ticket(Binding("again", 1)), 0);
  EXPECT_NE(Ticket(Deployment("another-source", 1)), 0);
  EXPECT_EQ(Ticket(With(Binding("b", 1), "metadata: {namespace: no-quota}")), 0);
}

TEST_F(Succession, AnIdleAllowanceIsWithdrawn) {
  KeepBusy();
  Publish();
  leader_.Advance(4s);
  TakeOver(Publish());
  EXPECT_EQ(successor_.Held(), "6");
  EXPECT_NE(Ticket(Binding("b", 1)), 0);
}

TEST_F(Succession, GrowthWaitsUntilTheWatchesHaveSeenWhatThePredecessorHad) {
  for (World* world : {&leader_, &successor_}) world->Force(Binding("a", 1));
  leader_.Force(Binding("b", 100));
  TakeOver(Publish());
  EXPECT_THAT(successor_.Admit(Binding("c", 100)).verdict.message, HasSubstr("catching up on resourcebindings"));
  successor_.Force(Binding("b", 100));
  EXPECT_EQ(successor_.Admit(Binding("c", 100)).verdict.outcome, Outcome::kDenied);
}

TEST_F(Succession, AListThatIsUnderWayHasNotCaughtUpWhateverItsFirstPageShows) {
  const quota::Source bindings = quota::SourceOf(quota::Role::kBinding);
  for (World* world : {&leader_, &successor_}) world->Force(Binding("a", 1));
  leader_.Force(Binding("z", 100));
  leader_.Force(Binding("a", 2));
  TakeOver(Publish());
  const auto list = [&](const std::string& name) {
    const quota::Event listed{leader_.ledger().EntryOf({true, "team", name}).stored.at(0)};
    successor_.ledger().ObserveListed(bindings, {&listed, 1}, successor_.now());
  };
  successor_.ledger().BeginList(bindings, "");
  list("a");
  EXPECT_EQ(successor_.Admit(Binding("c", 100)).verdict.outcome, Outcome::kUnavailable);
  list("z");
  successor_.ledger().EndList(bindings, {"4"}, successor_.now());
  EXPECT_EQ(successor_.Admit(Binding("c", 100)).verdict.outcome, Outcome::kDenied);

  for (int attempt = 0; attempt < 2; ++attempt) successor_.ledger().BeginList(bindings, "");
  EXPECT_TRUE(successor_.Admit(Binding("c", 1)).verdict.admitted()) << "later lists hold nothing up";
}

TEST_F(Succession, OnlyAListThatIsAskedForAfterTheTakeoverMakesUpForALowerRevision) {
  const quota::Source bindings = quota::SourceOf(quota::Role::kBinding);
  for (World* world : {&leader_, &successor_}) world->Force(Binding("a", 1));
  leader_.Force(Binding("z", 100));
  successor_.ledger().WillList(bindings);
  TakeOver(Publish());
  successor_.Relist(bindings.Id());
  EXPECT_EQ(successor_.Admit(Binding("c", 100)).verdict.outcome, Outcome::kUnavailable);
  successor_.ledger().WillList(bindings);
  successor_.Relist(bindings.Id());
  EXPECT_TRUE(successor_.Admit(Binding("c", 100)).verdict.admitted());
}

// To add a version's fixture, run this with FEDQUOTA_WRITE_FIXTURE set to its file.
TEST_F(Succession, EveryReleasedFormatHandsOverHoldsAndAllowances) {
  KeepBusy();
  if (const char* target = std::getenv("FEDQUOTA_WRITE_FIXTURE")) std::ofstream(target) << Publish() << '\n';
  for (int version = 1; version <= quota::kFormatVersion; ++version) {
    TakeOver(Slurp(SourcePath("tests/fixtures/handover-v" + std::to_string(version) + ".txt")));
    EXPECT_EQ(successor_.Held(), "31");
  }
  successor_.Force(Deployment("web", 1));
  EXPECT_EQ(successor_.Admit(Deployment("web", 1, "2")).verdict.outcome, Outcome::kUnavailable)
      << "unknown placements would multiply it";
  EXPECT_TRUE(successor_.Admit(Deployment("web", 2), true).verdict.admitted());

  successor_.Advance(59s);
  successor_.ledger().DropInheritance(successor_.now());
  EXPECT_EQ(successor_.Held(), "31");
  successor_.Advance(1s);
  successor_.ledger().DropInheritance(successor_.now());
  EXPECT_EQ(successor_.Held(), "0");
}

TEST(Handover, DamageAndANewerFormatAreNamed) {
  EXPECT_THAT(controller::UnpackHandover("AAAA").error().message, HasSubstr("damaged"));
  quota::Handover newer;
  ++newer.format;
  EXPECT_THAT(controller::UnpackHandover(controller::PackHandover(newer).value()).error().message,
              HasSubstr("from a newer fedquota"));
}

}  // namespace
}  // namespace fedquota::test
