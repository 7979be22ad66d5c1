#pragma once

#include <fmt/format.h>

#include "tests/support/e2e.h"
#include "tests/support/installation.h"
#include "tests/support/karmada.h"

namespace fedquota::test {

inline const Clusters kBoth = {{"m1", 1}, {"m2", 1}};

// Returns a Deployment whose edits take effect though no pod becomes Ready, where a rolling update would stall.
inline Json App(const std::string& name, int replicas, const char* cpu = "1") {
  return With(Deployment(name, replicas, cpu), "spec: {strategy: {type: Recreate}}");
}

// A namespace on a stock Karmada, with fedquota as the README installs it. The program's tests share both.
// With FEDQUOTA_RECORD=DIR, each test leaves a recording there; tests/fixtures/karmada has those that are replayed.
class UnderKarmada : public NamespaceTest {
 protected:
  static void SetUpTestSuite() {
    SharedKarmada().InstallCrds({CrdAt("kubeflow.org", "v1", "PyTorchJob"), CrdAt("ray.io", "v1", "RayService"),
                                 CrdAt("flink.apache.org", "v1beta1", "FlinkDeployment"),
                                 CrdAt("argoproj.io", "v1alpha1", "Rollout")});
  }

  // What a suite changes of the chart's defaults.
  virtual std::string Values() const { return "{}"; }

  void SetUp() override {
    karmada_.TurnOn({});
    fedquota_.Apply(Values());
    karmada_.AwaitNamespace(ns_);
    fedquota_.Mark();
    if (fedquota_.recorder() != nullptr) fedquota_.recorder()->Begin(ns_);
  }

  void TearDown() override {
    if (HasFailure()) {
      std::cerr << api_.Kubectl({"get", "resourcebindings,events", "-n", ns_, "-o", "yaml"}).out.substr(0, 6000)
                << "--- fedquota\n"
                << fedquota_.Log().substr(0, 6000);
    }
    EXPECT_EQ(fedquota_.Count("fedquota_drift_total"), 0);
    for (const Instance& pod : fedquota_.pods()) EXPECT_THAT(pod.LackedRights(), testing::IsEmpty());
    fedquota_.Apply(Values());
    for (const std::string& member : karmada_.Members()) {
      if (!kBoth.contains(member)) karmada_.Unjoin(member);
    }
    for (const auto& [member, weight] : kBoth) karmada_.SetTainted(member, false);
    Empty(ns_);
    if (api_.Get(Here(Quota({}))).code == 200) ExpectUsed(0);
    if (fedquota_.recorder() != nullptr) {
      fedquota_.recorder()->Save(fmt::format("{}/{}.jsonl", std::getenv("FEDQUOTA_RECORD"),
                                             testing::UnitTest::GetInstance()->current_test_info()->name()));
    }

    // Karmada may create a Work twice, and the hold of the second lasts for the write window.
    EXPECT_EQ(Await([&] { return fedquota_.Metric("fedquota_quota_held", Mine()) > 0; }, false, 90s), false);
    api_.Delete(Here(Quota({})));
  }

  // Deletes the workloads, and waits for Karmada to have removed them.
  void Empty(const std::string& ns) const {
    const std::string kinds =
        "rollouts,deployments,statefulsets,daemonsets,jobs,pytorchjobs,flinkdeployments,rayservices,services";
    EXPECT_EQ(api_.Kubectl({"delete", kinds, "--all", "-n", ns}).code, 0);
    EXPECT_SOON_EQ(api_.List(InNamespace(Binding("", 0), ns)).size(), 0U);
  }

  // These hide those of NamespaceTest. The administrator writes quotas, and the tenant all else.
  const User& WriterOf(const Json& object) const {
    return object["kind"] == "FederatedResourceQuota" ? static_cast<const User&>(api_) : tenant_;
  }
  Answer Create(const Json& object, const std::string& query = "") const {
    return WriterOf(object).Create(Here(object), query);
  }
  Answer Delete(const Json& object) const { return WriterOf(object).Delete(Here(object)); }
  Answer Patch(const Json& object, const std::string& yaml, const std::string& subresource = "") const {
    return WriterOf(object).Patch(Here(object), Yaml(yaml), subresource);
  }
  Answer Edit(const Json& object) const {
    return WriterOf(object).Patch(Here(object), {{"spec", object["spec"]}, {"metadata", object["metadata"]}});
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
      return WriterOf(object).Replace(stored).code == 200;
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
    Note({{"cpu", cpu}});
  }
  // What is refused leaves nothing to wait for, so this watches the members for a while.
  void ExpectNeverAbove(int cpu) const {
    EXPECT_FALSE(Await([&] { return karmada_.Cpu(ns_) > cpu; }, true, 3s))
        << testing::PrintToString(karmada_.CpuByMember(ns_));
  }
  void Note(const Json& line) const {
    if (fedquota_.recorder() != nullptr) fedquota_.recorder()->Note(line);
  }
  // During this test.
  double Refusals(const std::string& kind) const {
    return fedquota_.Count("fedquota_admission_decisions_total", "kind=\"" + kind + "\",outcome=\"denied\"");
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
  Installation& fedquota_ = SharedInstallation();
  const User tenant_ = karmada_.Tenant(ns_);
};

}  // namespace fedquota::test
