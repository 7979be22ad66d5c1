#include "quota/model/size_caps.h"
#include "tests/support/pricing.h"

namespace fedquota::test {
namespace {

using quota::Quantity;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

std::string Numbered(const std::string& prefix, int number) { return prefix + std::to_string(number); }

template <typename Make>
Json ListOf(int count, Make make) {
  Json list = Json::array();
  for (int i = 0; i < count; ++i) list.push_back(make(i));
  return list;
}

// These sort before "cpu".
Strings Names(int count, Strings others = {}) {
  for (int i = 0; i < count; ++i) others[Numbered("a.example/r", i)] = "1";
  return others;
}

Json WithContainers(const Json& containers) { return Deployment("d", 2, Json{{"containers", containers}}); }
Json Requesting(const Strings& requests) { return WithContainers(Json::array({Container("c", requests)})); }

Json Volcano(int tasks, int classes = 1) {
  Json job = Named("batch.volcano.sh/v1alpha1", "Job", "j");
  job["spec"]["tasks"] = ListOf(tasks, [&](int i) {
    Json spec = PodSpec("1");
    spec["priorityClassName"] = Numbered("p", i % classes);
    return Json{{"replicas", 3}, {"template", {{"spec", spec}}}};
  });
  return job;
}

Json OnClusters(int count) {
  Clusters clusters;
  for (int i = 0; i < count; ++i) clusters[Numbered("m", i)] = 2;
  return Binding("b", {{"cpu", "1"}}, clusters);
}

std::vector<std::string> PastLimit(const Priced& priced) {
  std::vector<std::string> problems;
  for (const quota::Problem& problem : priced.reading.problems) {
    if (problem.past_limit) problems.push_back(problem.ToString());
  }
  return problems;
}

std::vector<std::string> PastLimit(const Json& object) { return PastLimit(Priced(object)); }

quota::Amounts Cost(const Priced& priced) {
  const quota::Object& object = priced.reading.object;
  const quota::Placement placement(object.As<quota::Workload>(), object.As<quota::Binding>());
  return ByResource(placement.bound() ? placement.Stored() : placement.Projected());
}

TEST(Limits, ResourceNamesCountOnceAcrossContainersRequestsAndLimits) {
  const Json full = Container("a", Names(32), Names(32));
  EXPECT_THAT(PastLimit(WithContainers({full, Container("b", Names(32))})), IsEmpty());
  EXPECT_THAT(PastLimit(WithContainers({full, Container("b", {{"cpu", "1"}})})),
              ElementsAre("spec: has 33 different resource names; the limit is 32"));
  EXPECT_THAT(PastLimit(Binding("b", Names(33), {{"m1", 1}})),
              ElementsAre("spec: has 33 different resource names; the limit is 32"));
}

TEST(Limits, AStoredObjectWithTooManyNamesStillPaysForCpuMemoryAndHugepages) {
  const quota::Amounts cost =
      Cost(Priced(Requesting(Names(8000, {{"cpu", "3"}, {"memory", "5"}, {"hugepages-2Mi", "7"}}))));
  EXPECT_EQ(cost["requests.cpu"], Quantity::Of(6));
  EXPECT_EQ(cost["requests.memory"], Quantity::Of(10));
  EXPECT_EQ(cost["requests.hugepages-2Mi"], Quantity::Of(14));
  EXPECT_EQ(cost["requests.a.example/r0"], Quantity::Of(2));
  EXPECT_EQ(cost["pods"], Quantity::Of(2));
  EXPECT_EQ(cost.size(), 256U + 2) << "with pods and the count of Deployments";
}

TEST(Limits, OtherProblemsDoNotCrowdOneOut) {
  Strings requests = Names(33);
  for (int i = 0; i < 40; ++i) requests[Numbered("b.example/r", i)] = "much";
  EXPECT_THAT(PastLimit(Requesting(requests)), ElementsAre("spec: has 33 different resource names; the limit is 32"));
}

TEST(Limits, TooManyContainersAreAllCharged) {
  const auto pod = [](int count) {
    return WithContainers(ListOf(count, [](int i) { return Container(Numbered("c", i), {{"cpu", "1"}}); }));
  };
  EXPECT_THAT(PastLimit(pod(128)), IsEmpty());
  const Priced wide(pod(2000));
  EXPECT_THAT(PastLimit(wide), ElementsAre("spec.template.spec: has 2000 containers; the limit is 128"));
  EXPECT_EQ(Cost(wide)["requests.cpu"], Quantity::Of(4000));
}

TEST(Limits, TooManyPodSetsAreAllCharged) {
  EXPECT_THAT(PastLimit(Volcano(128, 16)), IsEmpty());
  EXPECT_THAT(PastLimit(Volcano(17, 17)), ElementsAre("spec: has 17 different priority classes; the limit is 16"));
  const Priced wide(Volcano(1500, 2));
  EXPECT_THAT(PastLimit(wide), ElementsAre("spec: has 1500 pod sets or components; the limit is 128"));
  EXPECT_EQ(Cost(wide)["requests.cpu"], Quantity::Of(4500));
  EXPECT_EQ(Cost(wide)["pods"], Quantity::Of(4500));
  EXPECT_EQ(wide.reading.object.As<quota::Workload>()->sets.size(), 1024U + 2) << "one more for each class";
}

TEST(Limits, WhatAScriptReturnsIsHeldToThemToo) {
  quota::Scripts scripts;
  scripts.Add({"example.com/v1", "Widget", "", R"(function GetComponents(object)
      local all = {}
      for i = 1, 129 do all[i] = {name = "c" .. i, replicas = 1, replicaRequirements = {resourceRequest = {cpu = "2"}}} end
      return all
    end)"});
  const Priced widget(With(Named("example.com/v1", "Widget", "w"), "spec: {size: 1}"), scripts);
  EXPECT_THAT(PastLimit(widget), ElementsAre("spec: has 129 pod sets or components; the limit is 128"));
  EXPECT_EQ(Cost(widget)["requests.cpu"], Quantity::Of(258));
}

TEST(Limits, PlacedEvictedAndRequiredClustersCountTogether) {
  Json binding = With(OnClusters(1023), "spec: {gracefulEvictionTasks: [{fromCluster: m0}, {fromCluster: e}]}");
  EXPECT_THAT(PastLimit(binding), IsEmpty());
  EXPECT_THAT(PastLimit(With(binding, "spec: {requiredBy: [{clusters: [{name: m1}, {name: r}]}]}")),
              ElementsAre("spec: has 1025 clusters; the limit is 1024"));
  binding["spec"]["gracefulEvictionTasks"] = ListOf(1025, [](int /*i*/) { return Json{{"fromCluster", "e"}}; });
  EXPECT_THAT(PastLimit(binding),
              ElementsAre("spec.gracefulEvictionTasks: has 1025 eviction tasks; the limit is 1024"));
}

TEST(Limits, ClustersPastTheLimitKeepTheirReplicasAndCopies) {
  const Priced divided(OnClusters(9000));
  EXPECT_THAT(PastLimit(divided), ElementsAre("spec.clusters: has 9000 clusters; the limit is 1024"));
  EXPECT_EQ(Cost(divided)["requests.cpu"], Quantity::Of(18000));
  EXPECT_EQ(quota::Placement(nullptr, divided.reading.object.As<quota::Binding>()).Stored().size(), 2U * 1025 + 1)
      << "cpu and pods on each named cluster and on the unnamed one, and the count of objects";
  const Priced copied(
      With(OnClusters(2000), "spec: {components: [{replicas: 3, replicaRequirements: {resourceRequest: {cpu: 1}}}]}"));
  EXPECT_EQ(Cost(copied)["requests.cpu"], Quantity::Of(6000));
}

TEST(Limits, ALongNameIsShortenedAndStaysDistinct) {
  const std::string longest(317, 'x');
  const std::string cause = ": has 318 bytes in a name; the limit is 317";
  EXPECT_THAT(PastLimit(Binding("b", {{longest, "1"}}, {{longest, 1}})), IsEmpty());
  EXPECT_THAT(PastLimit(Binding("b", {{"cpu", "1"}}, {{longest + 'x', 1}})),
              ElementsAre("spec.clusters[0].name" + cause));
  EXPECT_THAT(PastLimit(Requesting({{longest + 'x', "1"}})), ElementsAre("spec" + cause));
  EXPECT_THAT(PastLimit(With(Deployment("d", 1), "spec: {template: {spec: {priorityClassName: x" + longest + "}}}")),
              ElementsAre("spec" + cause));
  EXPECT_EQ(quota::Shortened(longest), longest);
  EXPECT_NE(quota::Shortened(longest + 'a'), quota::Shortened(longest + 'b'));
  EXPECT_LE(quota::Shortened(std::string(100'000, '\x01')).size(), 317U);
}

TEST(Limits, APodNamesOnlySoManyClaimTemplates) {
  Json spec = PodSpec("1");
  spec["resourceClaims"] = ListOf(33, [](int /*i*/) { return Json{{"resourceClaimTemplateName", "t"}}; });
  EXPECT_THAT(PastLimit(Pod("p", spec)), ElementsAre("spec: has 33 claim templates in a pod; the limit is 32"));
}

TEST(Limits, AQuotaWithTooManyKeysStillLimitsCpu) {
  EXPECT_THAT(PastLimit(Quota(Names(256))), IsEmpty());
  const Priced wide(Quota(Names(3000, {{"cpu", "4"}})));
  EXPECT_THAT(PastLimit(wide), ElementsAre("spec.overall: has 3001 keys; the limit is 256"));
  const std::vector<quota::KeyLimit>& limits = wide.reading.object.As<quota::QuotaSpec>()->overall;
  EXPECT_EQ(limits.size(), 2048U);
  EXPECT_THAT(limits, Contains(quota::KeyLimit{"cpu", "requests.cpu", Quantity::Of(4)}));

  Json assigned = Quota({{"cpu", "4"}});
  assigned["spec"]["staticAssignments"] = ListOf(1025, [](int i) { return Json{{"clusterName", Numbered("m", i)}}; });
  EXPECT_THAT(PastLimit(assigned), ElementsAre("spec.staticAssignments: has 1025 assignments; the limit is 1024"));
}

TEST(Limits, AClaimNamesOnlySoManyResourcesAndHints) {
  const auto claim = [](int capacities) {
    Strings names;
    for (int i = 0; i < capacities; ++i) names[Numbered("c", i)] = "1";
    return Claim("c", "nic", 1, names);
  };
  EXPECT_THAT(PastLimit(claim(31)), IsEmpty());
  EXPECT_THAT(PastLimit(claim(32)),
              ElementsAre("spec.devices.requests: has 33 different resource names; the limit is 32"));
  const quota::Amounts cost = Priced(claim(1000)).reading.object.As<quota::Claim>()->Cost();
  EXPECT_EQ(cost.size(), 257U);
  EXPECT_EQ(cost[quota::kClaimCount], Quantity::Of(1));
  EXPECT_EQ(cost[quota::DeviceCountName("nic")], Quantity::Of(1));

  Json hinted = claim(0);
  hinted["spec"]["devices"]["config"] = ListOf(65, [](int /*i*/) { return Json::object(); });
  EXPECT_THAT(PastLimit(hinted), ElementsAre("spec.devices.config: has 65 config entries; the limit is 64"));
}

}  // namespace
}  // namespace fedquota::test
