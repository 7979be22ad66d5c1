// What happens to a write whose cost is not known.

#include <gmock/gmock.h>

#include "tests/support/pods.h"
#include "tests/support/works.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kPreserving = "spec: {preserveResourcesOnDeletion: true}";

Json Bare(int replicas) { return Deployment("web", replicas, Yaml("containers: [{name: app, image: app}]")); }

class Uncounted : public testing::Test, public World {};

TEST_F(Uncounted, AContainerWithoutALimitedRequestIsRefusedByDefaultAndToldWhatToAdd) {
  const Json quota = Quota({{"cpu", "4"}, {"limits.memory", "1Gi"}, {"pods", "30"}});
  const std::string cause = "uncounted by quota: budget, because a container does not specify cpu,limits.memory";
  const std::string advice = "; add resources.limits.memory and resources.requests.cpu to every container";
  Given({quota});
  EXPECT_EQ(Apply(Bare(20)).message, cause + " (fedquota.io/uncounted: refuse)" + advice);
  Given({Lenient(quota)});
  const quota::Verdict verdict = Apply(Bare(20));
  EXPECT_TRUE(verdict.admitted());
  EXPECT_THAT(verdict.warnings, ElementsAre(cause + " (fedquota.io/uncounted: warn)" + advice));
}

TEST_F(Uncounted, WhatRanBeforeTheQuotaCanAlwaysBeShrunkMovedOrMended) {
  Given({Bare(20), Quota({{"cpu", "4"}})});
  EXPECT_THAT(Apply(Bare(21)).message, HasSubstr("does not specify cpu (fedquota.io/uncounted: refuse)"));
  EXPECT_TRUE(Fits(Bare(4)));
  Given(
      {BindingOf(Bare(4), {{"m1", 4}}), WorkOf(Bare(4), "m1"), BindingOf(Bare(4), {{"m2", 4}}), WorkOf(Bare(4), "m2")});
  EXPECT_THAT(Apply(Deployment("web", 4)).warnings, IsEmpty());
  EXPECT_FALSE(Fits(Bare(4)));
}

TEST_F(Uncounted, ALimitAZeroOrAFigureForThePodIsEnoughAndEveryContainerNeedsOne) {
  Given({Quota({{"cpu", "4"}})});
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
  Given({Annotated(Quota({{"cpu", "4"}}), quota::kScopeAnnotation,
                   R"({"matchExpressions": [{"scopeName": "NotBestEffort", "operator": "Exists"}]})")});
  EXPECT_THAT(Admit(Bare(1), true).verdict.warnings, IsEmpty());
  Given({Annotated(Quota({{"cpu", "4"}}), quota::kModeAnnotation, "audit")});
  EXPECT_EQ(Apply(Bare(1)).outcome, quota::Outcome::kAudited);
}

TEST_F(Uncounted, AnOverrideThatRemovesARequestIsRefusedAndATemplatesOwnWorkIsNot) {
  const Json web = Deployment("web", 2);
  Given({Quota({{"cpu", "4"}}), web, BindingOf(web, {{"m1", 2}})});
  EXPECT_FALSE(Fits(WorkOf(Bare(2), "m1")));
  Force(Bare(2));
  EXPECT_TRUE(Fits(WorkOf(Bare(2), "m1")));
}

TEST_F(Uncounted, ItAppliesToAPolicyAndABindingThatLeaveCopiesBehind) {
  const Json web = Deployment("web", 2);
  Given({Quota({{"cpu", "4"}}), web});
  EXPECT_THAT(Apply(With(PolicyFor(web, {{"m1", 1}}), kPreserving)).message, HasSubstr("preserveResourcesOnDeletion"));
  EXPECT_THAT(Apply(With(BindingOf(web, {{"m1", 2}}), kPreserving)).message, HasSubstr("preserveResourcesOnDeletion"));
  const Json settings = With(Named("v1", "ConfigMap", "settings"), "spec: {replicas: 0}");
  EXPECT_TRUE(Admit(With(PolicyFor(settings, {{"m1", 1}}), kPreserving)).verdict.admitted());
  EXPECT_TRUE(Fits(With(BindingOf(settings, {{"m1", 0}}), kPreserving)));
}

TEST_F(Uncounted, ItAppliesWhenAScriptFails) {
  Force(Customization("example.com/v1", "Widget", {{"replicaResource", "function GetReplicas(o) error('no') end"}}));
  Given({Quota({{"cpu", "4"}})});
  EXPECT_THAT(Apply(With(Named("example.com/v1", "Widget", "w"), "spec: {}")).message, HasSubstr("its script failed"));
}

TEST_F(Uncounted, CountingPodsLetsNoCopiesBeLeftBehind) {
  const Json web = Deployment("web", 2);
  Given({WithPods(Quota({{"cpu", "4"}}), "count"), web});
  EXPECT_FALSE(Fits(With(PolicyFor(web, {{"m1", 1}}), kPreserving)));
  EXPECT_FALSE(Fits(With(BindingOf(web, {{"m1", 2}}), kPreserving)));
}

TEST_F(Uncounted, WhatInstallsOthersIsToldAtApplyAndRefusedWhenItIsPropagated) {
  Given({Quota({{"cpu", "4"}})});
  for (const Json& kind : {Named("helm.toolkit.fluxcd.io/v2", "HelmRelease", "app"),
                           Named("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "app")}) {
    const Json object = With(kind, "spec: {interval: 1m, replicas: 0}");
    const quota::Verdict verdict = Admit(object).verdict;
    EXPECT_TRUE(verdict.admitted());
    EXPECT_THAT(verdict.warnings, ElementsAre(HasSubstr("makes pods on the members")));
    EXPECT_THAT(Apply(BindingOf(object, {})).message, HasSubstr("propagate what it installs instead"));
  }
}

TEST_F(Uncounted, ItIsAdmittedOnlyWherePodsAreEnforcedOnEveryClusterThatItCanReach) {
  Given({WithPods(Quota({{"cpu", "4"}}))});
  service().upkeep.SetGuarded({{"m1"}, false});
  EXPECT_FALSE(Fits(Bare(20)));
  service().upkeep.SetGuarded({{"m1"}, true});
  EXPECT_THAT(Apply(Bare(20)).warnings, IsEmpty());
  Given({BindingOf(Bare(20), {})});

  service().upkeep.SetGuarded({{"m1"}, false});
  EXPECT_THAT(Apply(BindingOf(Bare(20), {{"m1", 10}, {"m2", 10}})).message, HasSubstr("does not specify cpu"));
  EXPECT_TRUE(Fits(BindingOf(Bare(20), {{"m1", 20}})));
  EXPECT_TRUE(Fits(Bare(21)));
}

TEST_F(Uncounted, AnotherValueOfTheAnnotationIsRefused) {
  EXPECT_THAT(Apply(Annotated(Quota({{"cpu", "4"}}), quota::kUncountedAnnotation, "deny")).message,
              HasSubstr("neither warn nor refuse"));
}

}  // namespace
}  // namespace fedquota::test
