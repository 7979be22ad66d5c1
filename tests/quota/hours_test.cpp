#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "base/calendar.h"
#include "quota/model/timesheet.h"
#include "tests/support/cluster.h"
#include "tests/support/paths.h"
#include "tests/support/pods.h"
#include "tests/support/timed_world.h"

namespace fedquota::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// What 4 GPUs spend in a second.
constexpr double kOneSecond = 4.0 / 3600;

class Hours : public TimedWorld {
 protected:
  static Json Team(int hours, const std::string& more = "{}", const std::string& name = "team") {
    return With(Budget(name, fmt::format("{{hours: {{limit: {{nvidia.com/gpu: {}}}}}}}", hours), name),
                "spec: " + more);
  }
  Json GpuPod(const std::string& name, const std::string& node) {
    Json spec = GpuDeployment(name, 1)["spec"]["template"]["spec"];
    if (!node.empty()) spec["nodeName"] = node;
    return On("m1", api().Dated(Pod(name, spec)));
  }
};

TEST_F(Hours, TheStatusSaysWhatIsLeftAndWhenItRunsOut) {
  Given({Team(100)});
  Submit(GpuJob("a", 4));
  Pass(10h);
  const Json status = HoursJson(PastOf("team").hours.value());
  EXPECT_EQ(status["from"], "2027-03-01T00:00:00Z");
  EXPECT_EQ(status["to"], "2027-04-01T00:00:00Z");
  EXPECT_EQ(status["spent"]["nvidia.com/gpu"], "40");
  EXPECT_EQ(status["left"]["nvidia.com/gpu"], "60");
  EXPECT_EQ(status["runsOutAt"], "2027-03-02T01:00:00Z");
  EXPECT_EQ(service().reports.BudgetView("team")["hoursLeft"], status["left"]);
  EXPECT_THAT(Submit(GpuJob("b", 1)).warnings, ElementsAre(HasSubstr("run out at 2027-03-02T01:00:00Z")));
}

TEST_F(Hours, FromFourFifthsOnAWriteDrawsAWarning) {
  Given({Team(100)});
  Submit(GpuJob("a", 4));
  Pass(19h);
  Finish("a");
  Pass(1s);
  EXPECT_THAT(Admit(GpuJob("b", 4), true).verdict.warnings, IsEmpty());
  Submit(GpuJob("a", 4));
  Pass(1h);
  Finish("a");
  Pass(1s);
  EXPECT_THAT(Admit(GpuJob("b", 4), true).verdict.warnings, ElementsAre(HasSubstr("spent 80 of its 100 hours")));
}

TEST_F(Hours, OnceSpentGrowthIsRefusedAndWhatRunsGoesOn) {
  Given({Team(40)});
  Submit(Preemptible(GpuJob("a", 4)));
  Pass(10h - 1s);
  EXPECT_TRUE(Admit(GpuJob("b", 1), true).verdict.admitted());
  Pass(1s);
  EXPECT_THAT(Submit(GpuJob("b", 1)).message, HasSubstr("hours of nvidia.com/gpu, used: 40, limited: 40"));
  EXPECT_FALSE(Edit(Preemptible(GpuJob("a", 5))).admitted());
  EXPECT_TRUE(Edit(Preemptible(GpuJob("a", 3))).admitted());
  EXPECT_TRUE(Submit(Job("cpu", 1)).admitted()) << "it needs no GPU";
  EXPECT_THAT(Running(), ElementsAre("a", "cpu"));
}

TEST_F(Hours, WarnOnlyWarns) {
  Given({Team(40, "{hours: {whenSpent: Warn}}")});
  Submit(GpuJob("a", 4));
  Pass(11h);
  EXPECT_THAT(Submit(GpuJob("b", 1)).warnings, testing::Contains(HasSubstr("hours of nvidia.com/gpu")));
  EXPECT_THAT(Running(), ElementsAre("a", "b"));
}

TEST_F(Hours, TakeBackStopsPreemptibleWorkUntilThePeriodTurns) {
  Given({Team(40, "{whenFull: Queue, hours: {whenSpent: TakeBack, period: Day}}")});
  for (const Json& job : {Preemptible(GpuJob("soft", 2)), GpuJob("firm", 2), Preemptible(Job("cpu", 1))}) Submit(job);
  Pass(10h);
  Pass(2s);
  EXPECT_THAT(Running(), ElementsAre("cpu", "firm"));
  EXPECT_THAT(Told("TakenBack"), ElementsAre(HasSubstr("has spent its hours")));
  PassTo("2027-03-01T23:59:59Z");
  EXPECT_THAT(Parked(), ElementsAre("soft"));
  Pass(2s);
  EXPECT_THAT(Parked(), IsEmpty());
}

TEST_F(Hours, AParentsHoursHoldForAllBelowIt) {
  Given({Budget("lab", "{hours: {limit: {nvidia.com/gpu: 60}}}"), Team(100, "{parent: lab}"),
         Budget("other", "{parent: lab}", "other")});
  Submit(GpuJob("a", 4));
  Submit(InNamespace(GpuJob("b", 2), "other"));
  Pass(10h + 1s);
  EXPECT_NEAR(Spent("lab"), 60, 2 * kOneSecond);
  EXPECT_THAT(Submit(GpuJob("c", 1)).message, HasSubstr("Budget/lab, hours"));
  EXPECT_FALSE(Submit(InNamespace(GpuJob("c", 1), "other")).admitted());
}

TEST_F(Hours, WorkWithALimitStartsOnlyIfAllSuchWorkCanFinish) {
  Given({Team(1000, "{whenFull: Queue}")});
  Submit(Lasting(GpuJob("a", 4), "175h"));
  Pass(100h);
  ASSERT_EQ(Spent(), 400);
  Submit(Lasting(GpuJob("long", 4), "76h"));
  Submit(Lasting(GpuJob("fits", 4), "75h"));
  EXPECT_THAT(Running(), ElementsAre("a", "fits"));
  Finish("a");
  EXPECT_THAT(Parked(), ElementsAre("long"));
  Finish("fits");
  EXPECT_THAT(Running(), ElementsAre("long")) << "the hours that it did not use have come back";
}

TEST_F(Hours, TwoWritesInFlightCannotBothHaveTheLastHours) {
  Given({Team(100)});
  Pass(1s);
  EXPECT_TRUE(Admit(Lasting(GpuJob("a", 4), "20h")).verdict.admitted());
  EXPECT_THAT(Admit(Lasting(GpuJob("b", 4), "20h")).verdict.message, HasSubstr("80 is only held"));
  EXPECT_THAT(Admit(Lasting(GpuJob("c", 4), "26h")).verdict.warnings, testing::Contains(HasSubstr("set a shorter")));
}

TEST_F(Hours, ALimitCannotBeLengthenedPastWhatIsLeft) {
  Given({Team(100)});
  Pass(1s);
  Submit(Lasting(GpuJob("a", 4), "10h"));
  const Json stored = Stored(GpuJob("a", 4));
  EXPECT_FALSE(Fits(Lasting(stored, "26h")));
  EXPECT_TRUE(Fits(Lasting(stored, "25h")));
}

TEST_F(Hours, NothingGrowsBeforeTheSpentHoursAreKnown) {
  Given({Team(100), Budget("other", "{nominal: {cpu: 4}}", "other")});
  Restart();
  Sync();
  EXPECT_EQ(Admit(GpuJob("a", 1), true).verdict.outcome, quota::Outcome::kUnavailable);
  EXPECT_TRUE(Admit(InNamespace(GpuJob("a", 1), "other"), true).verdict.admitted());
}

TEST_F(Hours, NothingGrowsWhileAPauseOfTheLeaderIsStillToBeBooked) {
  Given({Team(10)});
  Submit(GpuJob("a", 4));
  Pass(1s);
  Advance(3h);
  service().timekeeping.Tick(now(), now().time_since_epoch(), {});
  EXPECT_EQ(Admit(GpuJob("b", 1), true).verdict.outcome, quota::Outcome::kUnavailable);
  Pass({});
  EXPECT_EQ(Admit(GpuJob("b", 1), true).verdict.outcome, quota::Outcome::kDenied);
}

TEST_F(Hours, ADayIsAsLongAsItsZoneMakesIt) {
  Given({Team(1000, "{hours: {period: Day, timeZone: Europe/Berlin}}")});
  Submit(GpuJob("a", 4));
  PassTo("2027-03-28T21:59:59Z");
  EXPECT_NEAR(Spent(), 4 * 23 - kOneSecond, 1e-5);
  Pass(4s);
  EXPECT_NEAR(Spent(), 3 * kOneSecond, 1e-5);
  PassTo("2027-10-31T22:59:59Z");
  EXPECT_NEAR(Spent(), 4 * 25 - kOneSecond, 1e-5);
}

TEST_F(Hours, ARelabelledNamespaceLeavesItsHoursBehind) {
  Given({Team(100), Team(100, "{}", "other")});
  Submit(GpuJob("a", 4));
  Pass(2h);
  Given({TeamNamespace("team", "other")});
  Pass(3h);
  EXPECT_NEAR(Spent("team"), 8, kOneSecond);
  EXPECT_NEAR(Spent("other"), 12, kOneSecond);
}

TEST_F(Hours, ASuccessorWithNoDiskBooksTheOutageFromTheObjects) {
  Given({Team(100)});
  for (const char* name : {"stays", "ends"}) Submit(GpuJob(name, 2));
  Pass(1h);
  Restart(true);
  api().now += 3h;
  api().Put(With(Stored(GpuJob("ends", 2)),
                 "status: {completionTime: '2027-03-01T02:00:00Z', conditions: [{type: Complete, status: 'True', "
                 "lastTransitionTime: '2027-03-01T02:00:00Z'}]}"));
  Sync();
  Pass(4s);
  EXPECT_NEAR(Spent(), 2 * 4 + 2 * 2, 3 * kOneSecond);
}

TEST_F(Hours, AClockThatJumpsSpendsNothingAndRefundsNothing) {
  Given({Team(100)});
  PassTo("2027-03-20T00:00:00Z");
  Submit(GpuJob("a", 4));
  Pass(1h);
  int seconds = 3600;
  const auto run = [&](Duration error, int steps) {
    clock_error = error;
    for (int i = 0; i < steps; ++i, seconds += 4) Pass(4s);
    EXPECT_NEAR(Spent(), seconds * kOneSecond, kOneSecond) << error / 1h;
  };
  run(24h * 40, 10);
  run(-24h * 40, 10);
  // These two last, and so are followed.
  run(48h, 100);
  run(-48h, 100);
}

TEST_F(Hours, APodCountsFromItsNodeOnAndUnderThatNodesFlavorAlone) {
  followed = {"m1"};
  api().nodes = {{"small", {{"gpu", "t4"}}}, {"large", {{"gpu", "h100"}}}};
  Given({Flavor("t4"), Flavor("h100"),
         WithPods(Team(100, "{hours: {limit: {flavor.fedquota.io/t4: 50, flavor.fedquota.io/h100: 50}}}"), "count")});
  Submit(GpuDeployment("paid", 3));
  for (const Json& pod : {GpuPod("a", "small"), GpuPod("b", "small"), GpuPod("pending", "")}) Force(pod);
  Pass(1h);
  EXPECT_NEAR(Spent(), 2, kOneSecond);
  Force(With(Stored(GpuPod("pending", "")),
             "{spec: {nodeName: large}, status: {conditions: [{type: PodScheduled, status: 'True', "
             "lastTransitionTime: '2027-03-01T01:00:00Z'}]}}"));
  Delete(GpuPod("a", "small"));
  Pass(2h);
  EXPECT_NEAR(Spent("team", "flavor.fedquota.io/t4"), 4, kOneSecond);
  EXPECT_NEAR(Spent("team", "flavor.fedquota.io/h100"), 2, kOneSecond);
  EXPECT_NEAR(Spent(), 6, kOneSecond);
}

TEST_F(Hours, WithoutPodsTheChargeCountsButNotForAnIdleCronJobOrForEachFlavor) {
  Given({Flavor("t4"), Flavor("h100"),
         Team(100, "{hours: {limit: {flavor.fedquota.io/t4: 50, flavor.fedquota.io/h100: 50}}}")});
  Json nightly =
      With(Named("batch/v1", "CronJob", "nightly"), "spec: {schedule: '0 3 * * *', concurrencyPolicy: Forbid}");
  nightly["spec"]["jobTemplate"]["spec"] = GpuJob("j", 8)["spec"];
  Given({nightly, BindingOf(nightly, {{"m1", 0}}, "Duplicated")});
  Submit(GpuDeployment("any", 2));
  Submit(GpuDeployment("small", 1, "nodeSelector: {gpu: t4}"));
  Pass(1h);
  EXPECT_NEAR(Spent(), 3, kOneSecond);
  EXPECT_NEAR(Spent("team", "flavor.fedquota.io/t4"), 1, kOneSecond);
  EXPECT_EQ(Spent("team", "flavor.fedquota.io/h100"), 0);
}

TEST_F(Hours, BadInputIsRefusedWithItsFieldAndAMisspeltKeyDrawsAWarning) {
  for (const auto& [spec, field] : Strings{{"{hours: {timeZone: Europe/Berlim}}", "spec.hours.timeZone"},
                                           {"{hours: {timeZone: ../../etc/passwd}}", "spec.hours.timeZone"},
                                           {"{hours: {period: Fortnight}}", "spec.hours.period"},
                                           {"{hours: {limit: {cpu: '-1'}}}", "spec.hours.limit.cpu"},
                                           {"{hours: {limit: {memory: 4Gi}}}", "GiB-hours"},
                                           {"{hours: {limit: {GPU hours: 5}}}", "did you mean nvidia.com/gpu?"},
                                           {"{maxRunTime: soon}", "spec.maxRunTime"}})
    EXPECT_THAT(Apply(Team(1, spec)).message, HasSubstr(field)) << spec;
  for (const std::string key : {"nvidia.com/gpus", "nvidia.com/gpu-hours", "gpu-hours"})
    EXPECT_THAT(Apply(Team(1, "{hours: {limit: {" + key + ": 5}}}")).warnings,
                testing::Contains(testing::AllOf(testing::StartsWith(key + " limits nothing"),
                                                 HasSubstr("did you mean nvidia.com/gpu?"))));
}

TEST_F(Hours, PastBorrowingDecaysByItsHalfLifeAndCountsInTheOrder) {
  Given({Budget("lab", "{fairShareHalfLife: 168h}"), Budget("idle", "{parent: lab, nominal: {cpu: 2}}")});
  for (const char* name : {"team", "other"}) Given({Budget(name, "{parent: lab, whenFull: Queue}", name)});
  Submit(Job("first", 2));
  for (const double expected : {1.0, 1.5, 1.75}) {
    Pass(168h);
    EXPECT_EQ(PastOf("team").borrowing.at("requests.cpu").ToDouble(), expected);
  }
  Restart(true);
  Sync();
  Pass(4s);
  Submit(Job("older", 2));
  Submit(InNamespace(Job("newer", 2), "other"));
  Finish("first");
  EXPECT_THAT(Running(), ElementsAre("newer"));
}

TEST(Calendar, PeriodsGoByTheZone) {
  const auto around = [](const char* time, CalendarUnit unit, const char* zone) {
    const TimeSpan span = PeriodAround(SecondsOf(time), unit, zone);
    return FormatSeconds(span.from) + ' ' + FormatSeconds(span.to);
  };
  EXPECT_EQ(around("2027-03-31T22:00:00Z", CalendarUnit::kMonth, "Europe/Berlin"),
            "2027-03-31T22:00:00Z 2027-04-30T22:00:00Z");
  EXPECT_EQ(around("2027-01-03T23:59:59Z", CalendarUnit::kWeek, ""), "2026-12-28T00:00:00Z 2027-01-04T00:00:00Z");
  EXPECT_EQ(around("2027-06-30T18:29:59Z", CalendarUnit::kQuarter, "Asia/Kolkata"),
            "2027-03-31T18:30:00Z 2027-06-30T18:30:00Z");
  EXPECT_EQ(around("2028-02-29T00:00:00Z", CalendarUnit::kYear, "UTC"), "2028-01-01T00:00:00Z 2029-01-01T00:00:00Z");
  EXPECT_EQ(around("2027-09-05T12:00:00Z", CalendarUnit::kDay, "America/Santiago"),
            "2027-09-05T04:00:00Z 2027-09-06T03:00:00Z")
      << "that day has no midnight";
}

TEST(Timesheet, HoweverTimeIsCutAndStoredEachPeriodHasItsOwnHours) {
  std::mt19937 random(20270101);
  for (const char* zone : {"", "Asia/Kathmandu", "America/Santiago", "Pacific/Kiritimati"}) {
    const quota::BudgetUse use{"team", zone, 0, {{"gpu", {3, 3}}}};
    quota::Timesheet sheet;
    const int64_t start = SecondsOf("2027-08-25T07:00:00Z") * 1000;
    int64_t now = start;
    for (int step = 0; step < 60; ++step) {
      const quota::Stretch time{now, now + static_cast<int64_t>(random() % 50'000'000)};
      sheet.Book(use, time);
      sheet.Close(time, {});
      now = time.to;
      quota::Timesheet loaded;
      for (const auto& [day, hours] : sheet.days()) ASSERT_TRUE(loaded.Load(Json::parse(sheet.SpecOf(day).dump())));
      sheet = loaded;
      const int64_t from = PeriodAround(now / 1000, static_cast<CalendarUnit>(random() % 5), zone).from;
      ASSERT_NEAR(sheet.SpentSince("team", "gpu", from),
                  static_cast<double>(now - std::max(start, from * 1000)) / 1.2e6, 1e-6);
    }
  }
}

TEST(Timesheet, TheFirstFormatOpensWholeAndANewerOrDamagedLogIsNamed) {
  const Json spec = Yaml(Slurp(SourcePath("tests/fixtures/hourlog-v1.yaml")))["spec"];
  quota::Timesheet sheet;
  const int64_t day = sheet.Load(spec).value();
  EXPECT_EQ(sheet.SpentSince("vision", "requests.nvidia.com/gpu", SecondsOf("2027-03-01T00:00:00Z")), 96);
  EXPECT_EQ(sheet.SpentSince("vision", "requests.nvidia.com/gpu", SecondsOf("2027-03-01T23:00:00Z")), 4);
  EXPECT_EQ(sheet.SpecOf(day), With(spec, "{skew: null, write: null}"));
  EXPECT_THAT(sheet.Load(With(spec, "format: 2")).error(), HasSubstr("newer"));
  EXPECT_THAT(sheet.Load(With(spec, "through: null")).error(), HasSubstr("damaged"));
}

}  // namespace
}  // namespace fedquota::test
