#include "quota/model/flavor.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/model/nodes.h"
#include "quota/model/resource_names.h"
#include "quota/model/size_caps.h"
#include "quota/model/spelling.h"

namespace fedquota::quota {
namespace {

constexpr size_t kMaxAlternatives = 3;

std::string Pairs(const Labels& labels) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : labels) pairs.push_back(fmt::format("{}={}", key, value));
  return Join(pairs, ",");
}

// Whether no node can have both sets of labels.
bool Exclude(const Labels& a, const Labels& b) {
  return std::ranges::any_of(
      a, [&](const auto& label) { return b.contains(label.first) && b.at(label.first) != label.second; });
}

bool MayCount(const Flavor& flavor, const Bucket& bucket) {
  return bucket.resource == flavor.resource && bucket.scope.pod;
}

bool CountsAt(const Flavor& flavor, const Bucket& bucket, Landing landing, Unplaced unplaced) {
  if (landing == Landing::kNever || flavor.clusters.empty()) return landing != Landing::kNever;
  if (bucket.cluster.empty()) return landing == Landing::kOnly && unplaced == Unplaced::kCounted;
  return std::ranges::binary_search(flavor.clusters, bucket.cluster);
}

// "unknown" for NVIDIA's GPUs, "unknown-cpu" for CPU, and so on.
std::string UnknownFlavorOf(std::string resource) {
  if (resource == "requests.nvidia.com/gpu") return FlavorKey("unknown");
  resource = WithoutRequests(resource);
  std::ranges::replace(resource, '/', '-');
  return FlavorKey("unknown-" + resource);
}

}  // namespace

Flavor ReadFlavor(const Field& object, Findings& findings) {
  const Field spec = object.Require("spec");
  const Field name = object["metadata"]["name"];
  if (name && !IsSimpleName(name.Text()))
    name.Reject("a Flavor's name is part of a key, so it has at most 63 letters, digits, dots and dashes");
  const Field resource = spec.Require("resource");
  const QuotaKey key = ClassifyQuotaKey(resource.Text());
  if (resource && (!key.of_pods || IsFlavorKey(key.resource))) {
    resource.Reject("must be something that a pod has, such as cpu, limits.memory, pods or nvidia.com/gpu" +
                    SuggestKey(resource.Text()));
  }
  Flavor flavor{key.resource, {}, {}};
  for (const auto& [label, value] : BoundedMembers(spec["nodeLabels"], kSelectorTerms)) {
    if (const std::string fault = FaultOfLabel(label, value.Text()); !fault.empty()) {
      value.Reject(fault);
    } else {
      flavor.node_labels[label] = value.Text();
    }
  }
  for (const Field& cluster : BoundedItems(spec["clusters"], kClusters))
    flavor.clusters.push_back(BoundedName(cluster));
  std::ranges::sort(flavor.clusters);
  if (spec && flavor.node_labels.empty() && flavor.clusters.empty()) {
    findings.warnings.push_back(
        fmt::format("it has neither nodeLabels nor clusters, so all {} is charged to it", resource.Text()));
  }
  return flavor;
}

void Flavors::Set(const std::string& name, const Flavor* flavor) {
  by_key_.erase(FlavorKey(name));
  if (flavor != nullptr) by_key_.emplace(FlavorKey(name), *flavor);
}

const Flavor* Flavors::Find(const std::string& key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : &found->second;
}

std::vector<std::string> Flavors::NodeLabels() const {
  std::set<std::string> keys;
  for (const auto& [name, flavor] : by_key_) {
    for (const auto& [key, value] : flavor.node_labels) keys.insert(key);
  }
  return {keys.begin(), keys.end()};
}

bool Flavors::Counts(const Flavor* flavor, const Bucket& bucket, Unplaced unplaced) {
  if (flavor == nullptr) return IsExtendedRequest(bucket.resource);
  return MayCount(*flavor, bucket) &&
         CountsAt(*flavor, bucket, LandingOn(bucket.scope.nodes, flavor->node_labels), unplaced);
}

std::optional<Charge> Flavors::WithClassNames(const Charge& charge) const {
  if (class_names_.empty()) return std::nullopt;
  std::optional<Charge> named;
  for (auto item = charge.LowerBound({std::string(kImplicitRequest)});
       item != charge.end() && item->first.resource.starts_with(kImplicitRequest); ++item) {
    const std::string device_class = item->first.resource.substr(kImplicitRequest.size());
    for (auto name = class_names_.lower_bound({device_class, ""});
         name != class_names_.end() && name->first == device_class; ++name) {
      if (name->second.empty()) continue;
      if (!named) named = charge;
      for (const char* side : {"requests.", "limits."})
        named->Add({side + name->second, item->first.cluster, item->first.scope}, item->second);
    }
  }
  return named;
}

Amounts Flavors::Measure(const Charge& given, Unplaced unplaced) const {
  const std::optional<Charge> named = WithClassNames(given);
  const Charge& charge = named ? *named : given;
  Amounts amounts = ByResource(charge);
  for (const auto& [bucket, amount] : charge) {
    if (IsExtendedRequest(bucket.resource)) amounts.Add(kExtendedResources, amount);
    std::optional<ParsedChoice> choice;
    for (const auto& [key, flavor] : by_key_) {
      if (!MayCount(flavor, bucket)) continue;
      if (!choice) choice.emplace(bucket.scope.nodes);
      if (CountsAt(flavor, bucket, choice->On(flavor.node_labels), unplaced)) amounts.Add(key, amount);
    }
  }
  return amounts;
}

Amounts Flavors::MeasureUse(const Charge& use) const {
  const std::optional<Charge> named = WithClassNames(use);
  Amounts amounts;
  for (const auto& [bucket, amount] : named ? *named : use) {
    amounts.Add(bucket.resource, amount);
    std::vector<std::string> certain;
    std::vector<std::string> possible;
    for (const auto& [key, flavor] : by_key_) {
      if (!MayCount(flavor, bucket)) continue;
      const Landing landing = LandingOn(bucket.scope.nodes, flavor.node_labels);
      if (CountsAt(flavor, bucket, landing, Unplaced::kCounted))
        (landing == Landing::kOnly || flavor.node_labels.empty() ? certain : possible).push_back(key);
    }
    if (possible.size() > 1) possible = {UnknownFlavorOf(bucket.resource)};
    for (const std::string& key : certain.empty() ? possible : certain) amounts.Add(key, amount);
  }
  return amounts;
}

std::map<std::string, std::string> Flavors::Resources() const {
  std::map<std::string, std::string> resources;
  for (const auto& [key, flavor] : by_key_) {
    resources[key] = flavor.resource;
    resources.try_emplace(UnknownFlavorOf(flavor.resource), flavor.resource);
  }
  return resources;
}

Unit Flavors::UnitOf(const std::string& key) const {
  if (!IsFlavorKey(key)) return quota::UnitOf(key);
  const auto found = std::ranges::find_if(by_key_, [&](const auto& item) {
    return item.first == key || (!by_key_.contains(key) && UnknownFlavorOf(item.second.resource) == key);
  });
  return quota::UnitOf(found != by_key_.end() ? found->second.resource : key);
}

// Taking a workload back frees none of its volume claims.
Amounts Flavors::MeasureClassed(const Charge& charge, Unplaced unplaced) const {
  Amounts amounts = Measure(charge, unplaced);
  if (!measures_firm_) return amounts;
  for (const bool all_preemptible : {false, true}) {
    const Preemptibility least = all_preemptible ? Preemptibility::kNever : Preemptibility::kByBudget;
    Charge firm;
    for (const auto& [bucket, amount] : charge) {
      if (bucket.scope.preemptibility >= least || IsStorage(bucket.resource)) firm.Add(bucket, amount);
    }
    for (const auto& [figure, amount] : Measure(firm, unplaced)) amounts.Add(FirmName(figure, all_preemptible), amount);
  }
  return amounts;
}

// Flavors of one resource are alternatives, and the pods need each resource.
std::optional<std::set<std::string>> Flavors::ClustersFor(const Amounts& cost, const Scope& scope) const {
  if (scope.nodes.empty()) return std::nullopt;
  const ParsedChoice choice(scope.nodes);
  std::map<std::string, std::set<std::string>> by_resource;
  std::set<std::string> anywhere;
  for (const auto& [key, flavor] : by_key_) {
    if (cost[flavor.resource].IsZero() || choice.On(flavor.node_labels) != Landing::kOnly) continue;
    if (flavor.clusters.empty()) anywhere.insert(flavor.resource);
    by_resource[flavor.resource].insert(flavor.clusters.begin(), flavor.clusters.end());
  }
  std::optional<std::set<std::string>> clusters;
  for (const auto& [resource, having] : by_resource) {
    if (anywhere.contains(resource)) continue;
    if (!clusters) clusters = having;
    std::erase_if(*clusters, [&, &all = having](const std::string& cluster) { return !all.contains(cluster); });
  }
  return clusters;
}

std::string Flavors::Advice(const std::string& key, const std::vector<Charge>& charges) const {
  const Flavor* flavor = Find(key);
  if (flavor == nullptr) return fmt::format("Flavor {} does not exist, so all nodes count", FlavorName(key));
  const Bucket* loose = nullptr;
  for (const Charge& charge : charges) {
    for (const auto& [bucket, amount] : charge) {
      if (Counts(flavor, bucket, Unplaced::kCounted) &&
          LandingOn(bucket.scope.nodes, flavor->node_labels) == Landing::kMay)
        loose = &bucket;
    }
  }
  if (loose == nullptr || flavor->node_labels.empty()) return "";
  std::vector<std::string> others;
  for (const auto& [other_key, other] : by_key_) {
    const bool helps = other.resource == flavor->resource && Exclude(other.node_labels, flavor->node_labels) &&
                       LandingOn(loose->scope.nodes, other.node_labels) != Landing::kNever;
    if (helps && others.size() < kMaxAlternatives)
      others.push_back(fmt::format("{} for {}", Pairs(other.node_labels), FlavorName(other_key)));
  }
  const auto& [label, value] = *flavor->node_labels.begin();
  return fmt::format("its pods may land on {} nodes; to keep them off, {}", FlavorName(key),
                     others.empty() ? fmt::format("require the node affinity {} NotIn {}", label, value)
                                    : "set the nodeSelector " + Join(others, ", or "));
}

}  // namespace fedquota::quota
