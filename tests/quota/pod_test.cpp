#include "tests/support/pricing.h"

namespace fedquota::test {
namespace {

using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;

Priced PodOf(const std::string& spec, int replicas = 1) { return Priced(Deployment("d", replicas, Yaml(spec))); }

TEST(PodCost, SidecarsCountInOrder) {
  const std::string sidecar = "{name: s, restartPolicy: Always, resources: {requests: {cpu: 2}}}";
  const std::string init = "{name: i, resources: {requests: {cpu: 2}}}";
  const std::string app = "containers: [{name: a, resources: {requests: {cpu: 1}}}]";
  EXPECT_EQ(PodOf("{initContainers: [" + sidecar + ',' + init + "], " + app + '}')({"cpu"}), "4");
  EXPECT_EQ(PodOf("{initContainers: [" + init + ',' + sidecar + "], " + app + '}')({"cpu"}), "3");
}

TEST(PodCost, OverheadIsAddedToRequestsAndToLimitsThatAreSet) {
  const Priced pod = PodOf(
      "{overhead: {cpu: 50m, memory: 200Mi}, containers: [{resources: {requests: {cpu: 1}, limits: {memory: 2Gi}}}]}");
  EXPECT_EQ(pod({"cpu", "memory", "limits.cpu", "limits.memory"}), "1050m 2248Mi 0 2248Mi");
}

TEST(PodCost, PodLevelResourcesReplaceTheContainersButAreNoDiscount) {
  EXPECT_EQ(PodOf("{resources: {requests: {cpu: 4}}, containers: [{resources: {requests: {cpu: 1, memory: 1Gi}}}]}",
                  2)({"cpu", "memory"}),
            "8 2Gi");
  EXPECT_EQ(PodOf("{resources: {requests: {cpu: 0}}, containers: [{resources: {requests: {cpu: 8}}}]}")({"cpu"}), "8");
}

TEST(PodCost, RequestsAreDefaultedFromLimits) {
  EXPECT_EQ(
      PodOf("containers: [{resources: {limits: {cpu: 2, memory: 1Gi}, requests: {memory: 0}}}]")({"cpu", "memory"}),
      "2 0");
  EXPECT_EQ(PodOf("{resources: {limits: {cpu: 4, memory: 4Gi}}, containers: [{resources: {requests: {cpu: 1}}}]}")(
                {"cpu", "memory"}),
            "1 4Gi");
  EXPECT_EQ(PodOf("containers: [{resources: {requests: {cpu: 100u}}}]", 3)({"cpu"}), "3m");
}

TEST(PodCost, AResizeCountsTheGreatestOfSpecActualAndAllocated) {
  const Json pod = With(Pod("p", PodSpec("2")), R"(
    metadata: {generation: 2}
    status:
      containerStatuses: [{name: app, allocatedResources: {cpu: 1, memory: 3Gi}, resources: {requests: {cpu: 1, memory: 1Gi}}}])");
  EXPECT_EQ(Priced(pod)({"cpu", "memory"}), "2 3Gi");
  const std::string infeasible =
      "status: {conditions: [{type: PodResizePending, reason: Infeasible, observedGeneration: ";
  EXPECT_EQ(Priced(With(pod, infeasible + "2}]}"))({"cpu"}), "1");
  EXPECT_EQ(Priced(With(pod, infeasible + "1}]}"))({"cpu"}), "2");
  EXPECT_EQ(Priced(With(pod, "status: {phase: Succeeded}"))({"cpu", "pods"}), "0 0");
}

TEST(PodCost, AResizeDownOfTheWholePodIsCreditedWhenItsStatusShowsIt) {
  const Json pod = Pod("p", Yaml("{resources: {requests: {cpu: 1}}, containers: [{name: app}]}"));
  const auto with = [&](const std::string& allocated, const std::string& actual) {
    return Priced(With(pod, "status: {allocatedResources: {cpu: " + allocated +
                                "}, resources: {requests: {cpu: " + actual + "}}}"))({"cpu"});
  };
  EXPECT_EQ(with("4", "4"), "4");
  EXPECT_EQ(with("1", "4"), "4");
  EXPECT_EQ(with("1", "1"), "1");
}

TEST(PodCost, ABadValueIsNamedAndTheRestStillCounts) {
  EXPECT_EQ(PodOf("containers: [{resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: -4}}}]")({"cpu"}),
            R"(1 spec.template.spec.containers[1].resources.requests.cpu: "-4" must not be negative)");
}

TEST(DownwardApi, HugepagesAreBytesOverTheDivisorRoundedUp) {
  const auto reading = [](const std::string& reference) {
    return PodOf(
        "containers: [{name: a, resources: {limits: {hugepages-2Mi: 100Mi}}, env: [{name: V, valueFrom: "
        "{resourceFieldRef: " +
        reference + "}}]}]");
  };
  for (const auto& [divisor, value] :
       Strings{{"0", "104857600"}, {"1", "104857600"}, {"1Mi", "100"}, {"1M", "105"}, {"1Gi", "1"}}) {
    for (const std::string side : {"requests", "limits"}) {
      const Priced pod =
          reading(("{resource: " + side).append(".hugepages-2Mi, divisor: ").append(divisor).append("}"));
      EXPECT_THAT(pod.reading.findings.notes, Contains(EndsWith("of container a = " + value)));
      EXPECT_EQ(pod.Warnings(), "");
    }
  }
  const Priced other_size = reading("{resource: limits.hugepages-1Gi}");
  EXPECT_THAT(other_size.reading.findings.notes, Contains(EndsWith(" = 0")));
  EXPECT_THAT(other_size.Warnings(), HasSubstr("does not request that size"));
}

TEST(DownwardApi, VolumesAreEvaluatedToo) {
  const Priced pod = PodOf(R"(
    containers: [{name: a}]
    volumes:
      - projected: {sources: [{downwardAPI: {items: [{path: f, resourceFieldRef: {containerName: a, resource: limits.hugepages-2Mi}}]}}]})");
  EXPECT_THAT(pod.Warnings(), HasSubstr("file f reads limits.hugepages-2Mi of container a"));
}

}  // namespace
}  // namespace fedquota::test
