#include "quota/cost/binding.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "quota/cost/narrowing.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

// Karmada's default. A policy that asks for longer would run two copies for as long as its author likes.
constexpr int64_t kUsualGraceSeconds = 600;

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

// Anyone who may write the binding may write these, so what cannot be read is left out and is nobody's fault.
int64_t NumberIn(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return std::max<int64_t>(number, 0);
}

std::vector<Target> ReadRefused(const std::string& text, const std::string& policy) {
  std::vector<Target> targets;
  if (!text.starts_with(policy + ' ')) return targets;
  std::istringstream items(text.substr(policy.size() + 1));
  for (std::string item; targets.size() < kClusters.most && std::getline(items, item, ',');) {
    targets.push_back(
        {Shortened(item.substr(0, item.find('='))), NumberIn(std::string_view(item).substr(item.find('=') + 1))});
  }
  return targets;
}

std::optional<Parking> ReadParking(const Field& object, const Binding& binding) {
  const Field annotations = object["metadata"]["annotations"];
  if (!binding.Unplaced() && binding.suspended != true && !annotations[kParkedAnnotation]) return std::nullopt;
  Parking parking;
  parking.parked = binding.suspended == true && annotations[kParkedAnnotation].Text() == "true";
  parking.api_version = Shortened(object["spec"]["resource"]["apiVersion"].Text());
  parking.created = object["metadata"]["creationTimestamp"].Seconds();
  parking.taken_back = NumberIn(annotations[kTakenBackAnnotation].Text());
  parking.arrived = NumberIn(annotations[kArrivedAnnotation].Text());
  parking.unplaceable = std::ranges::any_of(object["status"]["conditions"].Items(), [](const Field& condition) {
    const std::string reason = condition["reason"].Text();
    return condition["type"].Text() == "Scheduled" && (reason == "NoClusterFit" || reason == "Unschedulable");
  });
  parking.policy = Digest(DumpJson(object["spec"]["placement"].ToJson()));
  parking.refused = ReadRefused(annotations[kRefusedAnnotation].Text(), parking.policy);
  return parking;
}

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
  binding.preserves = spec["preserveResourcesOnDeletion"].Flag();
  if (const Field flag = spec["suspension"]["scheduling"]) binding.suspended = flag.Flag();
  binding.parking = ReadParking(object, binding);
  return binding;
}

}  // namespace fedquota::quota
