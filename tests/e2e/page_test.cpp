#include <gmock/gmock.h>

#include "tests/support/browser.h"
#include "tests/support/budgets.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

TEST(Page, ASimulationShowsUseHoursAndWaitingInABrowser) {
  const TempDir dir;
  const Json budget =
      Budget("vision", "{whenFull: Queue, nominal: {nvidia.com/gpu: 4}, hours: {limit: {nvidia.com/gpu: 20}}}");
  const Outcome outcome =
      RunFedquota({"simulate", "--budgets", dir.Write("budgets.json", budget.dump()), "--jobs", "-", "-o", "html"},
                  "submitted,budget,duration,nvidia.com/gpu,<img src=x>\n0,vision,2h,3,\n0,vision,2h,3,\n");
  const Json page = Browse(outcome.out);
  EXPECT_THAT(page["text"], testing::AllOf(HasSubstr("Mean wait\n1 h"), HasSubstr("<img src=x>")));
  EXPECT_THAT(page["tags"], testing::Not(testing::Contains("img")));
  EXPECT_EQ(page["loaded"], 0);
  const Json& charts = page["charts"];
  EXPECT_NEAR(charts.value("Use against the nominal: vision nvidia.com/gpu", 0.0), 0.75, 0.01) << charts;
  EXPECT_NEAR(charts.value("Hours left: vision hours of nvidia.com/gpu", 0.0), 1, 0.02);
  EXPECT_NEAR(charts.value("Waiting: vision jobs", 0.0), 1, 0.01);
  EXPECT_EQ(Browse(outcome.out, 360)["overflow"], 0);
}

}  // namespace
}  // namespace fedquota::test
