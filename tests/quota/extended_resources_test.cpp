// Devices that a pod asks for as an extended resource, and the claims that stand for them.

#include <gmock/gmock.h>

#include "tests/support/budgets.h"
#include "tests/support/pods.h"
#include "tests/support/world.h"

namespace fedquota::test {
namespace {

using testing::HasSubstr;

constexpr const char* kGpu = "nvidia.com/gpu";
constexpr const char* kByClass = "deviceclass.resource.kubernetes.io/gpu";

Json GpuClass() { return With(DeviceClass("gpu"), "spec: {extendedResourceName: nvidia.com/gpu}"); }

Json Asking(const std::string& resource, int count) {
  return {{"containers", {Container("app", {}, {{resource, std::to_string(count)}})}}};
}

Json ClaimFor(const Json& pod, const std::string& name, int count) {
  return World::On(
      "m1",
      OwnedBy(Annotated(Claim(name, "gpu", count), "resource.kubernetes.io/extended-resource-claim", "true"), pod));
}

class ExtendedResources : public testing::Test, public World {};

TEST_F(ExtendedResources, AClaimCountsUnderTheNameOfItsClass) {
  Given({Quota({{kGpu, "2"}}), Claim("early", "gpu", 1)});
  Force(GpuClass());
  EXPECT_EQ(Used(kGpu), "1");
  EXPECT_THAT(Apply(Claim("c", "gpu", 4)).message, HasSubstr("requested: nvidia.com/gpu=4"));
  Delete(GpuClass());
  EXPECT_EQ(Used(kGpu), "0");
}

TEST_F(ExtendedResources, SoDoesAPodThatAsksByTheClassUnderAQuotaAndABudget) {
  Given({Quota({{kGpu, "2"}})});
  EXPECT_THAT(Apply(Deployment("web", 1, Asking(kByClass, 8))).message, HasSubstr("DeviceClass \"gpu\" is not known"));
  Force(On("m1", GpuClass()));
  EXPECT_THAT(Apply(Deployment("web", 1, Asking(kByClass, 8))).message, HasSubstr("requested: nvidia.com/gpu=8"));
  const Json web = Deployment("web", 1, Asking(kByClass, 2));
  Given({web, BindingOf(web, {{"m1", 1}})});
  EXPECT_EQ(Used(kGpu), "2");

  Given({Quota({{kGpu, "9"}}), TeamNamespace("team", "lab"), Budget("lab", "nominal: {nvidia.com/gpu: 3}", "lab")});
  EXPECT_THAT(Apply(Deployment("more", 1, Asking(kByClass, 2))).message, HasSubstr("Budget/lab"));
}

TEST_F(ExtendedResources, AClaimIsFreeOnlyAsFarAsItsRealPodHasPaid) {
  Force(On("m1", GpuClass()));
  Given({WithPods(Quota({{kGpu, "3"}}), "count"), On("m1", Pod("p", Asking(kGpu, 2)))});
  const Json pod = Stored(On("m1", Pod("p", {})));
  EXPECT_THAT(Apply(ClaimFor(With(pod, "metadata: {uid: made-up}"), "forged", 2)).message,
              HasSubstr("requested: nvidia.com/gpu=2"));
  EXPECT_THAT(Apply(ClaimFor(pod, "large", 8)).message, HasSubstr("requested: nvidia.com/gpu=6"));
  Given({ClaimFor(pod, "real", 2)});
  EXPECT_EQ(Used(kGpu), "2");
  EXPECT_FALSE(Fits(ClaimFor(pod, "second", 2)));

  Force(Allocated(Stored(ClaimFor(pod, "real", 2)), "gpu-0"));
  Delete(pod);
  EXPECT_EQ(Used(kGpu), "2") << "the claim still has the devices";
}

TEST_F(ExtendedResources, AClaimThatIsSeenBeforeItsPodIsCreditedWhenThatComes) {
  Force(On("m1", GpuClass()));
  Given({WithPods(Quota({{kGpu, "4"}}), "count")});
  const Flight pod = Prepare(On("m1", Pod("p", Asking(kByClass, 2))));
  Force(ClaimFor(pod.object, "real", 2));
  EXPECT_EQ(Used(kGpu), "2");
  Commit(pod);
  Deliver();
  EXPECT_EQ(Used(kGpu), "2");
  Force(With(Stored(pod.object), "status: {phase: Succeeded}"));
  EXPECT_EQ(Used(kGpu), "0");
}

TEST_F(ExtendedResources, ATenantCannotMakeOneFreeOnTheControlPlane) {
  Force(GpuClass());
  Given({Quota({{kGpu, "2"}})});
  EXPECT_FALSE(Fits(On("", ClaimFor(With(Pod("p", {}), "metadata: {uid: u}"), "forged", 8))));
}

}  // namespace
}  // namespace fedquota::test
