// A copy that its operator deletes is made again by Karmada, so it has not ended.

#include <gmock/gmock.h>

#include "tests/support/kind_fixtures.h"
#include "tests/support/pricing.h"

namespace fedquota::test {
namespace {

TEST(Endings, ACopyWithATimeToLiveKeepsItsRoomAndOneWithoutGivesItBack) {
  struct Case {
    const char* kind;
    const char* ended;
    const char* deletes;
  };
  const char* succeeded = "status: {conditions: [{type: Succeeded, status: 'True'}]}";
  const std::vector<KindFixture> fixtures = KindFixtures();
  for (const Case& one :
       {Case{"SparkApplication", "status: {applicationState: {state: COMPLETED}}", "spec: {timeToLiveSeconds: 60}"},
        Case{"PyTorchJob", succeeded, "spec: {runPolicy: {ttlSecondsAfterFinished: 0}}"},
        Case{"JobSet", "status: {conditions: [{type: Completed, status: 'True'}]}",
             "spec: {ttlSecondsAfterFinished: 60}"},
        Case{"RayJob",
             "{spec: {shutdownAfterJobFinishes: true}, status: {jobDeploymentStatus: Complete, jobStatus: SUCCEEDED}}",
             "spec: {deletionStrategy: {onSuccess: {policy: DeleteSelf}}}"}}) {
    SCOPED_TRACE(one.kind);
    const auto found =
        std::ranges::find_if(fixtures, [&](const KindFixture& fixture) { return fixture.object["kind"] == one.kind; });
    ASSERT_NE(found, fixtures.end());
    const Json ended =
        With(With(found->object, "{status: null, spec: {suspend: null, deletionStrategy: null}}"), one.ended);
    EXPECT_TRUE(Priced(ended).reading.object.As<quota::Workload>()->finished);
    const Priced again(With(ended, one.deletes));
    EXPECT_FALSE(again.reading.object.As<quota::Workload>()->finished);
    EXPECT_NE(again({"pods"}), "0");
    EXPECT_THAT(again.Warnings(), testing::HasSubstr("Karmada then runs it again"));
  }
}

// Karmada takes the time to live off the copies of a kind named Job.
TEST(Endings, AJobEndsWhateverItsTimeToLive) {
  const Json job = With(
      Job("j", 2), "{spec: {ttlSecondsAfterFinished: 0}, status: {conditions: [{type: Complete, status: 'True'}]}}");
  EXPECT_EQ(Priced(job)({"pods"}), "0");
}

}  // namespace
}  // namespace fedquota::test
