#include "quota/cost/narrowing.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "quota/model/resource_names.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

// Where the name begins in "requests.<name>" or "limits.<name>".
size_t NameStart(std::string_view resource) { return resource.find('.') + 1; }

void NarrowResources(const Field& where, std::vector<PodSet>& sets) {
  std::vector<std::string_view> names;
  size_t longest = 0;
  for (const PodSet& set : sets) {
    for (const auto& [resource, amount] : set.cost) {
      if (resource == kPods) continue;
      names.push_back(std::string_view(resource).substr(NameStart(resource)));
      longest = std::max(longest, names.back().size());
    }
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  const bool few = CheckBound(where, names.size(), kResourceNames);
  if (CheckBound(where, longest, kNameBytes) && few) return;

  const std::vector<std::string> kept = KeptNames({names.begin(), names.end()}, kResourceNames.kept());
  for (PodSet& set : sets) {
    Amounts cost;
    for (const auto& [resource, amount] : set.cost) {
      const std::string name = resource.substr(NameStart(resource));
      if (resource != kPods && !std::ranges::binary_search(kept, name)) continue;
      cost.Add(resource.substr(0, NameStart(resource)) + Shortened(name), amount);
    }
    set.cost = std::move(cost);
  }
}

void NarrowNames(const Field& where, std::vector<PodSet>& sets) {
  size_t longest = 0;
  size_t most_templates = 0;
  const auto shorten = [&](std::string& name) {
    longest = std::max(longest, name.size());
    name = Shortened(std::move(name));
  };
  std::set<std::string> classes;
  for (PodSet& set : sets) {
    shorten(set.name);
    most_templates = std::max(most_templates, set.claim_templates.size());
    set.claim_templates.resize(std::min(set.claim_templates.size(), kClaimTemplates.kept()));
    std::ranges::for_each(set.claim_templates, shorten);
    shorten(set.scope.priority_class);
    if (!set.scope.priority_class.empty()) classes.insert(set.scope.priority_class);
  }
  CheckBound(where, longest, kNameBytes);
  CheckBound(where, most_templates, kClaimTemplates);
  CheckBound(where, classes.size(), kPriorityClasses);
  if (classes.size() <= kPriorityClasses.kept()) return;
  const std::string& last = *std::next(classes.begin(), kPriorityClasses.kept() - 1);
  for (PodSet& set : sets) {
    if (set.scope.priority_class > last) set.scope.priority_class.clear();
  }
}

void FoldSets(std::vector<PodSet>& sets) {
  if (sets.size() <= kPodSets.kept()) return;
  std::map<Scope, Amounts> others;
  for (size_t i = kPodSets.kept(); i < sets.size(); ++i) {
    sets[i].scope.nodes.clear();
    Amounts& sum = others[sets[i].scope];
    for (const auto& [resource, amount] : sets[i].cost) sum.Add(resource, amount.Times(sets[i].replicas));
  }
  sets.resize(kPodSets.kept());
  for (auto& [scope, sum] : others) {
    sum.Cap();
    sets.push_back({"others", 1, std::move(sum), scope, {}});
  }
}

void FoldTargets(std::vector<Target>& targets) {
  if (targets.size() <= kClusters.kept()) return;
  Target others;
  for (size_t i = kClusters.kept(); i < targets.size(); ++i) {
    others.replicas += std::min(targets[i].replicas, std::numeric_limits<int64_t>::max() - others.replicas);
  }
  targets.resize(kClusters.kept());
  targets.push_back(others);
}

}  // namespace

void NarrowSets(const Field& where, std::vector<PodSet>& sets) {
  CheckBound(where, sets.size(), kPodSets);
  NarrowResources(where, sets);
  NarrowNames(where, sets);
  FoldSets(sets);
}

void NarrowClusters(const Field& where, Binding& binding) {
  if (binding.placed.size() + binding.evicted.size() + binding.required_on.size() <= kClusters.most) return;
  std::map<std::string, size_t> order;
  const auto narrow = [&](std::string& cluster) {
    if (order.emplace(cluster, order.size()).first->second >= kClusters.most) cluster.clear();
  };
  for (Target& target : binding.placed) narrow(target.cluster);
  for (Target& target : binding.evicted) narrow(target.cluster);
  std::ranges::for_each(binding.required_on, narrow);
  if (CheckBound(where["clusters"], binding.placed.size(), kClusters)) CheckBound(where, order.size(), kClusters);
  CheckBound(where["gracefulEvictionTasks"], binding.evicted.size(), kEvictionTasks);
  FoldTargets(binding.placed);
  FoldTargets(binding.evicted);
  binding.required_on.resize(std::min(binding.required_on.size(), kClusters.kept()));
}

}  // namespace fedquota::quota
