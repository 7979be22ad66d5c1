// What happens to a write whose cost is not known.

#include <gmock/gmock.h>

#include "tests/support/works.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kPreserving = "spec: {preserveResourcesOnDeletion: true}";

Json Refusing(const Strings& limits) { return Annotated(Quota(limits), quota::kUncountedAnnotation, "refuse"); }

Json Bare(int replicas) { return Deployment("web", replicas, Yaml("containers: [{name: app, image: app}]")); }

class Uncounted : public testing::Test, public World {};

TEST_F(Uncounted, AContainerWithoutALimitedRequestDrawsAWarningByDefault) {
  Given({Quota({{"cpu", "4"}, {"limits.memory", "1Gi"}, {"pods", "30"}})});
  const quota::Verdict verdict = Apply(Bare(20));
  EXPECT_TRUE(verdict.admitted());
  EXPECT_THAT(verdict.warnings, ElementsAre("uncounted by quota: budget, because a container does not specify "
                                            "cpu,limits.memory (fedquota.io/uncounted: warn)"));
}

TEST_F(Uncounted, ItIsRefusedOnRequestButCanAlwaysBeShrunkOrMended) {
  Given({Bare(20), Refusing({{"cpu", "4"}})});
  EXPECT_THAT(Apply(Bare(21)).message, HasSubstr("does not specify cpu (fedquota.io/uncounted: refuse)"));
  EXPECT_TRUE(Fits(Bare(4)));
  EXPECT_THAT(Apply(Deployment("web", 4)).warnings, IsEmpty());
  EXPECT_FALSE(Fits(Bare(4)));
}

TEST_F(Uncounted, ALimitAZeroOrAFigureForThePodIsEnoughAndEveryContainerNeedsOne) {
  Given({Refusing({{"cpu", "4"}})});
  const auto fits = [&](const std::string& spec) {
    return Admit(Deployment("web", 1, Yaml(spec)), true).verdict.admitted();
  };
  EXPECT_TRUE(fits("containers: [{name: a, resources: {limits: {cpu: 1}}}]"));
  EXPECT_TRUE(fits("containers: [{name: a, resources: {requests: {cpu: 0}}}]"));
  EXPECT_TRUE(fits("{resources: {requests: {cpu: 1}}, containers: [{name: a}]}"));
  EXPECT_FALSE(fits("containers: [{name: a, resources: {requests: {cpu: 1}}}, {name: b}]"));
  EXPECT_FALSE(fits("{initContainers: [{name: b}], containers: [{name: a, resources: {requests: {cpu: 1}}}]}"));
}

TEST_F(Uncounted, AQuotaThatDoesNotSelectThePodsOrOnlyAuditsRefusesNothing) {
  Given({Annotated(Refusing({{"cpu", "4"}}), quota::kScopeAnnotation,
                   R"({"matchExpressions": [{"scopeName": "NotBestEffort", "operator": "Exists"}]})")});
  EXPECT_THAT(Admit(Bare(1), true).verdict.warnings, IsEmpty());
  Given({Annotated(Refusing({{"cpu", "4"}}), quota::kModeAnnotation, "audit")});
  EXPECT_EQ(Apply(Bare(1)).outcome, quota::Outcome::kAudited);
}

TEST_F(Uncounted, AnOverrideThatRemovesARequestIsRefusedAndATemplatesOwnWorkIsNot) {
  const Json web = Deployment("web", 2);
  Given({Refusing({{"cpu", "4"}}), web, BindingOf(web, {{"m1", 2}})});
  EXPECT_FALSE(Fits(WorkOf(Bare(2), "m1")));
  Force(Bare(2));
  EXPECT_TRUE(Fits(WorkOf(Bare(2), "m1")));
}

TEST_F(Uncounted, ItAppliesToAPolicyAndABindingThatLeaveCopiesBehind) {
  const Json web = Deployment("web", 2);
  Given({Refusing({{"cpu", "4"}}), web});
  EXPECT_THAT(Apply(With(PolicyFor(web, {{"m1", 1}}), kPreserving)).message, HasSubstr("preserveResourcesOnDeletion"));
  EXPECT_THAT(Apply(With(BindingOf(web, {{"m1", 2}}), kPreserving)).message, HasSubstr("preserveResourcesOnDeletion"));
  const Json settings = With(Named("v1", "ConfigMap", "settings"), "spec: {replicas: 0}");
  EXPECT_TRUE(Admit(With(PolicyFor(settings, {{"m1", 1}}), kPreserving)).verdict.admitted());
  EXPECT_TRUE(Fits(With(BindingOf(settings, {{"m1", 0}}), kPreserving)));
}

TEST_F(Uncounted, ItAppliesWhenAScriptFails) {
  Force(Customization("example.com/v1", "Widget", {{"replicaResource", "function GetReplicas(o) error('no') end"}}));
  Given({Refusing({{"cpu", "4"}})});
  EXPECT_THAT(Apply(With(Named("example.com/v1", "Widget", "w"), "spec: {}")).message, HasSubstr("its script failed"));
}

TEST_F(Uncounted, AnotherValueOfTheAnnotationIsRefused) {
  EXPECT_THAT(Apply(Annotated(Quota({{"cpu", "4"}}), quota::kUncountedAnnotation, "deny")).message,
              HasSubstr("neither warn nor refuse"));
}

}  // namespace
}  // namespace fedquota::test
