#include "quota/cost/binding.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "quota/cost/narrowing.h"
#include "quota/cost/parking.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

// Karmada's default. A policy that asks for longer would run two copies for as long as its author likes.
constexpr int64_t kUsualGraceSeconds = 600;
// A binding with a longer placement is not steered, and its copies are not foreseen.
constexpr size_t kMaxPlacementBytes = 8192;

bool IsDivided(const Field& placement, const Binding& binding) {
  if (placement) {
    const Field scheduling = placement["replicaScheduling"];
    return scheduling && scheduling["replicaSchedulingType"].Text() != "Duplicated";
  }
  // Karmada always copies the placement in. For a binding written by something else, go by the counts.
  const auto has_all = [&](const Target& target) { return target.replicas == binding.replicas; };
  return binding.placed.size() < 2 || !std::all_of(binding.placed.begin(), binding.placed.end(), has_all);
}

// The clusters that get it only as a dependency, sorted.
std::vector<std::string> ReadRequiredOn(const Field& required_by, const std::vector<Target>& placed) {
  std::set<std::string> required;
  for (const Field& dependent : required_by.Items()) {
    for (const Field& cluster : dependent["clusters"].Items()) required.insert(BoundedName(cluster["name"]));
  }
  for (const Target& target : placed) required.erase(target.cluster);
  return {required.begin(), required.end()};
}

std::vector<std::string> ReadKept(const Field& tasks, const std::vector<Target>& placed) {
  std::set<std::string> kept;
  for (const Field& task : tasks.Items()) {
    const bool lingers = task["suppressDeletion"] ? task["suppressDeletion"].Flag()
                                                  : task["gracePeriodSeconds"].Count().value_or(0) > kUsualGraceSeconds;
    const bool stays = lingers && task["purgeMode"].Text() != "Directly";
    if (stays && kept.size() < kEvictionTasks.kept()) kept.insert(BoundedName(task["fromCluster"]));
  }
  for (const Target& target : placed) kept.erase(target.cluster);
  return {kept.begin(), kept.end()};
}

std::vector<std::string> ReadPaused(const Field& suspension, const std::vector<Target>& placed) {
  if (!suspension) return {};
  const bool all = suspension["dispatching"].Flag();
  const std::vector<std::string> listed = suspension["dispatchingOnClusters"]["clusterNames"].Texts();
  const std::set<std::string> named(listed.begin(), listed.end());
  std::set<std::string> paused;
  for (const Target& target : placed) {
    if (all || named.contains(target.cluster)) paused.insert(target.cluster);
  }
  return {paused.begin(), paused.end()};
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
  binding.bound = {GroupOf(BoundedName(resource["apiVersion"])), BoundedName(resource["kind"]),
                   BoundedName(resource["name"])};
  binding.bound_uid = BoundedName(resource["uid"]);
  binding.replicas = spec["replicas"].Count().value_or(0);
  binding.sets = ReadComponents(spec["components"]);
  binding.has_components = !binding.sets.empty();
  if (!binding.has_components) {
    binding.sets.push_back(PriceRequirements("pod", binding.replicas, spec["replicaRequirements"]));
  }
  for (const Field& cluster : spec["clusters"].Items()) {
    binding.placed.push_back({BoundedName(cluster["name"]), cluster["replicas"].Count().value_or(0)});
  }
  for (const Field& task : spec["gracefulEvictionTasks"].Items()) {
    binding.evicted.push_back({BoundedName(task["fromCluster"]), task["replicas"].Count().value_or(0)});
    binding.clusters_before_failover =
        std::max(binding.clusters_before_failover, std::ssize(task["clustersBeforeFailover"].Items()));
  }
  binding.required_on = ReadRequiredOn(spec["requiredBy"], binding.placed);
  binding.divided = IsDivided(spec["placement"], binding);
  NarrowSets(spec, binding.sets);
  NarrowClusters(spec, binding);
  binding.kept = ReadKept(spec["gracefulEvictionTasks"], binding.placed);
  binding.paused = ReadPaused(spec["suspension"], binding.placed);
  binding.created = object["metadata"]["creationTimestamp"].Seconds();
  binding.preserves = spec["preserveResourcesOnDeletion"].Flag();
  if (const Field flag = spec["suspension"]["scheduling"]) binding.suspended = flag.Flag();
  if (std::string placement = spec["placement"].Dump(); placement.size() <= kMaxPlacementBytes)
    binding.placement = std::move(placement);
  if (const Field priority = spec["schedulePriority"]) binding.priority = IntegerIn(priority["priority"].Text());
  binding.has_dependencies = spec["propagateDeps"].Flag();
  binding.depends_on_claim = binding.has_dependencies &&
                             object["metadata"]["annotations"]["resourcebinding.karmada.io/dependencies"].Text().find(
                                 "PersistentVolumeClaim") != std::string::npos;
  binding.parking = ReadParking(object, binding);
  return binding;
}

}  // namespace fedquota::quota
