// The ledger's rules for claims and devices. Those that need a real scheduler are in e2e/devices_test.cpp.

#include <gmock/gmock.h>

#include "tests/support/waiting.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using quota::Outcome;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kGpus = "gpu.deviceclass.resource.k8s.io/devices";
constexpr const char* kGpuMemory = "gpu.deviceclass.fedquota.io/memory";

class Claims : public testing::Test {
 protected:
  // Creates the claim, then allocates it. Returns the refusal, if any.
  std::string Take(const Json& claim, const std::string& device, const Strings& consumed = {},
                   const std::string& pool = "") {
    world_.Given({claim});
    return world_.Apply(Allocated(claim, device, consumed, pool)).message;
  }
  std::string TakeSlot(const std::string& name, const std::string& context, const std::string& device = "nic-0") {
    return Take(HintedClaim(name, context), device, {{"slots", "1"}});
  }
  std::vector<std::string> Taints() {
    std::vector<std::string> taints;
    for (const quota::Taint& taint : world_.service().upkeep.PlanTaints("", world_.now()))
      taints.push_back(taint.device.device + ' ' + taint.key + '=' + taint.value);
    return taints;
  }

  World world_;
};

// A slice of pool "gpu" whose devices take from the counter mem/bytes.
Json Partitions(const std::string& name, const Strings& devices, const std::string& counter = "") {
  Json slice = With(Slice(name), "spec: {pool: {name: gpu}, devices: []}");
  for (const auto& [device, amount] : devices) {
    slice["spec"]["devices"].push_back(
        Yaml(("{name: " + device)
                 .append(", consumesCounters: [{counterSet: mem, counters: {bytes: {value: ")
                 .append(amount)
                 .append("}}}]}")));
  }
  if (!counter.empty())
    slice["spec"]["sharedCounters"] = Yaml("[{name: mem, counters: {bytes: {value: " + counter + "}}}]");
  return slice;
}

TEST_F(Claims, TheContextAndItsTotalHoldFromTheInstantOfAdmission) {
  world_.Force(Slice("nic-0", {{"slots", "16"}}));
  for (const char* name : {"a", "b", "c", "d"}) {
    world_.Given({HintedClaim(name, "subnet-a")});
    ASSERT_TRUE(world_.Admit(Allocated(HintedClaim(name, "subnet-a"), "nic-0", {{"slots", "1"}})).verdict.admitted());
  }
  EXPECT_EQ(TakeSlot("e", "subnet-a"),
            "device nic.example.com/nic-0/nic-0 in context subnet-a has too little left, total: slots=4, used: "
            "slots=4, requested: slots=1");
  EXPECT_THAT(
      TakeSlot("f", "subnet-b"),
      HasSubstr("in context subnet-a is locked until its last holder leaves, and the claim is in context subnet-b"));
  EXPECT_THAT(Take(Claim("plain", "nic", 1, {{"slots", "1"}}), "nic-0", {{"slots", "1"}}), HasSubstr("total: slots=4"));
  world_.Advance(60s);
  EXPECT_EQ(TakeSlot("f", "subnet-b"), "");
}

TEST_F(Claims, AHintCannotRaiseATotalOrNameAContextThatItsClassLacks) {
  world_.Force(Slice("nic-0", {{"slots", "16"}}));
  Json greedy = HintedClaim("a", "subnet-a", "64");
  greedy["spec"]["devices"]["requests"] = Claim("", "nic", 1, {{"slots", "17"}})["spec"]["devices"]["requests"];
  EXPECT_THAT(Take(greedy, "nic-0", {{"slots", "17"}}), HasSubstr("total: slots=16"));
  world_.Given({DeviceClass("nic", "contexts: {subnet-a: {slots: 2}}")});

  EXPECT_THAT(Take(greedy, "nic-0", {{"slots", "17"}}), HasSubstr("total: slots=2"));
  EXPECT_EQ(
      world_.Apply(HintedClaim("b", "subnet-z")).message,
      "spec.devices.config[0].opaque.parameters.context: DeviceClass nic has no context \"subnet-z\"; it has subnet-a");
}

TEST_F(Claims, AContextThatWasJustAddedToItsClassIsWorthAWait) {
  world_.Given({DeviceClass("nic", "contexts: {a: {slots: 2}}")});
  EXPECT_FALSE(world_.Apply(HintedClaim("c", "b")).may_clear);
  world_.Commit(world_.Admit(DeviceClass("nic", "contexts: {a: {slots: 2}, b: {slots: 2}}")));
  EXPECT_TRUE(world_.Apply(HintedClaim("c", "b")).may_clear);
  EXPECT_TRUE(world_.Fits(HintedClaim("c", "b")));
}

TEST_F(Claims, BadHintsAreRefusedWithTheirPathAndOtherDriversAreLeftAlone) {
  const Strings faults = {{"capacity: {slots: -1}", "parameters.capacity.slots: \"-1\" must not be negative"},
                          {"context: 'a b'", "parameters.context: context \"a b\" must be"},
                          {"contxt: a", "parameters.contxt: unknown field"},
                          {"capacity: [4]", "parameters.capacity: must be a mapping"},
                          {"contexts: {a: {slots: 1}}", "parameters.contexts: only a DeviceClass"}};
  for (const auto& [fields, cause] : faults) {
    Json claim = Claim("c", "nic");
    claim["spec"]["devices"]["config"] = HintConfig(fields);
    EXPECT_THAT(world_.Apply(claim).message, HasSubstr("spec.devices.config[0].opaque." + cause));
    Json claim_template = Named("resource.k8s.io/v1", "ResourceClaimTemplate", "t");
    claim_template["spec"]["spec"] = claim["spec"];
    EXPECT_THAT(world_.Apply(claim_template).message, HasSubstr("spec.spec.devices.config[0].opaque." + cause));
    claim["spec"]["devices"]["config"][0]["opaque"]["driver"] = "other.example.com";
    EXPECT_TRUE(world_.Admit(claim, true).verdict.admitted());
  }
  EXPECT_THAT(world_.Apply(DeviceClass("nic", "contexts: {a: {slots: many}}")).message,
              HasSubstr("spec.config[0].opaque.parameters.contexts.a.slots"));
}

TEST_F(Claims, NegativeAndHugeValuesAreRefused) {
  world_.Force(Slice("nic-0", {{"bw", "10"}}));
  world_.Given({Quota({{kGpus, "4"}})});
  const Json negative = Claim("negative", "nic", 1, {{"bw", "-5"}});
  EXPECT_EQ(world_.Apply(negative).outcome, Outcome::kInvalid);
  world_.Force(Allocated(negative, "nic-0", {{"bw", "-5"}}));
  EXPECT_THAT(Take(Claim("large", "nic", 1, {{"bw", "15"}}), "nic-0", {{"bw", "15"}}), HasSubstr("too little left"));
  Json huge = Claim("huge", "gpu", INT64_MAX);
  huge["spec"]["devices"]["requests"].push_back(With(huge["spec"]["devices"]["requests"][0], "name: second"));
  EXPECT_EQ(world_.Apply(huge).outcome, Outcome::kDenied);
}

TEST_F(Claims, RequestsRoundUpByTheirPolicy) {
  const auto consumed = [&](const std::string& policy, const Strings& request) -> std::string {
    World world;
    Json slice = Slice("nic-0", {{"bw", "100"}});
    slice["spec"]["devices"][0]["capacity"]["bw"]["requestPolicy"] = Yaml(policy);
    world.Force(slice);
    Json allocated = Allocated(Claim("c", "nic", 1, request), "nic-0");
    allocated["status"]["allocation"]["devices"]["results"][0]["shareID"] = "1";
    if (!world.Fits(allocated)) return "refused";
    return world.service().reports.Devices().front().used["bw"].ToDecimal();
  };
  const std::string range = "{default: 18, validRange: {min: 10, step: 4, max: 30}}";
  EXPECT_EQ(consumed(range, {{"bw", "3"}}), "10");
  EXPECT_EQ(consumed(range, {{"nic.example.com/bw", "11"}}), "14");
  EXPECT_EQ(consumed(range, {{"bw", "31"}}), "refused");
  EXPECT_EQ(consumed(range, {}), "18");
  EXPECT_EQ(consumed("{validValues: [5, 20]}", {{"bw", "6"}}), "20");
  EXPECT_EQ(consumed("{validValues: [5, 20]}", {{"bw", "21"}}), "refused");
  EXPECT_EQ(consumed("{}", {}), "100");
}

TEST_F(Claims, ACounterIsPaidOnceADeviceInEitherLayout) {
  for (const bool separate : {false, true}) {
    World world;
    Json slice = Partitions("devices", {{"shared", "3"}, {"one", "1"}, {"two", "2"}}, separate ? "" : "4");
    slice["spec"]["devices"][1].update(Yaml("{allowMultipleAllocations: true, capacity: {slots: {value: 8}}}"));
    world.Force(slice);
    if (separate) world.Force(Partitions("counters", {}, "4"));
    for (const char* name : {"a", "b"})
      EXPECT_TRUE(world.Fits(Allocated(Claim(name, "gpu"), "shared", {{"slots", "1"}}, "gpu")));
    EXPECT_THAT(world.Apply(Allocated(Claim("c", "gpu"), "two", {}, "gpu")).message,
                HasSubstr("total: mem/bytes=4, used: mem/bytes=3, requested: mem/bytes=2"));
    EXPECT_TRUE(world.Fits(Allocated(Claim("c", "gpu"), "one", {}, "gpu")));
  }
}

TEST_F(Claims, SlicesThatEachDefineACounterSetKeepThemApart) {
  world_.Force(Partitions("first", {{"a", "4"}, {"a2", "1"}}, "4"));
  world_.Force(Partitions("second", {{"b", "4"}}, "4"));
  EXPECT_EQ(Take(Claim("a", "gpu"), "a", {}, "gpu") + Take(Claim("b", "gpu"), "b", {}, "gpu"), "");
  EXPECT_NE(Take(Claim("c", "gpu"), "a2", {}, "gpu"), "");
}

TEST_F(Claims, APartitionThatVanishesKeepsItsCounters) {
  world_.Force(Partitions("gpu", {{"large", "30Gi"}, {"medium", "20Gi"}, {"small", "10Gi"}}, "40Gi"));
  ASSERT_EQ(Take(Claim("a", "gpu"), "large", {}, "gpu"), "");
  world_.Force(Partitions("gpu", {{"medium", "20Gi"}, {"small", "10Gi"}}, "40Gi"));
  world_.Restart();
  world_.Sync();
  EXPECT_THAT(Take(Claim("b", "gpu"), "medium", {}, "gpu"), HasSubstr("used: mem/bytes=30Gi"));
  EXPECT_TRUE(world_.Admit(Allocated(Claim("c", "gpu"), "small", {}, "gpu"), true).verdict.admitted());
  world_.Restart(true);
  world_.Sync();
  EXPECT_THAT(Take(Claim("b", "gpu"), "medium", {}, "gpu"), HasSubstr("whose use of them is unknown"));
}

TEST_F(Claims, OnlyThePoolsHighestGenerationCounts) {
  world_.Force(Partitions("old", {{"a", "1"}}, "9"));
  world_.Force(With(Partitions("new", {{"b", "1"}}, "9"), "spec: {pool: {generation: 2}}"));
  EXPECT_THAT(Take(Claim("a", "gpu"), "a", {}, "gpu"), HasSubstr("is not in the current ResourceSlices"));
  EXPECT_EQ(Take(Claim("a", "gpu"), "b", {}, "gpu"), "");
}

TEST_F(Claims, AllOfAClaimsDevicesAreHeldOrNoneAndAdminAccessHoldsNothing) {
  for (const char* name : {"gpu-0", "gpu-1"}) world_.Force(Slice(name));
  ASSERT_EQ(Take(Claim("first", "gpu"), "gpu-1"), "");
  EXPECT_FALSE(world_.Fits(Allocated(Allocated(Claim("both", "gpu", 2), "gpu-0"), "gpu-1")));
  EXPECT_FALSE(world_.Fits(Allocated(Allocated(Claim("twice", "gpu", 2), "gpu-0"), "gpu-0")));
  Json admin = Allocated(Allocated(Claim("admin", "gpu", 2), "gpu-0"), "gpu-1");
  for (Json& result : admin["status"]["allocation"]["devices"]["results"]) result["adminAccess"] = true;
  EXPECT_TRUE(world_.Fits(admin));
  EXPECT_EQ(Take(Claim("last", "gpu"), "gpu-0"), "");
}

TEST_F(Claims, ASliceThatShrinksEvictsNobodyAndBlocksGrowth) {
  world_.Force(Slice("nic-0", {{"slots", "16"}}));
  ASSERT_EQ(TakeSlot("a", "x") + TakeSlot("b", "x") + TakeSlot("c", "x"), "");
  world_.Force(Slice("nic-0", {{"slots", "2"}}));
  EXPECT_TRUE(world_.service().reports.Devices().front().overcommitted);
  EXPECT_THAT(TakeSlot("d", "x"), HasSubstr("total: slots=2, used: slots=3"));
  EXPECT_TRUE(world_.Fits(With(world_.Stored(Claim("a", "")), "status: {reservedFor: [{name: p}]}")));
  EXPECT_TRUE(world_.Fits(HintedClaim("a", "x")));
  EXPECT_FALSE(world_.service().reports.Devices().front().overcommitted);
}

TEST_F(Claims, AClaimCostsTheSameHoweverManyPodsUseIt) {
  world_.Given({Quota({{kGpus, "2"}, {"count/resourceclaims.resource.k8s.io", "1"}}), Claim("c", "gpu", 2)});
  for (const char* name : {"a", "b", "c"})
    world_.Given({Pod(name, With(PodSpec("1"), "resourceClaims: [{name: g, resourceClaimName: c}]"))});
  world_.Given({BindingOf(Claim("c", "gpu"), {{"m1", 0}})});
  EXPECT_EQ(world_.Used(kGpus) + ' ' + world_.Held(kGpus) + ' ' + world_.Used("count/resourceclaims.resource.k8s.io"),
            "2 0 1");
}

TEST_F(Claims, AlternativesCostTheLargestOfEachClass) {
  const std::string a = "a.deviceclass.resource.k8s.io/devices";
  const std::string b = "b.deviceclass.resource.k8s.io/devices";
  world_.Given({Quota({{a, "9"}, {b, "9"}}), With(Claim("c", ""), R"(
    spec:
      devices:
        requests:
          - name: r
            firstAvailable: [{name: x, deviceClassName: a, count: 2}, {name: y2, deviceClassName: a, count: 4}, {name: z, deviceClassName: b}])")});
  EXPECT_EQ(world_.Used(a) + ' ' + world_.Used(b), "4 1");
}

TEST_F(Claims, CapacityIsChargedFromTheRequestAndThenFromWhatIsConsumed) {
  Json gpu = Slice("gpu-0", {{"memory", "80Gi"}});
  gpu["spec"]["devices"][0].erase("allowMultipleAllocations");
  world_.Force(gpu);
  const Json claim = Claim("c", "gpu", 1, {{"memory", "20Gi"}});
  world_.Given({Quota({{kGpuMemory, "60Gi"}}), claim});
  EXPECT_EQ(world_.Used(kGpuMemory), "20Gi");
  EXPECT_FALSE(world_.Fits(Claim("d", "gpu", 3, {{"memory", "20Gi"}})));
  EXPECT_THAT(Take(claim, "gpu-0"), HasSubstr("requested: gpu.deviceclass.fedquota.io/memory=60Gi"));
  world_.Given({Quota({{kGpuMemory, "80Gi"}}), Allocated(claim, "gpu-0")});
  EXPECT_EQ(world_.Used(kGpuMemory), "80Gi");
  world_.Restart(true);
  world_.Sync();  // lists the claim before its slice
  EXPECT_EQ(world_.Used(kGpuMemory), "80Gi");
}

TEST_F(Claims, AClaimAndItsCopiesCostTheGreaterOfTheOriginalAndTheirSum) {
  const Json claim = Claim("c", "gpu", 2);
  const Json copy = With(claim, "metadata: {labels: {karmada.io/managed: 'true'}}");
  world_.Given({Quota({{kGpus, "4"}}), claim, World::On("m1", copy)});
  EXPECT_EQ(world_.Used(kGpus), "2");
  world_.Given({World::On("m2", copy)});
  EXPECT_EQ(world_.Used(kGpus), "4");
  EXPECT_TRUE(world_.Fits(World::On("m2", claim))) << "the original is covered by the other copy";
  EXPECT_FALSE(world_.Fits(World::On("m1", claim))) << "a member's own claim is extra";
}

TEST_F(Claims, AWorkloadsClaimsMustFitAtApplyAndAreChargedOnlyOnce) {
  Json claim_template = Named("resource.k8s.io/v1", "ResourceClaimTemplate", "two-gpus");
  claim_template["spec"]["spec"] = Claim("", "gpu", 2)["spec"];
  const auto trainer = [](int replicas) {
    return Deployment("train", replicas,
                      With(PodSpec("1"), "resourceClaims: [{name: g, resourceClaimTemplateName: two-gpus}]"));
  };
  world_.Given({Quota({{kGpus, "6"}}), claim_template});
  EXPECT_THAT(world_.Apply(trainer(4)).message, HasSubstr("requested: gpu.deviceclass.resource.k8s.io/devices=8"));
  world_.Given({trainer(2)});
  EXPECT_FALSE(world_.Fits(trainer(4)));
  world_.Given({World::On("m1", Claim("train-a", "gpu", 2)), World::On("m1", Claim("train-b", "gpu", 2)), trainer(3)});
  EXPECT_EQ(world_.Used(kGpus) + ' ' + world_.Held(kGpus), "4 0");
}

TEST_F(Claims, AnUnsyncedMemberBlocksOnlyItself) {
  world_.service().watches.SetSynced("m2", false);
  EXPECT_EQ(world_.Apply(World::On("m2", Claim("c", "gpu"))).outcome, Outcome::kUnavailable);
  EXPECT_TRUE(world_.Fits(World::On("m1", Claim("c", "gpu"))));
}

TEST_F(Claims, AFullDeviceIsTaintedUntilItHasRoom) {
  world_.Force(Slice("nic-0", {{"slots", "16"}}));
  for (const char* name : {"a", "b", "c"}) TakeSlot(name, "x");
  EXPECT_THAT(Taints(), IsEmpty());
  TakeSlot("d", "x");
  EXPECT_THAT(Taints(), ElementsAre("nic-0 fedquota.io/full=x"));
  world_.Delete(Claim("a", ""));
  EXPECT_THAT(Taints(), IsEmpty());
}

TEST_F(Claims, ARefusalThatComesAfterItsClaimHasGoneTaintsOnlyForATurn) {
  world_.Force(Slice("nic-0", {{"slots", "16"}}));
  TakeSlot("x1", "x");
  ASSERT_FALSE(world_.Admit(Allocated(HintedClaim("gone", "z"), "nic-0", {{"slots", "1"}})).verdict.admitted());
  EXPECT_THAT(Taints(), ElementsAre("nic-0 fedquota.io/context=x"));
  world_.Advance(quota::kSteeringTurn);
  EXPECT_THAT(Taints(), IsEmpty());
}

TEST_F(Claims, AClaimWithNoContextGetsItsTurnOnATaintedDevice) {
  world_.Force(Slice("nic-0", {{"slots", "16"}}));
  TakeSlot("x1", "x");
  ASSERT_NE(TakeSlot("z1", "z"), "");
  world_.Given({Claim("plain", "nic", 1, {{"slots", "1"}})});
  EXPECT_THAT(Taints(), ElementsAre("nic-0 fedquota.io/context=x"));
  world_.Advance(2 * quota::kSteeringTurn);
  EXPECT_THAT(Taints(), IsEmpty());
}

TEST_F(Claims, AClassesContextLocksItsClaimsDevicesWhicheverIsSeenFirst) {
  world_.Force(Slice("nic-0", {{"slots", "16"}}));
  ASSERT_EQ(Take(Claim("a", "fixed", 1, {{"slots", "1"}}), "nic-0", {{"slots", "1"}}), "");
  world_.Force(DeviceClass("fixed", "context: x"));
  EXPECT_THAT(TakeSlot("z1", "z"), HasSubstr("in context x is locked"));
}

Json Scheduled(const std::string& name, const std::string& device) {
  return With(Allocated(HintedClaim(name, "x"), device, {{"slots", "1"}}),
              "status: {reservedFor: [{resource: pods, name: p}]}");
}

TEST_F(Claims, AnIdleDeviceIsKeptFreeOnlyWhileContextsCompeteAndNotForEver) {
  for (const char* name : {"nic-0", "nic-1"}) world_.Force(Slice(name, {{"slots", "16"}}));
  world_.Force(With(Slice("far", {{"slots", "16"}}), "spec: {nodeName: node-2}"));
  TakeSlot("x1", "x");
  world_.Given({HintedClaim("x2", "x"), HintedClaim("x3", "x")});
  EXPECT_TRUE(world_.Admit(Scheduled("x2", "nic-1")).verdict.admitted());
  world_.Advance(60s);
  world_.Given({HintedClaim("z1", "z")});
  EXPECT_FALSE(world_.Fits(Scheduled("x2", "nic-1")));
  EXPECT_TRUE(world_.Fits(Scheduled("x3", "far")));
  world_.Advance(quota::kPackingPatience);
  EXPECT_TRUE(world_.Fits(Scheduled("x2", "nic-1")));
}

TEST_F(Claims, TwoContextsThatWaitTakeTurnsAndSteeringSpreadsNeither) {
  for (const char* name : {"nic-0", "nic-1"}) world_.Force(Slice(name, {{"slots", "16"}}));
  TakeSlot("x1", "x");
  ASSERT_NE(TakeSlot("z1", "z"), "");
  EXPECT_THAT(Taints(), ElementsAre("nic-0 fedquota.io/context=x"));
  world_.Given({HintedClaim("x2", "x")});
  EXPECT_THAT(world_.Apply(Scheduled("x2", "nic-1")).message, HasSubstr("is kept free for other contexts"));
  EXPECT_THAT(Taints(), IsEmpty());
  world_.Advance(quota::kSteeringTurn);
  EXPECT_THAT(Taints(), ElementsAre("nic-0 fedquota.io/context=x"));
  world_.Advance(quota::kSteeringTurn);
  EXPECT_THAT(Taints(), IsEmpty());
  EXPECT_EQ(TakeSlot("x2", "x"), "");
  EXPECT_EQ(TakeSlot("z1", "z", "nic-1"), "");
  EXPECT_THAT(Taints(), IsEmpty());
}

}  // namespace
}  // namespace fedquota::test
