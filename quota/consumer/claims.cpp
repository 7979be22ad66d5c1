#include "quota/consumer/claims.h"

#include <map>

namespace fedquota::quota {

namespace {

// A claim and the copies that Karmada made of it cost the greater of the original and the copies' sum. A member's
// own claim of the same name is extra. Of several versions on one cluster, the greatest counts.
Charge ClaimCharge(const std::vector<const Object*>& versions) {
  Amounts original;
  std::map<std::string, std::pair<Amounts, Amounts>> members;  // any version, and those that are the member's own
  for (const Object* version : versions) {
    if (version->source.role() != Role::kClaim) continue;
    const auto* claim = version->As<Claim>();
    if (version->source.cluster.empty()) {
      original.Raise(claim->Cost());
      continue;
    }
    members[version->source.cluster].first.Raise(claim->Cost());
    if (!claim->copy) members[version->source.cluster].second.Raise(claim->Cost());
  }
  Charge charge;
  for (const auto& [cluster, costs] : members) {
    for (const auto& [resource, amount] : costs.first) {
      charge.Add({resource, cluster}, amount);
      original.Set(resource, original[resource].Beyond(amount.Beyond(costs.second[resource])));
    }
  }
  for (const auto& [resource, amount] : original) charge.Add({resource}, amount);
  return charge;
}

Demand DemandOfClaim(const Entry& entry, const Object* before, const Object& after) {
  std::vector<const Object*> versions = entry.Candidates();
  Demand demand;
  demand.granted = {ClaimCharge(versions)};
  std::erase_if(versions, [&](const Object* version) { return version->source.cluster == after.source.cluster; });
  const auto with = [&](const Object* version) {
    std::vector<const Object*> all = versions;
    if (version != nullptr) all.push_back(version);
    return ClaimCharge(all);
  };
  const Charge old_charge = with(before);
  const Charge charge = with(&after);
  ResourceNames growing;
  AddGrowing(old_charge, charge, growing);
  demand.wanted = {Only(charge, growing)};
  demand.granted.push_back(old_charge);
  demand.shrinks = !charge.Covers(old_charge);
  return demand;
}

}  // namespace

Charge ClaimConsumer::Confirmed(const Entry& entry) const {
  std::vector<const Object*> stored;
  for (const Object& object : entry.stored) stored.push_back(&object);
  return ClaimCharge(stored);
}

Outcomes ClaimConsumer::Exposed(const Entry& entry) const { return {entry.charge, ClaimCharge(entry.Candidates())}; }

Demand ClaimConsumer::Demanded(const Entry& entry, const Object* before, const Object& after) const {
  return WithSureGrants(entry, after, [&](const Entry& sure) { return DemandOfClaim(sure, before, after); });
}

}  // namespace fedquota::quota
