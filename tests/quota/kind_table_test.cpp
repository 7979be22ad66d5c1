#include <fstream>
#include <set>

#include "quota/cost/kinds/kinds.h"
#include "tests/support/paths.h"
#include "tests/support/pricing.h"

namespace fedquota::test {
namespace {

TEST(KindTable, TheChartHasItsResources) {
  std::map<std::string, std::set<std::string>> groups;
  for (const quota::Kind& kind : quota::BuiltInKinds()) groups[std::string(kind.group)].emplace(kind.resource);
  std::string text = "# Written by scripts/chart-kinds. Change quota/cost/kinds/kinds.cpp, not this file.\n";
  for (const auto& [group, resources] : groups) {
    text += Quoted(group) + ": [" + Join({resources.begin(), resources.end()}, ", ") + "]\n";
  }
  const std::string path = SourcePath("manifests/chart/files/kinds.yaml");
  if (std::getenv("FEDQUOTA_WRITE_CHART_KINDS") != nullptr) std::ofstream(path) << text;
  EXPECT_EQ(Slurp(path), text) << "run scripts/chart-kinds, and then scripts/render-base";
}

TEST(KindTable, AKindWithoutARuleMayBeDividedButIsNotBuiltIn) {
  EXPECT_TRUE(quota::KarmadaDivides("apps.kruise.io", "BroadcastJob"));
  EXPECT_EQ(quota::FindKind("apps.kruise.io", "BroadcastJob"), nullptr);
  EXPECT_TRUE(quota::KarmadaDivides("batch", "Job"));
  EXPECT_FALSE(quota::KarmadaDivides("batch.volcano.sh", "Job"));
}

TEST(KindTable, TheStatusThatIsGivenCountsAndTheObjectsOwnDoesNot) {
  const auto read = [](const char* group, const char* kind, const Json& object, const std::string& status) {
    quota::Document document(Json{{"object", object}, {"status", Yaml(status)}});
    quota::Workload workload;
    quota::Findings findings;
    quota::FindKind(group, kind)->rule({document.Root()["object"], document.Root()["status"], {}}, workload, findings);
    return workload;
  };
  const std::string complete = "{conditions: [{type: Complete, status: 'True'}]}";
  EXPECT_TRUE(read("batch", "Job", Job("j", 1), complete).finished);
  EXPECT_FALSE(read("batch", "Job", With(Job("j", 1), "status: " + complete), "{active: 1}").finished);
  EXPECT_EQ(read("apps", "DaemonSet", Deployment("d", 1), "{desiredNumberScheduled: 7}").reported_copies, 7);
  const Json pod = Pod("p", {{"containers", Json::array({Container("a", {{"cpu", "1"}})})}});
  EXPECT_EQ(read("", "Pod", pod, "{containerStatuses: [{name: a, resources: {requests: {cpu: 3}}}]}")
                .sets.at(0)
                .cost["requests.cpu"],
            quota::Quantity::Of(3));
}

}  // namespace
}  // namespace fedquota::test
