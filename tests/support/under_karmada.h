#pragma once

#include <fmt/format.h>

#include "tests/support/e2e.h"
#include "tests/support/karmada.h"
#include "tests/support/recorder.h"

namespace fedquota::test {

inline const Clusters kBoth = {{"m1", 1}, {"m2", 1}};

// No pod becomes available here, so a rolling update would never end.
inline Json App(const std::string& name, int replicas, const char* cpu = "1") {
  return With(Deployment(name, replicas, cpu), "spec: {strategy: {type: Recreate}}");
}

// With FEDQUOTA_RECORD=DIR, each test leaves a recording there; tests/fixtures/karmada has those that are replayed.
class UnderKarmada : public ServingTest {
 protected:
  static void SetUpTestSuite() {
    ControlPlane().InstallBudgetCrds();
    SharedKarmada().InstallCrd(Crd("kubeflow.org", "PyTorchJob"));
    SharedKarmada().InstallCrd(Crd("ray.io", "RayService"));
    SharedKarmada().InstallCrd(With(Crd("flink.apache.org", "FlinkDeployment"), R"(
      spec:
        versions:
          - {name: v1beta1, served: true, storage: true, subresources: {status: {}},
             schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}})"));
  }

  void SetUp() override {
    fedquota_.Start();
    if (recordings_ != nullptr) recorder_.emplace(api_, fedquota_, ns_);
    Register(api_, api_, recorder_ ? recorder_->port() : fedquota_.webhook_port());
    RegisterMutating(api_, fedquota_.webhook_port());
    for (const char* member : {"m1", "m2"}) {
      Require("the namespace", [&] { return karmada_.member(member).Get(Named("v1", "Namespace", ns_)).code == 200; });
    }
  }

  void TearDown() override {
    for (const char* member : {"m1", "m2"}) karmada_.SetTainted(member, false);
    if (HasFailure())
      std::cerr << api_.Kubectl({"get", "resourcebindings,events", "-n", ns_, "-o", "yaml"}).out.substr(0, 6000);
    EXPECT_EQ(api_.Kubectl({"delete", "deployments,jobs,pytorchjobs,flinkdeployments,rayservices,services", "--all",
                            "-n", ns_})
                  .code,
              0);
    EXPECT_SOON_EQ(api_.List(Here(Binding("", 0))).size(), 0U);
    ExpectUsed(0);
    if (recorder_)
      recorder_->Save(
          fmt::format("{}/{}.jsonl", recordings_, testing::UnitTest::GetInstance()->current_test_info()->name()));

    // Karmada may create a Work twice, and the hold of the second lasts for the write window.
    EXPECT_EQ(Await([&] { return fedquota_.Metric("fedquota_quota_held", Mine()); }, 0, 90s), 0);
    Unregister(api_);
    recorder_.reset();
    ServingTest::TearDown();
  }

  void Propagate(const Json& workload, const Json& policy) const {
    Must(Create(policy));
    Must(Create(workload));
  }
  // Unlike a patch, this drops what the new spec leaves out.
  void Replace(const Json& object) const {
    Require("the update", [&] {
      Json stored = Must(api_.Get(Here(object)));
      stored["spec"] = object["spec"];
      return api_.Replace(stored).code == 200;
    });
  }

  // The members come to run this, and the quota's status to say so.
  void ExpectRunning(const Clusters& cpu) {
    int sum = 0;
    for (const auto& [member, one] : cpu) sum += one;
    EXPECT_SOON_EQ(karmada_.CpuByMember(ns_), cpu);
    ExpectUsed(sum);
  }
  void ExpectUsed(int cpu) {
    EXPECT_SOON_EQ(Used(), std::to_string(cpu));
    if (recorder_) recorder_->Note({{"cpu", cpu}});
  }
  double Refusals(const std::string& kind) const {
    return fedquota_.Metric("fedquota_admission_decisions_total", "kind=\"" + kind + "\",outcome=\"denied\"");
  }

  Outcome Run(const Arguments& arguments) const {
    return RunFedquota(arguments + Arguments{"-n", ns_, "--kubeconfig", api_.kubeconfig()});
  }
  size_t RefusedWorks() const { return Json::parse(Run({"usage", "-o", "json"}).out)["refusedWorks"].size(); }
  // On a member, as its operator would.
  void Report(const std::string& member, const Json& workload, const std::string& status) const {
    Require("the copy", [&] {
      return karmada_.member(member).Patch(Here(workload), {{"status", Yaml(status)}}, "status").code == 200;
    });
  }

  Karmada& karmada_ = SharedKarmada();
  const char* const recordings_ = std::getenv("FEDQUOTA_RECORD");
  std::optional<Recorder> recorder_;
};

}  // namespace fedquota::test
