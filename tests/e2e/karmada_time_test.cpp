#include "base/time.h"
#include "tests/support/pods.h"
#include "tests/support/queue_under_karmada.h"

namespace fedquota::test {
namespace {

using Time = QueueUnderKarmada;

TEST_F(Time, AJobFailsAtItsLimitAndKeepsItsClaim) {
  Team("", "{nominal: {cpu: 2}, maxRunTime: 15s}");
  Must(Create(Volume("data")));
  const Json job = Mounting(Job("train", 1, "2"), "data");
  Start(ns_, job, {{"m1", 1}}, "Divided", "{propagateDeps: true}");
  ASSERT_SOON_EQ(Running(), Names{"train"});
  ASSERT_SOON_EQ(ClaimOn("m1", ns_, "data").empty(), false);
  const std::string claim = ClaimOn("m1", ns_, "data");
  Start(ns_, Job("next", 1, "2"));
  EXPECT_THAT(Run({"queue"}).out, testing::ContainsRegex("Job/next .* 20[0-9-]+T[0-9:]+Z "));
  EXPECT_EQ(Await([&] { return Running(); }, Names{"next"}, 60s), Names{"next"});
  EXPECT_THAT(karmada_.member("m1").Get(Here(job)).object["status"].dump(), HasSubstr("DeadlineExceeded"));
  EXPECT_THAT(Told("RunTimeExceeded"), HasSubstr("train: It has reached its run-time limit of 15s"));
  EXPECT_EQ(ClaimOn("m1", ns_, "data"), claim);
  EXPECT_EQ(api_.Kubectl({"delete", "pvc", "data", "--wait=false", "-n", ns_}).code, 0);
  Patch(Volume("data"), "metadata: {finalizers: null}");
}

TEST_F(Time, AServiceThatStatesALimitIsStoppedAndStaysSo) {
  Team("", "{nominal: {cpu: 2}}");
  Start(ns_, Lasting(App("notebook", 2), "8s"));
  ExpectRunning({{"m1", 2}});
  ASSERT_SOON_EQ(karmada_.Cpu(ns_), 0);
  ExpectUsed(0);
  EXPECT_EQ(Await([&] { return karmada_.Cpu(ns_) == 0; }, false, 8s), true);
  EXPECT_THAT(Told("RunTimeExceeded"), HasSubstr("notebook"));
}

TEST_F(Time, SpentHoursTakePreemptibleWorkBackUntilAGrantGivesMore) {
  Team("", "{nominal: {cpu: 8}, hours: {limit: {cpu: '0.02'}, whenSpent: TakeBack}}");
  const std::string bound = "spec: {template: {spec: {nodeName: node, terminationGracePeriodSeconds: 0}}}";
  Start(ns_, With(Job("firm", 1, "2"), bound));
  Start(ns_, With(Preemptible(Job("soft", 1, "4")), bound));
  ASSERT_SOON_EQ(Running(), (Names{"firm", "soft"}));
  ASSERT_EQ(Await([&] { return Running(); }, Names{"firm"}, 60s), Names{"firm"});
  Start(ns_, Job("new", 1, "1"));
  EXPECT_SOON_EQ(Run({"queue"}).out.find("hours of cpu") != std::string::npos, true);
  EXPECT_EQ(Await([&] { return Running().size() == 1; }, false, 3s), true);
  const std::string end = FormatSeconds(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() + 1h));
  Must(api_.Create(Grant(ns_, "{budget: " + ns_ + "-own, hours: {cpu: '10'}, end: '" + end + "'}")));
  EXPECT_SOON_EQ(Running(), (Names{"firm", "new", "soft"}));
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_KARMADA_BIN");

}  // namespace
}  // namespace fedquota::test
