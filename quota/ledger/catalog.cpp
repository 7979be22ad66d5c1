#include "quota/ledger/catalog.h"

#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "quota/model/resource_names.h"

namespace fedquota::quota {
namespace {

DeviceUses AllUses(const Entry& entry, const std::string& cluster) {
  DeviceUses all;
  for (const Object* version : entry.Candidates()) {
    if (version->source.cluster != cluster) continue;
    for (const auto& [device, use] : UsesOf(cluster, *version->As<Claim>())) all[device].Raise(use);
  }
  return all;
}

}  // namespace

void Catalog::Update(const Object& object, const Entry& before, const Entry& after) {
  const std::string& cluster = object.source.cluster;
  IndexByClass(before, false);
  IndexByClass(after, true);
  switch (object.source.role()) {
    case Role::kClaim:
      return UpdateClaim({object.ns, object.name}, before, after);
    case Role::kSlice:
      inventory_.SetSlice(cluster, object.name, before.StoredContent<Slice>(), after.StoredContent<Slice>());
      return;
    case Role::kDeviceClass:
      return inventory_.SetClass(cluster, object.name, Versioned<Hint>{after.ToVersions()}.current());
    case Role::kPriorityClass:
      priorities_.erase(object.name);
      if (const auto* priority = after.StoredContent<PriorityClass>()) priorities_[object.name] = *priority;
      return;
    case Role::kCluster:
      fleet_.erase(object.name);
      if (const auto* read = after.StoredContent<Cluster>())
        fleet_[object.name] = {*read, std::make_shared<const Json>(Json::parse(read->traits, nullptr, false))};
      return;
    case Role::kOverride:
      overrides_.erase({object.ns, object.name});
      if (const auto* policy = after.StoredContent<Override>(); policy != nullptr && !policy->version.empty())
        overrides_[{object.ns, object.name}] = *policy;
      return;
    case Role::kScript:
      return UpdateScript(object.source.resource + '/' + object.name, after.StoredContent<Script>());
    default:
      return;
  }
}

void Catalog::IndexByClass(const Entry& entry, bool present) {
  for (const Object& object : entry.stored) {
    if (object.As<Claim>() == nullptr) continue;
    for (const auto& [resource, amount] : object.As<Claim>()->requested) {
      if (!resource.ends_with(DeviceCountName(""))) continue;
      const auto claims = claims_by_class_.try_emplace({object.source.cluster, resource}).first;
      if (present) claims->second.insert(KeyOf(object));
      if (!present) claims->second.erase(KeyOf(object));
      if (claims->second.empty()) claims_by_class_.erase(claims);
    }
  }
}

std::set<EntryKey> Catalog::ClaimsOf(const std::string& cluster, const std::string& device_class) const {
  const auto claims = claims_by_class_.find({cluster, DeviceCountName(device_class)});
  return claims == claims_by_class_.end() ? std::set<EntryKey>() : claims->second;
}

void Catalog::UpdateClaimsOfPods(const Entry& before, const Entry& after) {
  for (const Object* version : before.Candidates()) {
    const auto claims = claims_of_pods_.find({version->ns, version->source.cluster, version->As<Claim>()->pod_name});
    if (claims == claims_of_pods_.end()) continue;
    claims->second.erase(version->name);
    if (claims->second.empty()) claims_of_pods_.erase(claims);
  }
  for (const Object* version : after.Candidates()) {
    const Claim& claim = *version->As<Claim>();
    if (claim.for_extended_resources)
      claims_of_pods_[{version->ns, version->source.cluster, claim.pod_name}][version->name] |= !claim.paid.empty();
  }
}

void Catalog::UpdateClaim(const Holder& holder, const Entry& before, const Entry& after) {
  UpdateClaimsOfPods(before, after);
  std::set<std::string> clusters;
  for (const Entry* entry : {&before, &after}) {
    for (const Object* version : entry->Candidates()) clusters.insert(version->source.cluster);
  }
  for (const std::string& cluster : clusters) {
    inventory_.SetUses(holder, AllUses(before, cluster), AllUses(after, cluster));
    std::optional<std::set<std::string>> contexts;
    const Object* stored = after.Stored(SourceOf(Role::kClaim, cluster));
    if (stored != nullptr && !stored->As<Claim>()->allocated) {
      contexts.emplace();
      for (const DeviceRequest& request : stored->As<Claim>()->requests) {
        contexts->insert(inventory_.ContextOf(cluster, request));
      }
    }
    steering_.SetWaiting(cluster, holder, std::move(contexts));
  }
}

void Catalog::UpdateScript(const std::string& name, const Script* script) {
  customizations_.erase(name);
  if (script != nullptr) customizations_[name] = *script;
  auto scripts = std::make_shared<Scripts>();
  for (const auto& customization : customizations_) scripts->Add(customization.second);
  scripts_ = std::move(scripts);
}

void Catalog::Resolve(Object& object, const Entry& entry) const {
  const auto* claim = object.As<Claim>();
  if (claim == nullptr) return;
  Amounts extended = inventory_.AsExtendedResources(object.source.cluster, *claim);
  if (claim->shares.empty() && extended == claim->extended) return;
  const Object* previous = entry.Stored(object.source);
  Claim resolved = *claim;
  resolved.extended = std::move(extended);
  inventory_.Resolve(object.source.cluster, resolved, previous != nullptr ? previous->As<Claim>() : nullptr);
  object.content = std::make_shared<const Content>(std::move(resolved));
}

std::string Catalog::OverridesOf(const std::string& ns, const ObjectName& object) const {
  std::string versions;
  for (const std::string& scope : {std::string(), ns}) {
    for (auto one = overrides_.lower_bound({scope, ""}); one != overrides_.end() && one->first.first == scope; ++one) {
      if (one->second.Selects(object)) versions += one->second.version;
    }
  }
  return versions.empty() ? "" : Digest(versions);
}

int64_t Catalog::PriorityOf(const std::string& priority_class) const {
  const auto found =
      priority_class.empty()
          ? std::ranges::find_if(priorities_, [](const auto& item) { return item.second.global_default; })
          : priorities_.find(priority_class);
  return found == priorities_.end() ? 0 : found->second.value;
}

}  // namespace fedquota::quota
