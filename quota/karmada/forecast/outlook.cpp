#include "quota/karmada/forecast/outlook.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "quota/cost/exclusions.h"
#include "quota/karmada/forecast/selectors.h"

namespace fedquota::quota {

namespace {

bool Tolerates(const Json& toleration, const Json& taint) {
  const auto allows = [&](const char* field) {
    return TextAt(toleration, {field}).empty() || TextAt(toleration, {field}) == TextAt(taint, {field});
  };
  return allows("effect") && allows("key") &&
         (TextAt(toleration, {"operator"}) == "Exists" || TextAt(toleration, {"value"}) == TextAt(taint, {"value"}));
}

int64_t CountAt(const Json& object, const char* field) {
  return std::clamp<int64_t>(IntegerIn(TextAt(object, {field})), 0, INT32_MAX);
}

}  // namespace

bool DivideByWeight(int64_t replicas, std::vector<Target>& shares) {
  if (Sum(shares) == 0) std::ranges::for_each(shares, [](Target& share) { share.replicas = 1; });
  const std::vector<Target> weights = shares;
  const int64_t total = Sum(weights);
  __extension__ using Wide = __int128;
  for (Target& share : shares) share.replicas = static_cast<int64_t>(Wide{replicas} * share.replicas / total);
  const int64_t odd = replicas - Sum(shares);
  for (int64_t i = 0, left = odd; i < std::ssize(shares) && left > 0; ++i) {
    if (weights[i].replicas == 0) continue;
    ++shares[i].replicas;
    --left;
  }
  return odd == 0;
}

Outlook::Outlook(const Binding& binding, const Fleet& fleet) : binding_(binding), fleet_(fleet) {
  Json placement = Json::parse(binding.placement, nullptr, false);
  known_ = placement.is_object();
  if (!known_) return;
  excluded_ = TakeExclusions(placement);
  std::ranges::sort(excluded_);
  const Json& several = ItemsAt(placement, {"clusterAffinities"});
  if (several.empty()) AddTerm(placement, At(placement, {"clusterAffinity"}));
  for (const Json& affinity : several) AddTerm(placement, affinity);
  for (const Json& constraint : ItemsAt(placement, {"spreadConstraints"})) {
    const std::string field = TextAt(constraint, {"spreadByField"});
    const bool by_cluster = field == "cluster" || (field.empty() && TextAt(constraint, {"spreadByLabel"}).empty());
    plain_ &= by_cluster;
    if (by_cluster) least_ = std::max<size_t>(CountAt(constraint, "minGroups"), 1);
    if (by_cluster && CountAt(constraint, "maxGroups") > 0) most_ = CountAt(constraint, "maxGroups");
  }
  const Json& scheduling = At(placement, {"replicaScheduling"});
  by_room_ = TextAt(scheduling, {"replicaDivisionPreference"}) == "Aggregated" ||
             !TextAt(scheduling, {"weightPreference", "dynamicWeight"}).empty();
}

bool Outlook::CanUse(const Json& placement, const FleetCluster& cluster) const {
  const auto keeps_out = [&](const Json& taint) {
    return TextAt(taint, {"effect"}) != "PreferNoSchedule" &&
           std::ranges::none_of(ItemsAt(placement, {"clusterTolerations"}),
                                [&](const Json& one) { return Tolerates(one, taint); });
  };
  return std::ranges::none_of(ItemsAt(*cluster.json, {"spec", "taints"}), keeps_out) &&
         (cluster.kinds.empty() ||
          std::ranges::binary_search(cluster.kinds, binding_.bound.group + '/' + binding_.bound.kind));
}

void Outlook::AddTerm(const Json& placement, const Json& affinity) {
  Json groups = ItemsAt(affinity, {"overflowAffinities"});
  groups.insert(groups.begin(), affinity);
  Term& term = terms_.emplace_back();
  const auto add = [&](const Json& group, const Json& cluster, bool usable) {
    const std::string name = TextAt(cluster, {"metadata", "name"});
    if (!HasCluster(group, cluster) || std::ranges::count(term, name, &Choice::cluster) > 0) return;
    Choice& choice =
        term.emplace_back(Choice{name, 0, usable || std::ranges::count(binding_.placed, name, &Target::cluster) > 0});
    for (const Json& rule : ItemsAt(placement, {"replicaScheduling", "weightPreference", "staticWeightList"})) {
      if (HasCluster(At(rule, {"targetCluster"}), cluster))
        choice.weight = std::max(choice.weight, CountAt(rule, "weight"));
    }
  };
  for (const Json& group : groups) {
    for (const auto& [name, cluster] : fleet_) add(group, *cluster.json, CanUse(placement, cluster));
    if (!fleet_.empty()) continue;
    known_ &= !ItemsAt(group, {"clusterNames"}).empty();
    for (const Json& name : ItemsAt(group, {"clusterNames"})) add(group, {{"metadata", {{"name", name}}}}, true);
  }
  if (divides() && std::ranges::any_of(term, &Choice::weight))
    std::erase_if(term, [](const Choice& choice) { return choice.weight == 0; });
}

ClusterNames Outlook::Allowed() const {
  std::set<std::string> names;
  for (const Term& term : terms_) {
    for (const Choice& choice : term) names.insert(choice.cluster);
  }
  return {names.begin(), names.end()};
}

ClusterNames Outlook::Usable() const {
  std::set<std::string> names;
  for (const Term& term : terms_) {
    for (const Choice& choice : term) {
      if (choice.usable) names.insert(choice.cluster);
    }
  }
  return {names.begin(), names.end()};
}

std::vector<Target> Outlook::Candidates(const ClusterNames& excluded, bool only_usable) const {
  for (const Term& term : terms_) {
    std::vector<Target> candidates;
    for (const Choice& choice : term) {
      if ((choice.usable || !only_usable) && !std::ranges::binary_search(excluded, choice.cluster))
        candidates.push_back({choice.cluster, choice.weight});
    }
    if (candidates.size() >= least_) return candidates;
  }
  return {};
}

Outlook::Spread Outlook::Without(const ClusterNames& excluded, int64_t replicas) const {
  Spread spread{Candidates(excluded, true)};
  std::vector<Target>& targets = spread.targets;
  spread.certain = known_ && plain_ && targets.size() <= most_;
  targets.resize(std::min(targets.size(), most_));
  if (!divides()) {
    for (Target& target : targets) target.replicas = replicas;
    return spread;
  }
  // How the scheduler rounds depends on the object's uid.
  const bool exact = targets.empty() || DivideByWeight(replicas, targets);
  spread.certain &= exact && (!by_room_ || targets.size() <= 1);
  std::erase_if(targets, [&](const Target& target) { return target.replicas == 0 && replicas > 0; });
  return spread;
}

bool Outlook::MayExclude(const ClusterNames& excluded) const {
  const size_t left = Candidates(excluded, false).size();
  return known_ && plain_ && left > 0 && (divides() || left >= std::min(Candidates({}, false).size(), most_));
}

}  // namespace fedquota::quota
