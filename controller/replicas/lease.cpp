#include "controller/replicas/lease.h"

#include <nlohmann/json.hpp>

#include "kube/timestamps.h"

namespace fedquota::controller {
namespace {

quota::Lease LeaseOf(const Json& json) {
  const auto number = [&](std::string_view name) {
    const Json& value = At(json, {"spec", name});
    return value.is_number_integer() ? value.get<int64_t>() : 0;
  };
  return {TextAt(json, {"metadata", "resourceVersion"}),
          TextAt(json, {"spec", "holderIdentity"}),
          TextAt(json, {"metadata", "annotations", kAddressAnnotation}),
          std::chrono::seconds(number("leaseDurationSeconds")),
          number("leaseTransitions"),
          TextAt(json, {"spec", "acquireTime"})};
}

}  // namespace

kube::Result<quota::Lease> CallLease(const kube::Client& client, const std::string& ns, const std::string& name,
                                     const quota::LeaseCall& call) {
  if (!call.write) {
    const kube::Result<Json> stored = client.Get(Leases().Path(ns, name));
    return !stored && stored.error().code == kube::kNotFound ? quota::Lease() : stored.map(LeaseOf);
  }
  const quota::Lease& lease = *call.write;
  const std::string now = kube::FormatTimestamp(std::chrono::system_clock::now(), true);
  const Json json = {
      {"metadata",
       {{"name", name}, {"resourceVersion", lease.version}, {"annotations", {{kAddressAnnotation, lease.address}}}}},
      {"spec",
       {{"holderIdentity", lease.holder},
        {"leaseDurationSeconds", lease.duration.count()},
        {"acquireTime", lease.acquired.empty() ? now : lease.acquired},
        {"renewTime", now},
        {"leaseTransitions", lease.transitions}}}};
  return (lease.version.empty() ? client.Create(Leases().Path(ns), json)
                                : client.Replace(Leases().Path(ns, name), json))
      .map(LeaseOf);
}

}  // namespace fedquota::controller
