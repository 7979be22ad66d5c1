// `check` against quota files. tests/e2e/ask_test.cpp has it against a cluster.

#include <gmock/gmock.h>

#include "tests/support/objects.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

std::string Stream(const std::vector<Json>& objects) {
  std::string text;
  for (const Json& object : objects) text += object.dump() + '\n';
  return text;
}

struct Checked : Outcome {
  Json report;
};

Checked Check(const std::vector<Json>& stored, const std::vector<Json>& manifests) {
  const TempDir dir;
  const Outcome outcome = RunFedquota(
      {"check", "-f", "-", "--quota", dir.Write("quota.json", Stream(stored)), "-o", "json"}, Stream(manifests));
  return {outcome, Json::parse(outcome.out.empty() ? "{}" : outcome.out)};
}

const Json kTen = Quota({{"cpu", "10"}});

TEST(Check, WhatFillsTheLimitExactlyFits) {
  Checked checked = Check({kTen}, {Deployment("a", 6), Deployment("b", 4)});
  EXPECT_EQ(checked.code, 0) << checked.err;
  EXPECT_EQ(checked.report["totals"][0]["needed"], "10");
}

TEST(Check, ObjectsThatFitAloneMayNotFitTogether) {
  Checked checked = Check({kTen}, {Deployment("a", 5), Deployment("b", 4, "2"), Deployment("c", 1)});
  EXPECT_EQ(checked.code, 3);
  Json& items = checked.report["items"];
  EXPECT_EQ(items[1]["message"].get<std::string>().substr(0, 22), "exceeded quota: budget");
  EXPECT_EQ(items[1]["replicas"], Yaml("{component: '', fitting: 2, wanted: 4}"));
  EXPECT_EQ(items[2]["result"], "fits");
  EXPECT_EQ(checked.report["totals"][0]["over"], "4");
}

TEST(Check, AnObjectCountsOnceWithItsBindingAndItsEarlierVersions) {
  const Json web = Deployment("web", 8);
  Checked checked = Check({kTen}, {web, web, BindingOf(web, {{"m1", 8}})});
  EXPECT_EQ(checked.code, 0) << checked.out;
  EXPECT_EQ(checked.report["totals"][0]["needed"], "8");
}

TEST(Check, GeneratedNamesAreSeparateObjects) {
  const Json job = With(Job("", 6), "metadata: {name: null, generateName: run-}");
  EXPECT_EQ(Check({kTen}, {job, job}).report["totals"][0]["over"], "2");
}

TEST(Check, AnUpdateKeepsItsPlacementAndItsAutoscaledCount) {
  const Json web = Deployment("web", 3);
  const std::vector<Json> stored = {kTen, web, BindingOf(web, {{"m1", 3}, {"m2", 3}}, "Duplicated")};
  EXPECT_EQ(Check(stored, {Deployment("web", 7)}).report["items"][0]["replicas"]["fitting"], 5);
  Json total = Check(stored, {With(Deployment("web", 1, "2"), "spec: {replicas: null}")}).report["totals"][0];
  EXPECT_EQ(total["used"], "6");
  EXPECT_EQ(total["needed"], "12");
}

TEST(Check, AQuotaAmongTheManifestsAppliesFirst) {
  EXPECT_EQ(Check({kTen}, {Deployment("web", 15), Quota({{"cpu", "20"}})}).code, 0);
  EXPECT_EQ(Check({kTen}, {Deployment("web", 5), Quota({{"cpu", "4"}})}).code, 3);
}

TEST(Check, AuditModeDoesNotMakeItFit) {
  Checked checked = Check({Annotated(kTen, "fedquota.io/mode", "audit")}, {Deployment("web", 11)});
  EXPECT_EQ(checked.code, 3);
  EXPECT_EQ(checked.report["items"][0]["replicas"]["fitting"], 10);
}

TEST(Check, TheWorkersOfAJobAreWhatIsCounted) {
  const Outcome outcome =
      RunFedquota({"check", "-f", SourcePath("manifests/examples/flink.yaml"), "--quota", "-", "-n", "team-a"},
                  Quota({{"cpu", "8"}}).dump());
  EXPECT_THAT(outcome.out, HasSubstr("3 of 4 taskmanager replicas would fit"));
}

TEST(Check, AMistakeInThePipelineDoesNotPass) {
  const auto error = [](const Checked& checked) { return checked.code == 1 ? checked.err : ""; };
  EXPECT_THAT(error(Check({kTen}, {})), HasSubstr("no object"));
  EXPECT_THAT(error(Check({Deployment("a", 1)}, {Deployment("b", 1)})), HasSubstr("has no FederatedResourceQuota"));
  EXPECT_THAT(error(Check({kTen}, {With(Deployment("a", 1), "metadata: {namespace: other}")})),
              HasSubstr("no quota is given for namespace other"));
  EXPECT_THAT(error(Check({kTen}, {Deployment("a", 1, "lots")})), HasSubstr("requests.cpu"));
  EXPECT_THAT(error(Check({Quota({{"cpus", "1"}})}, {Deployment("a", 1)})), HasSubstr("unknown resource name"));
}

}  // namespace
}  // namespace fedquota::test
