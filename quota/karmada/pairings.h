#pragma once

#include <vector>

#include "quota/consumer/entry.h"
#include "quota/cost/placement.h"

namespace fedquota::quota {

// Writes to a template and to its binding land in any order, so each version of the one may meet each of the other.
// A version of a direct workload meets only its own binding. Null stands for none.
struct Pairing {
  const Workload* workload = nullptr;
  const Binding* binding = nullptr;

  const Direct* direct() const { return workload != nullptr && workload->direct ? &*workload->direct : nullptr; }
  Placement With(Shipments shipments) const { return {workload, binding, shipments}; }
};

const Workload* StoredTemplate(const Entry& entry, const ObjectName& name);
// The stored binding with its template.
Pairing StoredPairing(const Entry& entry);

std::vector<const Workload*> TemplatesFor(const Entry& entry, const Binding& binding);
std::vector<const Binding*> BindingsFor(const Entry& entry, const Workload& workload);
// Returns the pairings of every version of the binding, and an empty pairing if no binding is stored.
std::vector<Pairing> AllPairings(const Entry& entry);

}  // namespace fedquota::quota
