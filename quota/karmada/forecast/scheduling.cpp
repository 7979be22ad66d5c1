#include "quota/karmada/forecast/scheduling.h"

#include <algorithm>

#include "quota/karmada/forecast/outlook.h"
#include "quota/karmada/forecast/selectors.h"

namespace fedquota::quota {
namespace {

std::string ClusterName(const Json& cluster) { return TextAt(cluster, {"metadata", "name"}); }

int64_t NumberAt(const Json& object, JsonPath path) {
  return std::clamp<int64_t>(std::strtoll(TextAt(object, path).c_str(), nullptr, 10), 0, INT32_MAX);
}

// Of several affinities the scheduler takes the first that works, so any may be the one.
Json AffinitiesOf(const Json& placement) {
  const Json& several = ItemsAt(placement, {"clusterAffinities"});
  return several.empty() ? Json::array({At(placement, {"clusterAffinity"})}) : several;
}

// Without the Clusters: those that the policy names, or else those that it has been placed on.
std::vector<Json> NamedClusters(const Json& affinity, const Binding* stored) {
  std::vector<Json> clusters;
  const auto add = [&](const std::string& name) { clusters.push_back({{"metadata", {{"name", name}}}}); };
  for (const Json& name : ItemsAt(affinity, {"clusterNames"})) add(TextAt(name, {}));
  if (!clusters.empty() || stored == nullptr) return clusters;
  for (const Target& target : stored->placed) add(target.cluster);
  return clusters;
}

int64_t PlacedOn(const Binding* stored, const Json& cluster) {
  if (stored == nullptr) return -1;
  const auto found = std::ranges::find(stored->placed, ClusterName(cluster), &Target::cluster);
  return found == stored->placed.end() ? -1 : found->replicas;
}

// Keeps no more clusters than the policy allows, and first those that it is on.
void Spread(const Json& placement, const Binding* stored, std::vector<Json>& chosen, Schedule& schedule) {
  std::stable_partition(chosen.begin(), chosen.end(),
                        [&](const Json& cluster) { return PlacedOn(stored, cluster) >= 0; });
  for (const Json& constraint : ItemsAt(placement, {"spreadConstraints"})) {
    const std::string field = TextAt(constraint, {"spreadByField"});
    const auto most = static_cast<size_t>(NumberAt(constraint, {"maxGroups"}));
    if (most == 0 || !(field == "cluster" || (field.empty() && !constraint.contains("spreadByLabel")))) continue;
    schedule.clusters_known |= most <= chosen.size();
    schedule.shares_known &= most >= chosen.size();
    chosen.resize(std::min(most, chosen.size()));
  }
}

void ChooseClusters(const Json& placement, const Policies& policies, const Binding* stored, bool changed,
                    Schedule& schedule) {
  const std::vector<Json> all = policies.Clusters();
  const Json affinities = AffinitiesOf(placement);
  std::vector<Json> chosen;
  bool overflows = false;
  for (const Json& affinity : affinities) {
    Json groups = ItemsAt(affinity, {"overflowAffinities"});
    overflows |= !groups.empty();
    groups.insert(groups.begin(), affinity);
    std::vector<Json> clusters;
    for (const Json& group : groups) {
      for (const Json& cluster : all.empty() ? NamedClusters(group, stored) : all) {
        if (HasCluster(group, cluster) && std::ranges::count(clusters, cluster) == 0) clusters.push_back(cluster);
      }
      if (all.empty() && ItemsAt(group, {"clusterNames"}).empty() && (changed || clusters.empty()))
        schedule.clusters_known = false;
    }
    if (clusters.size() > chosen.size()) chosen = std::move(clusters);
  }
  if (chosen.empty() && !schedule.clusters_known) chosen.push_back({{"metadata", {{"name", "unknown"}}}});
  schedule.shares_known = schedule.clusters_known && affinities.size() == 1 && !overflows;

  Spread(placement, stored, chosen, schedule);
  for (Json& cluster : chosen) schedule.shares.push_back({std::move(cluster)});
}

// By static weights, or evenly where the scheduler goes by the clusters' free room.
void Divide(const Json& scheduling, int64_t replicas, Schedule& schedule) {
  const Json& rules = ItemsAt(scheduling, {"weightPreference", "staticWeightList"});
  std::vector<Target> shares;
  for (const Schedule::Share& share : schedule.shares) {
    int64_t& weight = shares.emplace_back().replicas;
    for (const Json& rule : rules) {
      if (!HasCluster(At(rule, {"targetCluster"}), share.cluster)) continue;
      weight = std::max(weight, NumberAt(rule, {"weight"}));
      schedule.shares_known &= !Guesses(At(rule, {"targetCluster"}), share.cluster);
    }
  }
  const bool by_room = TextAt(scheduling, {"replicaDivisionPreference"}) == "Aggregated" ||
                       !TextAt(scheduling, {"weightPreference", "dynamicWeight"}).empty();
  // How it rounds depends on the object's uid.
  const bool exact = DivideByWeight(replicas, shares);
  schedule.shares_known &= shares.size() == 1 || (!by_room && exact);
  for (size_t i = 0; i < shares.size(); ++i) schedule.shares[i].replicas = shares[i].replicas;
}

}  // namespace

Schedule ScheduleOf(const Json& policy, const Policies& policies, std::optional<int64_t> replicas,
                    const Binding* stored) {
  const Json& placement = At(policy, {"spec", "placement"});
  const Json& scheduling = At(placement, {"replicaScheduling"});
  const bool changed = policies.FromInput(policy);
  Schedule schedule;
  schedule.divided = replicas && !scheduling.is_null() && TextAt(scheduling, {"replicaSchedulingType"}) != "Duplicated";
  ChooseClusters(placement, policies, stored, changed, schedule);
  for (Schedule::Share& share : schedule.shares) share.replicas = replicas.value_or(0);
  if (!schedule.divided || schedule.shares.empty()) return schedule;

  Schedule kept = schedule;
  int64_t placed = 0;
  for (Schedule::Share& share : kept.shares)
    placed += share.replicas = std::max<int64_t>(PlacedOn(stored, share.cluster), 0);
  if (!changed && stored != nullptr && stored->divided && placed == *replicas) {
    schedule = std::move(kept);
    schedule.shares_known = true;
  } else {
    Divide(scheduling, *replicas, schedule);
  }
  std::erase_if(schedule.shares, [](const Schedule::Share& share) { return share.replicas == 0; });
  return schedule;
}

}  // namespace fedquota::quota
