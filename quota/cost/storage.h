#pragma once

#include "quota/model/field.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

// What some PersistentVolumeClaims cost.
struct VolumeClaims {
  Amounts cost;
  bool classless = false;  // at least one of the claims names no class

  void Add(Quantity size, const Field& storage_class);
  void AddSpec(const Field& spec);
  // A claim or a template of one: something with `metadata` and `spec`.
  void AddClaim(const Field& claim, Quantity at_least = {});
  void AddAll(const Field& templates);

  // Each pod of the set gets them.
  void ChargeTo(PodSet& set) const;
  // Adds a set that has them once, and no pod.
  void AddAsSet(std::vector<PodSet>& sets) const;
};

}  // namespace fedquota::quota
