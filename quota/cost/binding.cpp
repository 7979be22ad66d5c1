#include "quota/cost/binding.h"

#include <algorithm>

namespace fedquota::quota {
namespace {

bool IsDivided(const Field& placement, const Binding& binding) {
  if (placement) {
    const Field scheduling = placement["replicaScheduling"];
    return scheduling && scheduling["replicaSchedulingType"].Text() != "Duplicated";
  }
  // Karmada always copies the placement in. For a binding written by something else, go by the counts.
  const auto has_all = [&](const Target& target) { return target.replicas == binding.replicas; };
  return binding.placed.size() < 2 || !std::all_of(binding.placed.begin(), binding.placed.end(), has_all);
}

bool Lists(const std::vector<Target>& targets, const std::string& cluster) {
  return std::any_of(targets.begin(), targets.end(), [&](const Target& target) { return target.cluster == cluster; });
}

}  // namespace

std::vector<PodSet> ReadComponents(const Field& components) {
  std::vector<PodSet> sets;
  for (const Field& component : components.Items()) {
    sets.push_back(PriceRequirements(component["name"].Text(), component["replicas"].Count().value_or(0),
                                     component["replicaRequirements"]));
  }
  return sets;
}

Binding ReadBinding(const Field& object) {
  const Field spec = object["spec"];
  const Field resource = spec["resource"];
  Binding binding;
  binding.bound = {GroupOf(resource["apiVersion"].Text()), resource["kind"].Text(), resource["name"].Text()};
  binding.bound_uid = resource["uid"].Text();
  binding.replicas = spec["replicas"].Count().value_or(0);
  binding.sets = ReadComponents(spec["components"]);
  binding.has_components = !binding.sets.empty();
  if (!binding.has_components) {
    binding.sets.push_back(PriceRequirements("pod", binding.replicas, spec["replicaRequirements"]));
  }
  for (const Field& cluster : spec["clusters"].Items()) {
    binding.placed.push_back({cluster["name"].Text(), cluster["replicas"].Count().value_or(0)});
  }
  for (const Field& task : spec["gracefulEvictionTasks"].Items()) {
    binding.evicted.push_back({task["fromCluster"].Text(), task["replicas"].Count().value_or(0)});
    binding.clusters_before_failover =
        std::max(binding.clusters_before_failover, std::ssize(task["clustersBeforeFailover"].Items()));
  }
  for (const Field& dependent : spec["requiredBy"].Items()) {
    for (const Field& cluster : dependent["clusters"].Items()) {
      if (!Lists(binding.placed, cluster["name"].Text())) binding.required_on.push_back(cluster["name"].Text());
    }
  }
  std::vector<std::string>& required = binding.required_on;
  std::sort(required.begin(), required.end());
  required.erase(std::unique(required.begin(), required.end()), required.end());
  binding.divided = IsDivided(spec["placement"], binding);
  return binding;
}

}  // namespace fedquota::quota
