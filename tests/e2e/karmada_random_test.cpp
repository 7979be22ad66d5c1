// Seeded random writes of tenants with the stock edit role, under Karmada's real controllers and the chart's defaults.
// The leader is killed now and then.

#include <random>

#include "tests/support/budgets.h"
#include "tests/support/pods.h"
#include "tests/support/under_karmada.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

constexpr int kLimit = 16;
constexpr int kStepsBetweenChecks = 20;
// A member adds no pod to such a rollout, so all that runs was shipped by some write. It still stalls while no pod is
// Ready.
constexpr const char* kRolls =
    "spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}";

struct Team {
  Team(const Karmada& karmada, std::string name) : ns(std::move(name)), user(karmada.Tenant(ns)) {}

  const std::string ns;

  const User user;
  int most_running = 0;
};

class RandomUnderKarmada : public UnderKarmada {
 protected:
  void SetUp() override {
    UnderKarmada::SetUp();
    karmada_.TurnOn({.failover = true});
    Must(api_.Create(flavor_));
    AddTeam("followed", Quota({{"cpu", std::to_string(kLimit)}}));
    // Only its Works count, as on members that are not followed, and only a Flavor of all CPU limits it.
    const std::string key = "flavor.fedquota.io/" + ns_;
    AddTeam("by-works", WithPods(Quota({{"cpu", "10k"}, {key, std::to_string(kLimit)}}), "off"));
  }
  void AddTeam(const std::string& name, const Json& quota) {
    const std::string ns = ns_ + '-' + name;
    Must(api_.Create(Named("v1", "Namespace", ns)));
    Must(api_.Create(InNamespace(quota, ns)));
    karmada_.AwaitNamespace(ns);
    const Team& team = teams_.emplace_back(karmada_, ns);
    for (const Json& object : {PolicyFor(App("pods", 0), kBoth, "Duplicated"), App("pods", 1)})
      Must(team.user.Create(InNamespace(object, ns)));
  }

  int Below(int bound) { return static_cast<int>(random_() % bound); }
  std::string AnyMember() { return Below(2) == 0 ? "m1" : "m2"; }
  std::string AnyCpu() { return std::to_string(1 + Below(3)); }
  void Count(const std::string& what, const Answer& answer) {
    ++counts_[what + (answer.code == 200 ? "" : " " + std::to_string(answer.code))];
  }

  void Put(const std::string& what, const Team& team, const Json& object) {
    Answer answer = team.user.Get(InNamespace(object, team.ns));
    answer.object["spec"] = object["spec"];
    Count(what, answer.code == 200 ? team.user.Replace(answer.object) : team.user.Create(InNamespace(object, team.ns)));
  }
  void Set(const std::string& what, const Team& team, const Json& object, const Json& spec,
           const char* subresource = "") {
    Count(what, team.user.Patch(InNamespace(object, team.ns), {{"spec", spec}}, subresource));
  }

  Json AnyPolicy(const Json& workload) {
    const Clusters clusters =
        Below(3) == 0 ? Clusters{{AnyMember(), 1}} : Clusters{{"m1", 1 + Below(3)}, {"m2", 1 + Below(3)}};
    return PolicyFor(workload, clusters, Below(4) == 0 ? "Duplicated" : "Divided");
  }

  void Apply(const std::string& what, const Team& team, const Json& workload) {
    team.user.Create(InNamespace(AnyPolicy(workload), team.ns));
    Put(what, team, workload);
  }

  void EndAPod(const Team& team) {
    for (const Json& pod : karmada_.Pods(team.ns)) {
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
    fedquota_.KillLeader(Below(2) == 0);
    ++counts_["leaders killed"];
  }

  void Step() {
    const Team& team = *std::next(teams_.begin(), Below(2));
    const int number = Below(4);
    const Json app =
        With(App("app-" + std::to_string(number), 1 + Below(5), AnyCpu().c_str()), number < 2 ? kRolls : "{}");
    // A Job's pods cannot be edited, so each has a new name.
    const Json job =
        With(Job("job-" + std::to_string(++jobs_), 1 + Below(3), AnyCpu()), "spec: {backoffLimit: 0, completions: 3}");
    const Json rollout = RolloutOf("rollout", 1 + Below(2), App("pods", 0));
    const std::string cluster = Below(2) == 0 ? "" : AnyMember();
    // Each with its weight.
    const std::vector<std::pair<int, std::function<void()>>> steps = {
        {22, [&] { Apply("applies", team, app); }},
        {10,
         [&] {
           Set("scales", team, app, {{"replicas", Below(7)}}, "scale");
         }},
        {10, [&] { Put("policies", team, AnyPolicy(app)); }},
        {4, [&] { Put("overrides", team, OverrideFor(app, cluster, "/spec/replicas", Below(7))); }},
        {4, [&] { Put("overrides", team, OverrideFor(app, cluster, kCpuPath, AnyCpu())); }},
        {6, [&] { team.user.Delete(InNamespace(OverrideFor(app, "", "", 0), team.ns)); }},
        {6, [&] { team.user.Delete(InNamespace(app, team.ns)); }},
        {4, [&] { Put("paused edits", team, With(app, "spec: {paused: true}")); }},
        {3,
         [&] {
           Set("resumes", team, app, {{"paused", false}});
         }},
        {5, [&] { counts_["pods made Ready"] += karmada_.MakeReady(team.ns); }},
        {6,
         [&] {
           Set("suspensions", team, BindingOf(app, {}), {{"suspension", {{"scheduling", Below(2) == 0}}}});
         }},
        {2, [&] { Apply("referrers", team, rollout); }},
        {3, [&] { Put("edits of what is referred to", team, App("pods", 1, AnyCpu().c_str())); }},
        {1, [&] { team.user.Delete(InNamespace(rollout, team.ns)); }},
        {4, [&] { Apply("jobs", team, job); }},
        {6, [&] { EndAPod(team); }},
        {3,
         [&] {
           const std::vector<Json> jobs = api_.List(InNamespace(job, team.ns));
           if (!jobs.empty()) team.user.Delete(jobs.front());
         }},
        {1, [&] { Count("Flavors deleted", api_.Delete(flavor_)); }},
        {3, [&] { api_.Create(flavor_); }},
        {2, [&] { FailOver(); }},
        {1, [&] { KillTheLeader(); }}};
    std::vector<int> weights;
    std::ranges::transform(steps, std::back_inserter(weights), [](const auto& step) { return step.first; });
    steps.at(std::discrete_distribution<size_t>(weights.begin(), weights.end())(random_)).second();
    std::this_thread::sleep_for(std::chrono::milliseconds(Below(4) == 0 ? Below(200) : 0));
  }

  // Nothing has changed for a second.
  void Settle() {
    std::string last;
    Require("Karmada to settle", [&] {
      std::this_thread::sleep_for(1s);
      Json state;
      for (const Json& work : api_.List(Named("work.karmada.io/v1alpha1", "Work", "")))
        state.push_back(work["metadata"]["resourceVersion"]);
      for (const Json& binding : api_.List(Binding("", 0))) state.push_back(binding["spec"]);
      for (const Team& team : teams_) state.push_back(karmada_.CpuByMember(team.ns));
      return std::exchange(last, state.dump()) == last;
    });
  }

  int UsedBy(const Team& team) const {
    return std::stoi('0' + TextAt(api_.Get(InNamespace(Quota({}), team.ns)).object, {"status", "overallUsed", "cpu"}));
  }

  // The members' pods, and those that Argo's controller would make of their Rollouts.
  int Running(const Team& team) const {
    int cpu = karmada_.Cpu(team.ns);
    for (const auto& [name, weight] : kBoth) {
      const Answer rollout = karmada_.member(name).Get(InNamespace(RolloutOf("rollout", 0, App("pods", 0)), team.ns));
      const Answer pods = karmada_.member(name).Get(InNamespace(App("pods", 0), team.ns));
      if (rollout.code == 200 && pods.code == 200)
        cpu += rollout.object["spec"]["replicas"].get<int>() * CpuOf(pods.object["spec"]["template"]);
    }
    return cpu;
  }

  void Check(Team& team) {
    EXPECT_SOON_EQ(UsedBy(team) >= Running(team), true)
        << team.ns << " uses " << UsedBy(team) << " and runs " << Running(team);
    EXPECT_SOON_EQ(Running(team) <= kLimit, true) << team.ns << " runs " << Running(team);
    const int running = Running(team);
    team.most_running = std::max(team.most_running, running);
    ++counts_[UsedBy(team) == running ? "checks where status equals the pods"
                                      : "checks where status is above the pods"];
    std::map<std::string, std::set<std::string>> versions;
    for (const Json& pod : karmada_.Pods(team.ns)) {
      versions[TextAt(pod, {"metadata", "labels", "app"}) + TextAt(pod, {"cluster"})].insert(
          TextAt(pod, {"metadata", "labels", "pod-template-hash"}));
    }
    counts_["rollouts found stalled"] +=
        static_cast<int>(std::ranges::count_if(versions, [](const auto& copy) { return copy.second.size() > 1; }));
    if (HasFailure() && !std::exchange(explained_, true)) Explain(team);
  }

  void Explain(const Team& team) const {
    for (const Json& binding : api_.List(InNamespace(Binding("", 0), team.ns))) {
      std::cerr << RunFedquota({"explain", "resourcebinding/" + TextAt(binding, {"metadata", "name"}), "-n", team.ns,
                                "--kubeconfig", api_.kubeconfig()})
                       .out;
    }
    for (const Json& pod : karmada_.Pods(team.ns))
      std::cerr << pod["cluster"] << ' ' << pod["metadata"]["name"] << ' ' << CpuOf(pod) << '\n';
  }

  const int seed_ = Setting("FEDQUOTA_KARMADA_SEED", 1);
  std::mt19937 random_{static_cast<unsigned>(seed_)};
  const Json flavor_ = With(Flavor(ns_), "spec: {resource: cpu}");
  std::list<Team> teams_;
  std::string tainted_;
  int jobs_ = 0;
  bool explained_ = false;
  std::map<std::string, int> counts_;
};

TEST_F(RandomUnderKarmada, StatusCoversWhatRunsAndNothingPassesTheLimit) {
  const int steps = Setting("FEDQUOTA_KARMADA_STEPS", 1000);
  for (int step = 1; step <= steps && !HasFailure(); ++step) {
    Step();
    if (step % kStepsBetweenChecks != 0) continue;
    SCOPED_TRACE("seed " + std::to_string(seed_) + ", step " + std::to_string(step));
    Settle();
    for (Team& team : teams_) Check(team);
  }
  std::cout << "seed " << seed_ << ", " << steps << " steps: " << testing::PrintToString(counts_) << '\n';
  for (const char* done :
       {"rollouts found stalled", "paused edits", "suspensions", "edits of what is referred to", "Flavors deleted"})
    EXPECT_GT(counts_[done], 0) << done;

  for (const Team& team : teams_) {
    std::cout << team.ns << " ran at most " << team.most_running << " of " << kLimit << " CPU\n";
    EXPECT_GE(team.most_running, kLimit - 2) << "the limit must be pressed on";
    Empty(team.ns);
    EXPECT_SOON_EQ(karmada_.Cpu(team.ns), 0);
    EXPECT_SOON_EQ(UsedBy(team), 0);
  }
  EXPECT_EQ(Await([&] { return fedquota_.Metric("fedquota_holds"); }, 0, 120s), 0);
}

const testing::Environment* const kNeeds = SkipWithout("FEDQUOTA_KARMADA_BIN");

}  // namespace
}  // namespace fedquota::test
