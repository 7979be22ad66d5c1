#include "quota/karmada/forecast/policies.h"

#include <algorithm>

#include "base/text.h"
#include "quota/karmada/forecast/selectors.h"

namespace fedquota::quota {
namespace {

Match MatchOfPolicy(const Json& policy, const Json& object) {
  return MatchOf(ItemsAt(policy, {"spec", "resourceSelectors"}), object);
}

int64_t PriorityOf(const Json& policy) {
  return std::strtoll(TextAt(policy, {"spec", "priority"}).c_str(), nullptr, 10);
}

}  // namespace

std::string NameOfPolicy(const Json& policy) {
  return TextAt(policy, {"kind"}) + ' ' + TextAt(policy, {"metadata", "name"});
}

bool Policies::Takes(const Source& source) {
  return std::ranges::count(kKinds, GroupKind{source.group, source.kind}) > 0;
}

Policies::Key Policies::KeyOf(const Json& object) {
  const std::string kind = TextAt(object, {"kind"});
  return {kind, kind.starts_with("Cluster") ? "" : TextAt(object, {"metadata", "namespace"}),
          TextAt(object, {"metadata", "name"})};
}

void Policies::Add(const Json& object, bool from_input) {
  const Key key = KeyOf(object);
  if (from_input) from_input_.insert(key);
  if (from_input || !from_input_.contains(key)) objects_[key] = object;
}

std::vector<const Json*> Policies::In(const std::string& kind, const std::string& ns) const {
  std::vector<const Json*> found;
  for (auto item = objects_.lower_bound({kind, ns, ""});
       item != objects_.end() && item->first[0] == kind && item->first[1] == ns; ++item) {
    found.push_back(&item->second);
  }
  return found;
}

const Json* Policies::PolicyFor(const Json& object, const Json& live) const {
  const Json* chosen = nullptr;
  for (const std::string kind : {"PropagationPolicy", "ClusterPropagationPolicy"}) {
    const std::string claimant = TextAt(live, {"metadata", "annotations", Lowercase(kind) + ".karmada.io/name"});
    const auto rank = [&](const Json* policy) {
      return std::pair(PriorityOf(*policy), MatchOfPolicy(*policy, object));
    };
    const Json* best = nullptr;
    for (const Json* policy : In(kind, kind.starts_with("Cluster") ? "" : TextAt(object, {"metadata", "namespace"}))) {
      if (MatchOfPolicy(*policy, object) == Match::kNone) continue;
      if (TextAt(*policy, {"metadata", "name"}) == claimant) return policy;
      if (best == nullptr || rank(policy) > rank(best)) best = policy;
    }
    if (chosen == nullptr) chosen = best;
  }
  return chosen;
}

std::vector<const Json*> Policies::OverridesFor(const Json& object) const {
  const auto match = [&](const Json* policy) {
    return ItemsAt(*policy, {"spec", "resourceSelectors"}).empty() ? Match::kAll : MatchOfPolicy(*policy, object);
  };
  std::vector<const Json*> all;
  for (std::vector<const Json*> policies :
       {In("ClusterOverridePolicy", ""), In("OverridePolicy", TextAt(object, {"metadata", "namespace"}))}) {
    std::ranges::stable_sort(policies, {}, match);
    std::ranges::copy_if(policies, std::back_inserter(all),
                         [&](const Json* policy) { return match(policy) != Match::kNone; });
  }
  return all;
}

std::vector<const Json*> Policies::AllFromInput() const {
  std::vector<const Json*> policies;
  for (const Key& key : from_input_) {
    if (key[0] != "Cluster") policies.push_back(&objects_.at(key));
  }
  return policies;
}

std::vector<Json> Policies::Clusters() const {
  std::vector<Json> clusters;
  for (const Json* cluster : In("Cluster", "")) clusters.push_back(*cluster);
  return clusters;
}

}  // namespace fedquota::quota
