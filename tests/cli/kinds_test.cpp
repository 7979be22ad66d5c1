// What `cost` and `check` make of each kind, and of kinds that they do not know.

#include "quota/cost/kinds/kinds.h"

#include <gmock/gmock.h>

#include "quota/model/resource_names.h"
#include "tests/support/kind_fixtures.h"
#include "tests/support/paths.h"
#include "tests/support/process.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

Outcome CostAsJson(const std::string& yaml) { return RunFedquota({"cost", "-f", "-", "-o", "json"}, yaml); }

TEST(KindFixtures, EachCostsWhatItsOperatorWouldRun) {
  const Outcome outcome = RunFedquota({"cost", "-f", KindFixturesFolder(), "-o", "json"});
  ASSERT_EQ(outcome.code, 0) << outcome.err;
  const Json report = Json::parse(outcome.out);
  std::map<std::string, Json> charges;
  for (const Json& item : report["items"])
    charges[TextAt(item, {"kind"}) + '/' + TextAt(item, {"name"})] = item["charge"];
  for (const KindFixture& fixture : KindFixtures()) {
    for (const auto& [key, amount] : fixture.cost) {
      EXPECT_EQ(charges.at(fixture.Name()).value(quota::ClassifyQuotaKey(key).resource, "0"), amount)
          << key << " of " << fixture.Name();
    }
  }
}

TEST(KindFixtures, TheManualHasARowForEachKind) {
  const std::string manual = Slurp(SourcePath("docs/kinds.md"));
  for (const quota::Kind& kind : quota::BuiltInKinds()) {
    EXPECT_THAT(manual, testing::ContainsRegex("\n\\| [^|]*\\b" + std::string(kind.kind) + "\\b[^|]*\\|")) << kind.kind;
  }
}

// The containers of every template are moved up a level, as a slip of indentation would.
TEST(KindFixtures, AMisindentedTemplateIsAnErrorAndNotFree) {
  const std::function<bool(Json&)> slip = [&](Json& value) {
    const bool holds = value.is_object() && !At(value, {"spec", "containers"}).is_null();
    if (holds) value = Json(value["spec"]);
    bool any = holds;
    for (Json& item : value) any |= !holds && item.is_structured() && slip(item);
    return any;
  };
  int slipped = 0;
  for (KindFixture& fixture : KindFixtures()) {
    if (fixture.cost.empty() || !slip(fixture.object)) continue;
    EXPECT_THAT(CostAsJson(fixture.object.dump()).err, HasSubstr("spec: is required")) << fixture.Name();
    ++slipped;
  }
  EXPECT_GT(slipped, 30);
}

TEST(KindFixtures, WhatCannotBeKnownFromTheManifestIsSaid) {
  const Strings warnings = {
      {"{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, spec: {runtimeRef: {name: gone}}}", "its runtime"},
      {"{apiVersion: argoproj.io/v1alpha1, kind: Rollout, spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, "
       "name: gone}}}",
       "workloadRef"},
      {"{apiVersion: kubevirt.io/v1, kind: VirtualMachine, spec: {running: true, instancetype: {name: u1}, template: "
       "{spec: {domain: {}}}}}",
       "instancetype"},
      {"{apiVersion: serving.knative.dev/v1, kind: Service, spec: {template: {spec: {containers: [{}]}}}}",
       "max-scale"},
      {"{apiVersion: serving.kserve.io/v1beta1, kind: InferenceService, spec: {predictor: {model: {}}}}",
       "maxReplicas"},
      {"{apiVersion: flink.apache.org/v1beta1, kind: FlinkDeployment, spec: {taskManager: {replicas: 1}}}",
       "number-of-slots.max"},
      {"{apiVersion: example.com/v1, kind: Widget, spec: {deep: [{template: {spec: {containers: [{}]}}}]}}",
       "Widget.example.com describes pods"},
      {"{apiVersion: example.com/v1, kind: Database, spec: {resources: {requests: {memory: 1Gi}}}}", "describes pods"},
      {"{apiVersion: flow.volcano.sh/v1alpha1, kind: JobFlow, spec: {flows: []}}", "describes pods"}};
  for (const auto& [yaml, warning] : warnings) EXPECT_THAT(CostAsJson(Yaml(yaml).dump()).err, HasSubstr(warning));
  EXPECT_EQ(CostAsJson("{apiVersion: example.com/v1, kind: Certificate, metadata: {name: c}, spec: {names: [a]}}").err,
            "");
}

TEST(KindFixtures, WhatAnObjectInTheInputOwnsIsNotCountedAgain) {
  const auto owned = [](Json object, const Json& owner) {
    object["metadata"]["ownerReferences"] = {{{"apiVersion", owner["apiVersion"]},
                                              {"kind", owner["kind"]},
                                              {"name", owner["metadata"]["name"]},
                                              {"uid", "u"}}};
    return object;
  };
  const Json web = Deployment("web", 3);
  const Json set = owned(With(Deployment("web-1", 3), "kind: ReplicaSet"), web);
  Json all = {{"apiVersion", "v1"}, {"kind", "List"}, {"items", {set, web}}};
  for (const char* name : {"a", "b", "c"}) all["items"].push_back(owned(Pod(name, PodSpec("1")), set));
  EXPECT_THAT(RunFedquota({"cost", "-f", "-"}, all.dump()).out, testing::ContainsRegex("TOTAL +3 +3 "));
  const TempDir dir;
  EXPECT_EQ(
      RunFedquota({"check", "-f", "-", "--quota", dir.Write("q.json", Quota({{"cpu", "3"}}).dump())}, all.dump()).code,
      0);

  const Json a = Deployment("a", 1);
  EXPECT_THAT(RunFedquota({"cost", "-f", "-"}, owned(a, web).dump() + owned(web, a).dump()).out,
              testing::ContainsRegex("TOTAL +4 +4 "))
      << "owners of each other";
}

}  // namespace
}  // namespace fedquota::test
