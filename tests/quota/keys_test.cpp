// What each of a quota's keys counts, and what is said of one that can never match.

#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/budgets.h"
#include "tests/support/works.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

class Keys : public testing::Test, public World {
 protected:
  Keys() {
    service().watches.SetServed(std::make_shared<quota::ServedResources>(
        quota::ServedResources{{{"deployments.apps", {"apps", "Deployment"}},
                                {"pods", {"", "Pod"}},
                                {"mice.example.com", {"example.com", "Mouse"}}}}));
  }

  std::string Said(const Json& object) {
    const quota::Verdict verdict = Admit(object, true).verdict;
    return verdict.message + Join(verdict.warnings, "\n");
  }
};

Json DependencyBinding(const std::string& kind, const std::string& required_by) {
  return With(BindingOf(With(Named("v1", kind, "d"), "spec: {replicas: 0}"), {}),
              "spec: {clusters: null, placement: null, replicaRequirements: null, requiredBy: [{name: web, clusters: " +
                  required_by + "}]}");
}

TEST_F(Keys, OneThatCanNeverMatchDrawsAWarningWithTheNearestThatWould) {
  const Strings nearest = {
      {"count/deployments", "count/deployments.apps"},
      {"count/deployment.apps", "count/deployments.apps"},
      {"count/deployments.app", "count/deployments.apps"},
      {"count/mouses.example.com", "count/mice.example.com"},
      {"nic.deviceclass.resource.k8s.io/device", "nic.deviceclass.resource.k8s.io/devices"},
      {"fast.storageclass.storage.k8s.io/request.storage", "fast.storageclass.storage.k8s.io/requests.storage"},
      {"limits.memroy", "limits.memory"},
      {"gpu", "nvidia.com/gpu"}};
  for (const auto& [key, right] : nearest) {
    EXPECT_THAT(Said(Quota({{key, "0"}})), HasSubstr("(did you mean " + right + "?)"));
    EXPECT_EQ(Said(Quota({{right, "0"}})), "");
  }
  EXPECT_THAT(Said(Quota({{"count/zebras.example.org", "0"}})), HasSubstr("no such namespaced resource is served"));
}

TEST_F(Keys, SoDoesAnAnnotation) {
  for (const char* name : {"fedquota.io/mdoe", "fedqouta.io/mode"}) {
    EXPECT_THAT(Said(Annotated(Quota({{"cpu", "1"}}), name, "audit")), HasSubstr("(did you mean fedquota.io/mode?)"));
  }
  EXPECT_THAT(Said(With(Quota({{"cpu", "1"}}), "metadata: {labels: {fedquota.io/mode: audit}}")),
              HasSubstr("as a label"));
  EXPECT_EQ(Said(Annotated(Quota({{"cpu", "1"}}), "example.com/mode", "audit")), "");
}

TEST_F(Keys, ACountGoesByTheNameThatTheServerGives) {
  Given({Quota({{"count/mice.example.com", "1"}})});
  const auto mouse = [](const char* name) {
    return BindingOf(With(Named("example.com/v1", "Mouse", name), "spec: {}"), {{"m1", 1}});
  };
  EXPECT_TRUE(Fits(mouse("a")));
  EXPECT_FALSE(Fits(mouse("b")));
}

TEST_F(Keys, ACountOfPodsIsOfReplicas) {
  Given({Quota({{"count/pods", "2"}})});
  EXPECT_THAT(Apply(Deployment("web", 5)).message, HasSubstr("requested: count/pods=5"));
}

TEST_F(Keys, EachClusterThatGetsADependencyHasACopy) {
  const Json claim = With(Named("v1", "PersistentVolumeClaim", "d"),
                          "spec: {storageClassName: fast, resources: {requests: {storage: 4Gi}}}");
  Given({Quota({{"secrets", "2"}, {"requests.storage", "10Gi"}}), claim});
  for (const char* kind : {"Secret", "PersistentVolumeClaim"}) {
    EXPECT_TRUE(Fits(DependencyBinding(kind, "[{name: m1}, {name: m2}]")));
    EXPECT_FALSE(Fits(DependencyBinding(kind, "[{name: m1}, {name: m2}, {name: m3}]")));
  }
  EXPECT_EQ(Used("secrets") + ' ' + Used("requests.storage"), "2 8Gi");
  EXPECT_TRUE(Fits(With(claim, "spec: {resources: {requests: {storage: 5Gi}}}")));
  EXPECT_FALSE(Fits(Overridden(WorkOf(claim, "m1"), "spec: {resources: {requests: {storage: 6Gi}}}")));
}

TEST_F(Keys, AClaimWithoutAClassIsUncountedUnderAClassKey) {
  const Json claim = With(Named("v1", "PersistentVolumeClaim", "d"), "spec: {resources: {requests: {storage: 4Gi}}}");
  Given({Quota({{"requests.storage", "10Gi"}})});
  EXPECT_EQ(Said(claim), "");
  Given({Quota({{"fast.storageclass.storage.k8s.io/requests.storage", "1Gi"}})});
  EXPECT_THAT(Said(claim), HasSubstr("a claim has no storageClassName"));
}

TEST_F(Keys, ABindingWithNoFigureForALimitedKeyIsUncounted) {
  Given({Annotated(Quota({{"cpu", "10"}, {"limits.cpu", "2"}}), quota::kUncountedAnnotation, "refuse")});
  EXPECT_THAT(Apply(Binding("b", 2)).message, HasSubstr("its binding does not specify limits.cpu"));
  EXPECT_TRUE(Fits(Binding("b", 0)));
}

TEST_F(Keys, TheStatusHasWholeNumbersWhereKarmadaWantsThem) {
  const std::string fast = "flavor.fedquota.io/fast";
  Given({With(Flavor("fast"), "spec: {resource: cpu}"), Quota({{fast, "2"}, {"cpu", "2"}}), Binding("b", 1, "500m")});
  const quota::ResourceList used =
      service().reports.StatusUpdateOf({quota::LimitId::Kind::kQuota, "budget", "team"}).value().status.overall.used;
  EXPECT_EQ(used.at(fast), quota::Quantity::Of(1));
  EXPECT_EQ(used.at("cpu"), quota::Quantity::Milli(500));
  EXPECT_TRUE(Fits(Binding("c", 3, "500m"))) << "the limit goes by the exact figure";
}

TEST_F(Keys, AScriptCannotLowerABuiltInRuleOrHideTheEnd) {
  Force(Customization(
      "batch.volcano.sh/v1alpha1", "Job",
      {{"replicaResource",
        "function GetReplicas(o) return o.spec.tasks[1].replicas, {resourceRequest = {cpu = '5'}} end"}}));
  Json job = With(Named("batch.volcano.sh/v1alpha1", "Job", "j"), "spec: {tasks: [{replicas: 1}, {replicas: 8}]}");
  job["spec"]["tasks"][0]["template"]["spec"] = PodSpec("1");
  job["spec"]["tasks"][1]["template"]["spec"]["containers"] =
      Json::array({Container("c", {}, {{"nvidia.com/gpu", "8"}})});
  Given({Lenient(Quota({{"cpu", "10"}, {"nvidia.com/gpu", "64"}})), job, BindingOf(job, {{"m1", 1}})});
  EXPECT_EQ(Used() + ' ' + Used("nvidia.com/gpu"), "5 64");
  Force(With(job, "status: {state: {phase: Completed}}"));
  EXPECT_EQ(Used() + ' ' + Used("nvidia.com/gpu"), "0 0");
}

}  // namespace
}  // namespace fedquota::test
