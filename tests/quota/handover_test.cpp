#include <gmock/gmock.h>
#include <prometheus/registry.h>

#include <fstream>
#include <random>

#include "base/text.h"
#include "controller/packing.h"
#include "controller/replicas/handover_map.h"
#include "quota/model/resource_names.h"
#include "tests/support/budgets.h"
#include "tests/support/model_replica.h"
#include "tests/support/paths.h"
#include "tests/support/pods.h"
#include "tests/support/waiting.h"
#include "webhook/reviewer.h"

namespace fedquota::test {

namespace {

using quota::Outcome;
using testing::HasSubstr;

constexpr const char* kBindings = "resourcebindings.work.karmada.io";

Json MovedTo(const std::string& ns, const Json& object) { return With(object, "metadata: {namespace: " + ns + '}'); }

// What one leader leaves to the next.
class Succession : public testing::Test {
 protected:
  Succession() {
    api_.Put(Quota({{"cpu", "106"}}));
    api_.TableOf(Binding("b", 1));
    for (ModelReplica* replica : {&leader_, &successor_}) replica->Sync();
    Run(leader_, 7s);
    successor_.Call();
  }

  // Makes a replica's calls for a while. Its watches stay where they are.
  void Run(ModelReplica& replica, Duration time) {
    for (const Instant end = api_.now + time; api_.now < end; api_.now += 100ms) {
      replica.Call();
      replica.Expire();
    }
  }

  // The leader has gone silent.
  void TakeOver() {
    for (int i = 0; i < 100 && !successor_.service().leadership.Leads(api_.now); ++i) Run(successor_, 100ms);
  }

  Flight Admit(ModelReplica& replica, const Json& object, bool dry_run = false) {
    return replica.Review(api_.Prepare(object), dry_run);
  }
  quota::Verdict Ask(const Json& object) { return Admit(successor_, object, true).verdict; }
  uint64_t Sequence(const Json& object) { return Admit(leader_, object).verdict.sequence; }
  void Store(const Json& object) {
    api_.Put(object);
    leader_.Deliver();
  }
  void KeepBusy() {
    for (int i = 0; i < 6; ++i) EXPECT_NE(Sequence(Binding("busy-" + std::to_string(i), 1)), 0);
  }
  std::string Held(const std::string& ns = "team") const {
    return successor_.Figure(&quota::Account::held, "cpu", "budget", ns);
  }

  ModelApi api_;
  std::array<FlakyStorage, 2> disks_;
  ModelReplica leader_{api_, disks_[0], {.election = quota::Candidate{"leader", "a"}}};
  ModelReplica successor_{api_, disks_[1], {.election = quota::Candidate{"successor", "b"}}};
};

TEST_F(Succession, AFollowerDecidesOnlyWhatDoesNotGrow) {
  api_.Put(Binding("b", 2));
  successor_.Deliver();
  EXPECT_EQ(Admit(successor_, Binding("b", 3)).verdict.outcome, Outcome::kUnavailable);
  EXPECT_TRUE(Admit(successor_, Binding("b", 1)).verdict.admitted());
  EXPECT_EQ(successor_.service().reports.HoldCount(), 0);
}

TEST_F(Succession, AnAllowanceIsDrawnOnUpToAQuarterOfTheFreeRoomAndRefillsAsWritesLand) {
  KeepBusy();
  leader_.Call();
  const Flight first = Admit(leader_, Binding("first", 1));
  EXPECT_EQ(first.verdict.sequence, 0);
  for (int i = 1; i < 25; ++i) EXPECT_EQ(Sequence(Binding("fast-" + std::to_string(i), 1)), 0);
  EXPECT_NE(Sequence(Binding("slow", 1)), 0);
  api_.Commit(first);
  leader_.Deliver();
  EXPECT_EQ(Sequence(Binding("again", 1)), 0);
  EXPECT_NE(Sequence(Deployment("another-source", 1)), 0);
  EXPECT_EQ(Sequence(MovedTo("no-quota", Binding("b", 1))), 0);
}

// Namespaces n0 to n19 are under a Budget of 106 CPU, in a tree with another of none. Six have written.
class BudgetSuccession : public Succession {
 protected:
  BudgetSuccession() {
    for (const Json& object :
         {Budget("vision", "nominal: {cpu: 106}", "vision"), Budget("guest", "parent: vision", "guest"),
          TeamNamespace("g", "guest"), TeamNamespace("team", "none")})
      api_.Put(object);
    for (int i = 0; i < 20; ++i) api_.Put(TeamNamespace("n" + std::to_string(i), "vision"));
    for (ModelReplica* replica : {&leader_, &successor_}) replica->Deliver();
    for (int i = 0; i < 6; ++i) EXPECT_NE(Sequence(MovedTo("n" + std::to_string(i), Binding("busy", 1))), 0);
    leader_.Call();
  }

  std::string HeldInBudget() const { return successor_.Figure(&quota::BudgetUsage::Row::held, "vision"); }
};

TEST_F(BudgetSuccession, AllNamespacesOfABudgetDrawOnOneAllowanceWhichASuccessorHoldsOnce) {
  for (int i = 0; i < 25; ++i)
    EXPECT_EQ(Sequence(MovedTo("n" + std::to_string(i % 20), Binding("b" + std::to_string(i), 1))), 0);
  EXPECT_NE(Sequence(MovedTo("n19", Binding("slow", 1))), 0);
  EXPECT_NE(Sequence(MovedTo("g", Binding("b", 1))), 0);
  TakeOver();
  EXPECT_EQ(HeldInBudget(), "31");
  EXPECT_TRUE(Ask(MovedTo("g", Binding("c", 75))).admitted());
  EXPECT_EQ(Ask(MovedTo("g", Binding("c", 76))).outcome, Outcome::kDenied);
  Run(successor_, 62s);
  EXPECT_EQ(HeldInBudget(), "0");
}

TEST_F(BudgetSuccession, TheWholeTreeWaitsForWhatLandedUnderAnAllowanceAndNobodyElseDoes) {
  for (int i = 0; i < 60; ++i) {
    ASSERT_TRUE(api_.Commit(Admit(leader_, MovedTo("n7", Binding("b" + std::to_string(i), 1)))));
    leader_.Deliver();
  }
  TakeOver();
  EXPECT_EQ(Ask(MovedTo("g", Binding("c", 70))).outcome, Outcome::kUnavailable);
  EXPECT_TRUE(Ask(Binding("c", 70)).admitted());
  successor_.Deliver();
  EXPECT_EQ(Ask(MovedTo("g", Binding("c", 70))).outcome, Outcome::kDenied);
}

TEST_F(BudgetSuccession, WhatIsHeldForACrashedLeaderFollowsANamespaceThatMoves) {
  TakeOver();
  api_.Put(TeamNamespace("n7", "guest"));
  successor_.Deliver();
  EXPECT_EQ(successor_.Figure(&quota::BudgetUsage::Row::held, "guest"), "25");
  EXPECT_EQ(successor_.service().upkeep.BrokenInvariant(), std::nullopt);
  api_.Put(TeamNamespace("n7", "none"));
  successor_.Deliver();
  EXPECT_EQ(successor_.Figure(&quota::BudgetUsage::Row::held, "guest"), "0");
  EXPECT_EQ(successor_.service().upkeep.BrokenInvariant(), std::nullopt);
}

TEST_F(BudgetSuccession, ANamespaceThatNoHandoverNamesTakesTheSlowPath) {
  Store(TeamNamespace("late", "vision"));
  EXPECT_NE(Sequence(MovedTo("late", Binding("a", 1))), 0);
  leader_.Call();
  EXPECT_EQ(Sequence(MovedTo("late", Binding("b", 1))), 0);
}

TEST_F(Succession, APromiseThatAnotherLeaderHasEndedGrantsNothingBeforeOrInASecondTerm) {
  const Json web = Deployment("web", 60);
  ASSERT_TRUE(api_.Commit(Admit(leader_, web)));
  leader_.Deliver();
  Run(leader_, 2s);
  successor_.Deliver();
  TakeOver();
  ASSERT_EQ(Admit(successor_, BindingOf(web, {{"m1", 60}, {"m2", 60}}, "Duplicated")).verdict.outcome,
            Outcome::kDenied);
  ASSERT_TRUE(api_.Commit(Admit(successor_, Binding("other", 106))));
  successor_.Deliver();
  Run(successor_, 2s);
  leader_.Deliver();
  const auto outcome = [&] { return Admit(leader_, BindingOf(web, {{"m1", 60}})).verdict.outcome; };
  EXPECT_EQ(outcome(), Outcome::kUnavailable);
  Run(leader_, 8s);
  EXPECT_EQ(outcome(), Outcome::kDenied);
}

TEST_F(Succession, ALeaderWhoseLeaseHasLapsedKeepsItsHoldsIfNoOtherHasLed) {
  KeepBusy();
  leader_.Call();
  ASSERT_EQ(Sequence(Binding("unpublished", 1)), 0);
  api_.now += 20s;
  Run(leader_, 2s);
  ASSERT_TRUE(leader_.service().leadership.Leads(api_.now));
  EXPECT_EQ(leader_.Figure(&quota::Account::held), "7");
}

// The parameter is the file of a handover that a release wrote in this test, or empty for the present code's.
class Arrivals : public Succession, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Handover, Arrivals, testing::Values("", "tests/fixtures/handover-v1-0.4.txt"),
                         [](const auto& info) { return info.param.empty() ? "Live" : "Stored"; });

TEST_P(Arrivals, WhatOnlyTheLeaderHasSeenOfAMemberKeepsItsRoomUntilTheSuccessorSeesIt) {
  const std::string claims = "count/resourceclaims.resource.k8s.io";
  const auto on = [](const char* cluster, const Json& object) { return ModelApi::On(cluster, object); };
  api_.Put(WithPods(Quota({{"cpu", "4"}, {claims, "1"}})));
  for (const char* cluster : {"m1", "m2"}) {
    for (const Json& object : {Claim("c", "nic"), Pod("p", PodSpec("1"))}) api_.TableOf(on(cluster, object));
  }
  for (ModelReplica* replica : {&leader_, &successor_}) {
    replica->Sync();
    replica->Deliver();
  }
  for (const Json& object : {Claim("first", "nic"), Pod("first", PodSpec("3"))})
    ASSERT_TRUE(api_.Commit(Admit(leader_, on("m2", object))));
  leader_.Deliver();
  Run(leader_, 2s);
  ASSERT_EQ(leader_.service().reports.HoldCount(), 0);
  if (const char* target = std::getenv("FEDQUOTA_WRITE_FIXTURE")) std::ofstream(target) << api_.handover() << '\n';
  if (!GetParam().empty()) api_.SetHandover(Slurp(SourcePath(GetParam())));
  TakeOver();
  Run(successor_, 70s);
  EXPECT_EQ(Ask(on("m1", Claim("second", "nic"))).outcome, Outcome::kDenied);
  EXPECT_EQ(Ask(on("m1", Pod("second", PodSpec("2")))).outcome, Outcome::kDenied);
  EXPECT_TRUE(Ask(on("m1", Pod("second", PodSpec("1")))).admitted());
  successor_.Deliver();
  EXPECT_EQ(successor_.service().reports.HoldCount(), 0);
}

TEST_F(Succession, AnAllowanceForPodsOfAMemberThatIsDownKeepsItsRoomButPutsOffNoEdit) {
  const auto pod = [](int i) { return ModelApi::On("m2", Pod('p' + std::to_string(i), PodSpec("1"))); };
  api_.Put(WithPods(Quota({{"cpu", "106"}})));
  api_.Put(Deployment("web", 1));
  for (ModelReplica* replica : {&leader_, &successor_}) {
    replica->Sync();
    replica->Deliver();
  }
  for (int i = 0; i < 6; ++i) EXPECT_NE(Sequence(pod(i)), 0);
  leader_.Call();
  const quota::Source pods = api_.TableOf(pod(0)).source;
  successor_.service().watches.With(
      pods, [&](quota::SourceSync& sync) { sync.Fail(api_.now, quota::SourceState::kFailing); });
  TakeOver();
  EXPECT_EQ(Ask(Deployment("web", 1, "2")).outcome, Outcome::kUnavailable);
  Run(successor_, 70s);
  EXPECT_EQ(Held(), "25");
  EXPECT_TRUE(Ask(Deployment("web", 1, "2")).admitted());
  successor_.service().watches.With(pods, [](quota::SourceSync& sync) { sync.Connect(); });
  Run(successor_, 1s);
  EXPECT_EQ(Held(), "0");
}

TEST_F(Succession, AnIdleAllowanceIsWithdrawn) {
  KeepBusy();
  Run(leader_, 5s);
  EXPECT_NE(Sequence(Binding("b", 1)), 0);
  TakeOver();
  EXPECT_EQ(Held(), "6");
}

TEST_F(Succession, GrowthWaitsUntilTheWatchesHaveSeenWhatThePredecessorHad) {
  Store(Binding("b", 100));
  Sequence(Binding("published", 1));
  leader_.Call();
  TakeOver();
  EXPECT_THAT(Ask(Binding("c", 100)).message, HasSubstr("catching up on resourcebindings"));
  successor_.Deliver();
  EXPECT_EQ(Ask(Binding("c", 100)).outcome, Outcome::kDenied);
}

TEST_F(Succession, AListThatIsUnderWayHasNotCaughtUpWhateverItsFirstPageShows) {
  Store(Binding("z", 100));
  Store(Binding("a", 2));
  Sequence(Binding("published", 1));
  leader_.Call();
  TakeOver();
  successor_.page_size = 1;
  successor_.ListAgain(kBindings);
  for (int step = 0; step < 2; ++step) successor_.Step(kBindings);
  EXPECT_EQ(Ask(Binding("c", 100)).outcome, Outcome::kUnavailable);
  successor_.Step(kBindings);
  EXPECT_EQ(Ask(Binding("c", 100)).outcome, Outcome::kDenied);
  for (int attempt = 0; attempt < 2; ++attempt) {
    successor_.ListAgain(kBindings);
    for (int step = 0; step < 2; ++step) successor_.Step(kBindings);
  }
  EXPECT_TRUE(Ask(Binding("c", 1)).admitted()) << "later lists hold nothing up";
}

TEST_F(Succession, OnlyAListThatIsAskedForAfterTheTakeoverMakesUpForALowerRevision) {
  quota::Handover from_before_a_restore;
  from_before_a_restore.positions.push_back({quota::SourceOf(quota::Role::kBinding), {}, "", {"1000"}});
  api_.SetHandover(controller::PackHandover(from_before_a_restore).value());
  successor_.ListAgain(kBindings);
  successor_.Step(kBindings);
  TakeOver();
  successor_.Step(kBindings);
  EXPECT_EQ(Ask(Binding("c", 100)).outcome, Outcome::kUnavailable);
  successor_.Relist(kBindings);
  EXPECT_TRUE(Ask(Binding("c", 100)).admitted());
}

TEST_F(Succession, ARelistThatStartsAgainStillTellsASuccessorHowFarTheWatchHadGot) {
  for (const char* name : {"a", "b"}) Store(Binding(name, 1));
  successor_.Deliver();
  Store(Binding("z", 100));
  leader_.page_size = 1;
  for (int attempt = 0; attempt < 2; ++attempt) {
    leader_.ListAgain(kBindings);
    for (int step = 0; step < 2; ++step) leader_.Step(kBindings);
  }
  Sequence(Binding("published", 1));
  leader_.Call();
  TakeOver();
  EXPECT_EQ(Ask(Binding("c", 100)).outcome, Outcome::kUnavailable);
}

TEST_F(Succession, EveryPromiseIsProtectsHoweverManyAnotherNamespaceHas) {
  Store(MovedTo("a-crowd", Quota({{"cpu", "10000"}})));
  for (int i = 0; i < 700; ++i) {
    ASSERT_TRUE(api_.Commit(Admit(leader_, MovedTo("a-crowd", Deployment("d" + std::to_string(i), 1)))));
  }
  ASSERT_TRUE(api_.Commit(Admit(leader_, Deployment("big", 100))));
  for (ModelReplica* replica : {&leader_, &successor_}) replica->Deliver();
  Run(leader_, 5s);
  TakeOver();
  EXPECT_EQ(Held("a-crowd") + ' ' + Held(), "700 100");
  EXPECT_EQ(Ask(Deployment("second", 100)).outcome, Outcome::kDenied);
}

TEST_F(Succession, ANamespacePastItsShareOfTheHandoverIsRefusedAndTheOthersAreNot) {
  Store(MovedTo("hog", Quota({{"cpu", "1M"}})));
  std::mt19937_64 random(1);
  int admitted = 0;
  for (Outcome outcome = Outcome::kAdmitted; outcome == Outcome::kAdmitted; ++admitted) {
    Clusters clusters;
    for (int i = 0; i < 40; ++i) clusters[Digest(std::to_string(random())) + Digest(std::to_string(random()))] = 1;
    outcome = Admit(leader_, MovedTo("hog", Binding("b" + std::to_string(admitted), {{"cpu", "1"}}, clusters)))
                  .verdict.outcome;
    ASSERT_THAT(outcome, testing::AnyOf(Outcome::kAdmitted, Outcome::kThrottled));
  }
  EXPECT_GT(admitted, 100);
  ASSERT_TRUE(Admit(leader_, Binding("b", 8)).verdict.admitted());
  successor_.Deliver();
  Run(leader_, 5s);
  TakeOver();
  EXPECT_EQ(Held("hog") + ' ' + Held(),
            quota::FormatAmount("cpu", quota::Quantity::Of(int64_t{40} * (admitted - 1))) + " 8");
}

TEST_F(Succession, AHandoverThatCannotBeReadIsWaitedOutForOneWriteWindow) {
  api_.SetHandover("damaged");
  Run(successor_, 60s);
  EXPECT_THAT(Ask(Binding("b", 1)).message, HasSubstr("cannot read what its last leader admitted"));
  EXPECT_THAT(successor_.service().leadership.TakeNotices().at(0).text, HasSubstr("because it is damaged"));
  Run(successor_, 10s);
  successor_.Deliver();
  EXPECT_TRUE(Ask(Binding("b", 1)).admitted());
}

TEST_F(Succession, ALeaderWhoseLeaseLapsesWhileItDecidesGrantsAndHoldsNothingEvenBesideAnAuditQuota) {
  struct Exchange final : webhook::Exchange {
    const webhook::Request& request() const override { return asked; }
    void Reply(webhook::Response response) override { answer = Json::parse(response.body); }
    void After(Duration /*delay*/, std::function<void()> /*step*/) override {}
    webhook::Request asked;
    Json answer;
  };
  Store(Annotated(Quota({{"cpu", "0"}}, "trial"), "fedquota.io/mode", "audit"));
  KeepBusy();
  leader_.Call();
  service::Service& service = leader_.service();
  prometheus::Registry registry;
  webhook::Metrics metrics(registry);
  const webhook::Tls tls({});
  const auto forwarder = webhook::Forwarder::Start(tls);
  webhook::ReviewerOptions options;
  options.forwarder = forwarder.get();
  // The process is paused as soon as it has made the hold.
  options.clock = [&] { return api_.now += service.reports.HoldCount() > 6 ? 1min : 0min; };
  const auto exchange = std::make_shared<Exchange>();
  exchange->asked = {"POST", "/validate", "", ReviewOf(api_.Prepare(Binding("b", 1)).object, nullptr).dump(), {}};
  webhook::Reviewer(service, metrics, options).Handle(exchange);
  EXPECT_EQ(exchange->answer["response"]["status"]["code"], 503);
  EXPECT_EQ(service.reports.HoldCount(), 6);
}

// To add a version's fixture, run this with FEDQUOTA_WRITE_FIXTURE set to its file.
class Formats : public Succession, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(Handover, Formats, testing::Range(1, quota::kFormatVersion + 1));

TEST_P(Formats, EachHandsOverHoldsAndAllowances) {
  KeepBusy();
  leader_.Call();
  if (const char* target = std::getenv("FEDQUOTA_WRITE_FIXTURE")) std::ofstream(target) << api_.handover() << '\n';
  api_.SetHandover(Slurp(SourcePath("tests/fixtures/handover-v" + std::to_string(GetParam()) + ".txt")));
  TakeOver();
  EXPECT_EQ(Held(), "31");
  api_.Put(Deployment("web", 1));
  successor_.Deliver();
  EXPECT_EQ(Ask(Deployment("web", 1, "2")).outcome, Outcome::kUnavailable) << "unknown placements would multiply it";
  EXPECT_TRUE(Ask(Deployment("web", 2)).admitted());
  Run(successor_, 59s);
  EXPECT_EQ(Held(), "31");
  Run(successor_, 2s);
  EXPECT_EQ(Held(), "0");
}

// The leader that wrote the fixture had promised 4 CPU to a template and admitted a Work of 3 more than its binding,
// and had six holds of 1 and a shared allowance under a Budget.
TEST_F(Succession, FormatOneHandsOverPromisesWorksAndSharedAllowances) {
  api_.Put(TeamNamespace("team", "none"));
  api_.Put(TeamNamespace("lab", "a"));
  api_.Put(Budget("a", "nominal: {cpu: '106'}", "a"));
  for (const Json& object :
       {Deployment("web", 2), BindingOf(Deployment("web", 2), {{"m1", 2}}), Deployment("promised", 4)})
    api_.Put(object);
  successor_.Sync();
  successor_.Deliver();
  const std::string packed = Slurp(SourcePath("tests/fixtures/handover-v1-0.2.txt"));
  const quota::Handover handover = controller::UnpackHandover(packed).value();
  EXPECT_EQ(handover.holds.size(), 8U);
  EXPECT_EQ(std::ranges::count_if(handover.holds, [](const auto& aged) { return aged.first.landed(); }), 1);
  EXPECT_THAT(handover.positions, testing::Contains(testing::Field(&quota::Position::source,
                                                                   testing::Field(&quota::Source::kind, "Budget"))));
  api_.SetHandover(packed);
  TakeOver();
  EXPECT_EQ(Held(), "7");
  EXPECT_EQ(successor_.Figure(&quota::BudgetUsage::Row::held, "a"), "31");
}

TEST(Handover, DamageAndANewerFormatAreNamed) {
  for (const char* text : {"[1,", "[1,7]", "[1,[7],[],[]]", "[1,[],[],[],[],[],[],7]"})
    EXPECT_THAT(controller::UnpackHandover(controller::Deflate(text).value()).error(), HasSubstr("damaged")) << text;
  EXPECT_THAT(controller::UnpackHandover("AAAA").error(), HasSubstr("damaged"));
  quota::Handover newer;
  ++newer.format;
  EXPECT_THAT(controller::UnpackHandover(controller::PackHandover(newer).value()).error(),
              HasSubstr("from a newer fedquota"));
}

}  // namespace

}  // namespace fedquota::test
