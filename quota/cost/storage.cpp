#include "quota/cost/storage.h"

#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

Quantity SizeOf(const Field& spec) { return spec["resources"]["requests"]["storage"].Amount().value_or(Quantity()); }

}  // namespace

void VolumeClaims::Add(Quantity size, const Field& storage_class) {
  const std::string name = BoundedName(storage_class);
  classless |= !storage_class;
  for (const auto& [resource, amount] :
       {std::pair{kStorage, size.RoundedUpTo(Quantity::Of(1))}, {kVolumeClaims, Quantity::Of(1)}}) {
    cost.Add(resource, amount);
    if (!name.empty()) cost.Add(StorageClassName(name, resource), amount);
  }
}

void VolumeClaims::AddSpec(const Field& spec) { Add(SizeOf(spec), spec["storageClassName"]); }

void VolumeClaims::AddClaim(const Field& claim, Quantity at_least) {
  const Field spec = claim.Require("spec");
  const Field older = claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"];
  Add(std::max(SizeOf(spec), at_least), older.Or(spec["storageClassName"]));
}

void VolumeClaims::AddAll(const Field& templates) {
  for (const Field& claim : templates.Items()) AddClaim(claim);
}

void VolumeClaims::ChargeTo(PodSet& set) const {
  set.cost.Add(cost);
  if (classless) set.unstated.emplace_back(kStorageClass);
}

void VolumeClaims::AddAsSet(std::vector<PodSet>& sets) const {
  if (!cost.empty()) ChargeTo(sets.emplace_back(PodSet{"volumes", 1, {}, {}, {}}));
}

}  // namespace fedquota::quota
