// Seeded random changes under Karmada's real controllers, with two replicas whose leader is killed now and then.

#include <numeric>
#include <random>

#include "tests/support/e2e.h"
#include "tests/support/karmada.h"
#include "tests/support/replica_set.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

constexpr int kLimit = 16;
constexpr int kStepsBetweenChecks = 20;

struct Tenant {
  std::string ns;
  bool overrides = false;
  int most_running = 0;
};

class RandomUnderKarmada : public NamespaceTest {
 protected:
  void TearDown() override { Unregister(api_); }

  int Below(int bound) { return static_cast<int>(random_() % bound); }
  std::string AnyMember() { return Below(2) == 0 ? "m1" : "m2"; }

  void Put(const std::string& what, const Tenant& tenant, const Json& object) {
    Answer answer = api_.Get(InNamespace(object, tenant.ns));
    answer.object["spec"] = object["spec"];
    answer = answer.code == 200 ? api_.Replace(answer.object) : api_.Create(InNamespace(object, tenant.ns));
    ++counts_[what + (answer.code == 200 ? "" : " " + std::to_string(answer.code))];
  }

  Json AnyPolicy(const Json& workload) {
    const Clusters clusters =
        Below(3) == 0 ? Clusters{{AnyMember(), 1}} : Clusters{{"m1", 1 + Below(3)}, {"m2", 1 + Below(3)}};
    return PolicyFor(workload, clusters, Below(4) == 0 ? "Duplicated" : "Divided");
  }

  void Apply(const Tenant& tenant, const Json& workload) {
    api_.Create(InNamespace(AnyPolicy(workload), tenant.ns));
    Put("applies", tenant, workload);
  }

  void EndAPod(const Tenant& tenant) {
    for (const Json& pod : karmada_.Pods(tenant.ns)) {
      if (pod["spec"]["restartPolicy"] != "Never" || Below(3) == 0) continue;
      karmada_.SetStatus(pod, Below(5) == 0 ? "phase: Failed" : "phase: Succeeded");
      ++counts_["pods ended"];
    }
  }

  void FailOver() {
    if (!tainted_.empty()) return karmada_.SetTainted(std::exchange(tainted_, ""), false);
    karmada_.SetTainted(tainted_ = AnyMember(), true);
    ++counts_["failovers"];
  }

  void KillTheLeader() {
    Replica& leader = replicas_.Leader();
    replicas_.Stop(leader, SIGKILL);
    if (Below(2) == 0) leader.Wipe();
    replicas_.Start(leader);
    ++counts_["leaders killed"];
  }

  void Step() {
    const Tenant& tenant = tenants_.at(Below(2));
    const std::string cpu = std::to_string(1 + Below(2));
    const Json app = With(Deployment("app-" + std::to_string(Below(4)), 1 + Below(5), cpu.c_str()),
                          "spec: {strategy: {type: Recreate}}");
    // A Job's pods cannot be edited, so each has a new name.
    const Json job =
        With(Job("job-" + std::to_string(++jobs_), 1 + Below(3), cpu), "spec: {backoffLimit: 0, completions: 3}");
    const int choice = Below(100);
    if (choice < 20) {
      Apply(tenant, app);
    } else if (choice < 35) {
      ++counts_["scales " +
                std::to_string(
                    api_.Patch(InNamespace(app, tenant.ns), {{"spec", {{"replicas", Below(7)}}}}, "scale").code)];
    } else if (choice < 50) {
      Put("policies", tenant, AnyPolicy(app));
    } else if (choice < 62) {
      const std::string cluster = Below(2) == 0 ? "" : AnyMember();
      Put("overrides", tenants_.back(),
          Below(2) == 0 ? OverrideFor(app, cluster, "/spec/replicas", Below(7))
                        : OverrideFor(app, cluster, kCpuPath, std::to_string(1 + Below(4))));
    } else if (choice < 68) {
      api_.Delete(InNamespace(OverrideFor(app, "", "", 0), tenants_.back().ns));
    } else if (choice < 76) {
      api_.Delete(InNamespace(app, tenant.ns));
    } else if (choice < 82) {
      Apply(tenant, job);
    } else if (choice < 93) {
      EndAPod(tenant);
    } else if (choice < 96) {
      const std::vector<Json> jobs = api_.List(InNamespace(job, tenant.ns));
      if (!jobs.empty()) api_.Delete(jobs.front());
    } else {
      choice < 99 ? FailOver() : KillTheLeader();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(Below(4) == 0 ? Below(200) : 0));
  }

  // Nothing has changed for a second, and no copy that has a successor waits to be purged.
  void Settle() {
    std::string last;
    Require("Karmada to settle", [&] {
      std::this_thread::sleep_for(1s);
      Json state;
      for (const Json& work : api_.List(Named("work.karmada.io/v1alpha1", "Work", "")))
        state.push_back(work["metadata"]["resourceVersion"]);
      for (const Json& binding : api_.List(Binding("", 0))) state.push_back(binding["spec"]);
      for (const Tenant& tenant : tenants_) state.push_back(karmada_.CpuByMember(tenant.ns));
      return std::exchange(last, state.dump()) == last && last.find("fromCluster") == std::string::npos;
    });
  }

  int UsedBy(const Tenant& tenant) const {
    return std::stoi('0' +
                     TextAt(api_.Get(InNamespace(Quota({}), tenant.ns)).object, {"status", "overallUsed", "cpu"}));
  }

  // What runs in copies as overrides have made it, and else no more than is placed. A member whose Work is refused
  // keeps an older one, which no write could prevent.
  int Refusable(const Tenant& tenant) const {
    std::map<std::pair<std::string, std::string>, std::vector<int>> copies;
    for (const Json& pod : karmada_.Pods(tenant.ns))
      copies[{TextAt(pod, {"metadata", "labels", "app"}), pod["cluster"]}].push_back(CpuOf(pod));
    int cpu = 0;
    for (const auto& [copy, pods] : copies) {
      const int running = static_cast<int>(pods.size()) * pods.front();
      cpu += copy.first.empty() ? std::accumulate(pods.begin(), pods.end(), 0)
                                : std::min(running, Wanted(tenant, copy.first, copy.second));
    }
    return cpu;
  }

  // Of a Deployment on one member, by its binding and its override.
  int Wanted(const Tenant& tenant, const std::string& name, const std::string& member) const {
    const Json app = api_.Get(InNamespace(Deployment(name, 0), tenant.ns)).object;
    if (app.is_null()) return INT_MAX;
    int replicas = 0;
    int cpu = CpuOf(app["spec"]["template"]);
    const Json binding = api_.Get(InNamespace(BindingOf(app, {}), tenant.ns)).object;
    for (const Json& cluster : ItemsAt(binding, {"spec", "clusters"}))
      replicas += cluster["name"] == member ? cluster.value("replicas", 0) : 0;
    const Json policy = api_.Get(InNamespace(OverrideFor(app, "", "", 0), tenant.ns)).object;
    for (const Json& rule : ItemsAt(policy, {"spec", "overrideRules"})) {
      if (rule.contains("targetCluster") && rule["targetCluster"]["clusterNames"][0] != member) continue;
      const Json& patch = rule["overriders"]["plaintext"][0];
      (patch["path"] == kCpuPath ? cpu : replicas) = std::stoi(TextAt(patch, {"value"}));
    }
    return replicas * cpu;
  }

  void Check(Tenant& tenant) {
    EXPECT_SOON_EQ(UsedBy(tenant) >= karmada_.Cpu(tenant.ns), true) << "status says less than runs in " << tenant.ns;
    const auto within = [&] { return (tenant.overrides ? Refusable(tenant) : karmada_.Cpu(tenant.ns)) <= kLimit; };
    EXPECT_SOON_EQ(within(), true) << tenant.ns << " runs " << karmada_.Cpu(tenant.ns);
    const int running = karmada_.Cpu(tenant.ns);
    tenant.most_running = std::max(tenant.most_running, running);
    ++counts_[UsedBy(tenant) == running ? "checks where status equals the pods"
                                        : "checks where status is above the pods"];
    if (running > kLimit) ++counts_["checks where a refused Work keeps too much running"];
    if (!HasFailure()) return;
    for (const Json& binding : api_.List(InNamespace(Binding("", 0), tenant.ns))) {
      std::cerr << RunFedquota({"explain", "resourcebinding/" + TextAt(binding, {"metadata", "name"}), "-n", tenant.ns,
                                "--kubeconfig", api_.kubeconfig()})
                       .out;
    }
  }

  const int seed_ = Setting("FEDQUOTA_KARMADA_SEED", 1);
  std::mt19937 random_{static_cast<unsigned>(seed_)};
  Karmada& karmada_ = SharedKarmada();
  ReplicaSet replicas_{api_, 2, ns_, {"--lease-duration", "2s", "--write-window", "15s", "--promise-ttl", "20s"}};
  std::array<Tenant, 2> tenants_ = {Tenant{Neighbour("plain", kLimit)}, Tenant{Neighbour("overriding", kLimit), true}};
  std::string tainted_;
  int jobs_ = 0;
  std::map<std::string, int> counts_;
};

TEST_F(RandomUnderKarmada, StatusCoversWhatRunsAndNothingRefusablePassesTheLimit) {
  const int steps = Setting("FEDQUOTA_KARMADA_STEPS", 1000);
  for (int step = 1; step <= steps && !HasFailure(); ++step) {
    Step();
    if (step % kStepsBetweenChecks != 0) continue;
    SCOPED_TRACE("seed " + std::to_string(seed_) + ", step " + std::to_string(step));
    Settle();
    for (Tenant& tenant : tenants_) Check(tenant);
  }
  std::cout << "seed " << seed_ << ", " << steps << " steps: " << testing::PrintToString(counts_) << '\n';

  for (const Tenant& tenant : tenants_) {
    std::cout << tenant.ns << " ran at most " << tenant.most_running << " of " << kLimit << " CPU\n";
    EXPECT_GE(tenant.most_running, kLimit - 2) << "the limit must be pressed on";
    EXPECT_EQ(api_.Kubectl({"delete", "deployments,jobs", "--all", "-n", tenant.ns}).code, 0);
    EXPECT_SOON_EQ(karmada_.Cpu(tenant.ns), 0);
    EXPECT_SOON_EQ(UsedBy(tenant), 0);
  }
  for (Replica& replica : replicas_.all()) {
    EXPECT_SOON_EQ(replica.Metric("fedquota_holds"), 0);
    EXPECT_EQ(replica.Metric("fedquota_drift_total"), 0);
  }
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_KARMADA_BIN");

}  // namespace
}  // namespace fedquota::test
