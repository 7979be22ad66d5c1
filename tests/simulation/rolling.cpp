#include "tests/simulation/rolling.h"

#include <numeric>

#include "tests/support/budgets.h"
#include "tests/support/cluster.h"
#include "tests/support/works.h"

namespace fedquota::test {
namespace {

int CpuOfEach(const Json& deployment) {
  return std::stoi(TextAt(deployment["spec"]["template"]["spec"]["containers"][0], {"resources", "requests", "cpu"}));
}

Json RollingBinding(const Json& deployment) {
  const int replicas = deployment["spec"]["replicas"];
  return InNamespace(BindingOf(deployment, {{"m1", replicas}, {"m2", replicas}}, "Duplicated", "0"),
                     Rolling::kNamespace);
}

}  // namespace

Rolling::Rolling(Network& network, std::function<void(const Flight&)> send, std::map<std::string, int>& counts)
    : network_(network), send_(std::move(send)), counts_(counts) {
  api_.Put(TeamNamespace(kNamespace, "none"));
  api_.Put(InNamespace(Quota({{"cpu", std::to_string(kLimit)}}), kNamespace));
  for (const char* name : {"a", "b"}) {
    api_.Put(InNamespace(Deployment(name, 1), kNamespace));
    api_.Put(RollingBinding(Deployment(name, 1)));
  }
}

void Rolling::Step() {
  const std::string name = chance_.OneIn(2) ? "a" : "b";
  const std::string cluster = chance_.OneIn(2) ? "m1" : "m2";
  const Json deployment = api_.Stored(InNamespace(Deployment(name, 0), kNamespace));
  const int choice = chance_.Below(12);
  if (choice < 2) return network_.faulty ? Edit(name) : void();
  if (choice < 4) return Schedule(deployment);
  if (choice < 8) return Ship(deployment, cluster);
  if (const Json work = api_.Stored(WorkOf(deployment, cluster, kNamespace)); work.is_object()) Roll(work);
}

void Rolling::Edit(const std::string& name) {
  const int replicas = 1 + chance_.Below(6);
  Json deployment = InNamespace(Deployment(name, replicas, std::to_string(1 + chance_.Below(5)).c_str()), kNamespace);
  deployment["spec"]["paused"] = chance_.OneIn(3);
  send_(api_.Prepare(deployment));
}

void Rolling::Schedule(const Json& deployment) {
  const Flight flight = api_.Prepare(RollingBinding(deployment));
  if (flight.object["spec"] != flight.old["spec"]) send_(flight);
}

void Rolling::Ship(const Json& deployment, const std::string& cluster) {
  Json manifest = Named("apps/v1", "Deployment", deployment["metadata"]["name"]);
  manifest["spec"] = deployment["spec"];
  manifest["spec"]["replicas"] = api_.Stored(RollingBinding(deployment))["spec"]["replicas"];
  Flight flight = api_.Prepare(OfGeneration(WorkOf(manifest, cluster, kNamespace),
                                            std::stoi(TextAt(deployment, {"metadata", "resourceVersion"}))));
  if (flight.old.is_object()) {
    if (flight.object["spec"] == flight.old["spec"]) return;
    const Json spec = flight.object["spec"];
    flight.object = flight.old;
    flight.object["spec"] = spec;
    flight.object = mutator_.replica().Mutate(flight);
  }
  send_(flight);
}

// A scale-up adds the dearest of the old pods while there are any, and a scale-down takes the newest.
void Rolling::Roll(const Json& work) {
  const Json& manifest = work["spec"]["workload"]["manifests"][0];
  const int cpu = CpuOfEach(manifest);
  std::vector<int>& pods = pods_[work["metadata"]["uid"]];
  int added = 0;
  for (const int pod : pods) added = std::max(added, pod != cpu ? pod : 0);
  pods.resize(manifest["spec"]["replicas"], added > 0 ? added : cpu);
  const auto old = std::ranges::find_if(pods, [&](int pod) { return pod != cpu; });
  if (old != pods.end()) ++counts_["rollouts under way"];
  if (old != pods.end() && At(manifest, {"spec", "paused"}) != true) *old = cpu;
  const int generation =
      std::stoi(TextAt(manifest, {"metadata", "annotations", "resourcetemplate.karmada.io/generation"}));
  const Json shown =
      ShowingPods(work, generation, static_cast<int>(pods.size()), static_cast<int>(std::ranges::count(pods, cpu)));
  if (shown != work) api_.Put(shown);
}

int Rolling::Cpu() const {
  int cpu = 0;
  for (const auto& [work, pods] : pods_) cpu += std::accumulate(pods.begin(), pods.end(), 0);
  return cpu;
}

}  // namespace fedquota::test
