#include <gmock/gmock.h>

#include "tests/support/objects.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

constexpr const char* kThreeJobs =
    "submitted,budget,duration,nvidia.com/gpu\n"
    "2026-11-01 00:00:00,vision,7200,4\n"
    "2026-11-01 00:30:00,vision,5400,4\n"
    "2026-11-01 01:00:00,speech,3600,4\n";

class Simulate : public testing::Test {
 protected:
  // Two teams of 4 GPUs. `more` is laid over the spec of each.
  static std::string Teams(const std::string& more = "{}") {
    std::string text = Named("fedquota.io/v1alpha1", "Budget", "lab").dump();
    for (const char* name : {"vision", "speech"})
      text += "\n---\n" + With(With(Named("fedquota.io/v1alpha1", "Budget", name),
                                    "spec: {whenFull: Queue, nominal: {nvidia.com/gpu: 4}}"),
                               "spec: " + more)
                              .dump();
    return text;
  }
  Outcome Try(const std::string& budgets, const std::string& jobs, const Arguments& flags = {"-o", "json"}) const {
    return RunFedquota(Arguments{"simulate", "--budgets", dir_.Write("budgets.yaml", budgets), "--jobs",
                                 dir_.Write("jobs.csv", jobs)} +
                       flags);
  }
  Json Findings(const std::string& budgets, const std::string& jobs = kThreeJobs, const Arguments& flags = {}) const {
    const Outcome outcome = Try(budgets, jobs, flags + Arguments{"-o", "json"});
    EXPECT_EQ(outcome.code, 0) << outcome.err;
    return Json::parse(outcome.out);
  }

  TempDir dir_;
};

TEST_F(Simulate, ItShowsWhatLendingAndReclaimDoToWaiting) {
  const Json alone = Findings(Teams());
  EXPECT_EQ(alone["meanWaitHours"], 0.5);
  EXPECT_EQ(alone["budgets"].back()["maxWaitHours"], 1.5);
  EXPECT_EQ(alone["to"], "2026-11-01T03:30:00Z");

  const Json lent = Findings(Teams("{parent: lab}"));
  EXPECT_EQ(lent["waitingWithinNominalHours"], 1);
  EXPECT_EQ(lent["budgets"].back()["resources"][0]["borrowedHours"], 6);

  const Json reclaimed = Findings(Teams("{parent: lab, reclaim: true}"), kThreeJobs, {"--preemptible"});
  EXPECT_EQ(reclaimed["waitingWithinNominalHours"], 0);
  EXPECT_EQ(reclaimed["takenBack"], 1);
  EXPECT_EQ(reclaimed["lostHours"]["nvidia.com/gpu"], 2);
}

TEST_F(Simulate, HoursGrantsAndRunTimeLimitsHold) {
  const std::string daily = Teams("{hours: {period: Day, limit: {nvidia.com/gpu: 8}}}");
  EXPECT_EQ(Findings(daily)["maxWaitHours"], 23.5);
  const Json grant = With(Named("fedquota.io/v1alpha1", "Grant", "more"),
                          "spec: {budget: vision, hours: {nvidia.com/gpu: 9}, start: '2026-11-01T05:00:00Z', "
                          "end: '2026-11-02T00:00:00Z'}");
  EXPECT_EQ(Findings(daily + "\n---\n" + grant.dump())["maxWaitHours"], 4.5);
  const Json capped = Findings(Teams("{maxRunTime: 1h}"));
  EXPECT_EQ(capped["endedAtLimit"], 2);
  EXPECT_EQ(capped["maxWaitHours"], 0.5);
}

TEST_F(Simulate, WorkThatCanNeverRunIsCountedAndNamed) {
  const Outcome outcome = Try(Teams(), std::string(kThreeJobs) + "2026-11-01 02:00:00,vision,60,5\n");
  EXPECT_EQ(Json::parse(outcome.out)["refused"], 1);
  EXPECT_THAT(outcome.err, HasSubstr("1 jobs were refused"));
}

TEST_F(Simulate, ASheetAsPeopleSaveItGivesTheSameFindings) {
  const Json clean = Findings(Teams());
  for (const char* saved : {
           "\xef\xbb\xbfJobs of November;;;\r\n\r\nSubmitted;Budget;Duration;NVIDIA.com/GPU\r\n"
           "01.11.2026 00:00;Vision;2:00:00;4,0\r\n;;;\r\n01.11.2026 00:30;vision;1:30:00;4\r\n"
           "01.11.2026 01:00;speech;1:00:00;4\r\n",
           "budget\tnvidia.com/gpu\tduration\tsubmitted\nspeech\t4\t1h\t2026-11-01T02:00:00+01:00\n"
           "\"vision\"\t 4 \t2h\t2026-11-01T00:00:00Z\nvision\t4\t1h30m\t2026/11/01 00:30",
       })
    EXPECT_EQ(Findings(Teams(), saved), clean) << saved;
}

TEST_F(Simulate, BadInputNamesItsRowAndCause) {
  for (const auto& [row, cause] : Strings{{"2026-11-02,visoin,60,1", "did you mean vision?"},
                                          {"01/11/2026,vision,60,1", "its day or its month first"},
                                          {"2026-11-02,vision,-60,1", "is negative"},
                                          {"2026-11-02,vision,\"1,500\",1", "thousands separator"},
                                          {"2026-11-02,vision,,1", "column duration: it is empty"},
                                          {"2026-11-02,vision,60,1,7", "more cells"},
                                          {"60,vision,60,1", "the first job has a date"}}) {
    const Outcome outcome = Try(Teams(), kThreeJobs + row);
    EXPECT_EQ(outcome.code, 1) << row;
    EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("row 5"), HasSubstr(cause)));
  }
  EXPECT_THAT(Try(Teams(), "submitted,budget,duration,cpu\n46327.5,vision,60,1\n").err,
              HasSubstr("a spreadsheet's days"));
  EXPECT_THAT(Try(Teams(), std::string(kThreeJobs) + "2026-11-02,vision,60,").err,
              HasSubstr("1 of its jobs ask for no resource"));
  EXPECT_THAT(Try(Teams(), "when,budget,duration\n1,vision,1\n").err, HasSubstr("submitted"));
  EXPECT_THAT(Try(Teams("{hours: {timeZone: Mars, limit: {cpu: 1}}}"), kThreeJobs).err,
              HasSubstr("spec.hours.timeZone"));
  EXPECT_THAT(Try(Teams(), "submitted,budget,duration,nvidia.com/gpus\n1,vision,1,9\n").err,
              HasSubstr("nvidia.com/gpus, which no Budget limits"));
}

}  // namespace
}  // namespace fedquota::test
