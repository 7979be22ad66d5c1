#pragma once

#include <string>

#include "controller/api.h"

namespace fedquota::controller {

// Replicas mark their Lease with where its holder takes reviews.
inline constexpr const char* kAddressAnnotation = "fedquota.io/address";

inline kube::Resource Leases() { return {"coordination.k8s.io", "v1", "leases"}; }

// Reads or writes the Lease, and returns it as it is stored.
kube::Result<quota::Lease> CallLease(const kube::Client& client, const std::string& ns, const std::string& name,
                                     const quota::LeaseCall& call);

}  // namespace fedquota::controller
