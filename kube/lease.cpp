#include "kube/lease.h"

#include <nlohmann/json.hpp>

#include "kube/timestamps.h"

namespace fedquota::kube {
namespace {

constexpr const char* kAddressAnnotation = "fedquota.io/address";

Resource Leases() { return {"coordination.k8s.io", "v1", "leases"}; }

int64_t NumberAt(const Json& lease, std::string_view name) {
  const Json& value = At(lease, {"spec", name});
  return value.is_number_integer() ? value.get<int64_t>() : 0;
}

}  // namespace

void Lease::Note(const Json& lease) {
  const std::string version = TextAt(lease, {"metadata", "resourceVersion"});
  if (version != version_) changed_ = std::chrono::steady_clock::now();
  version_ = version;
  holder_ = TextAt(lease, {"spec", "holderIdentity"});
  address_ = TextAt(lease, {"metadata", "annotations", kAddressAnnotation});
  acquired_ = TextAt(lease, {"spec", "acquireTime"});
  transitions_ = NumberAt(lease, "leaseTransitions");
  if (exists()) duration_ = std::chrono::seconds(NumberAt(lease, "leaseDurationSeconds"));
}

Result<> Lease::Refresh(const Client& client) {
  const Result<Json> lease = client.Get(Leases().Path(options_.ns, options_.name));
  if (!lease && lease.error().code != kNotFound) return Failure(lease.error());
  Note(lease.value_or(Json()));
  return {};
}

bool Lease::Vacant(Instant now, bool may_have_had_holder) const {
  return now - changed_ >= duration_ || (exists() ? holder_.empty() : !may_have_had_holder);
}

Result<> Lease::Write(const Client& client, const std::string& holder) {
  const std::string now = FormatTimestamp(std::chrono::system_clock::now(), true);
  const Json lease = {{"metadata",
                       {{"name", options_.name},
                        {"resourceVersion", version_},
                        {"annotations", {{kAddressAnnotation, holder.empty() ? "" : options_.address}}}}},
                      {"spec",
                       {{"holderIdentity", holder},
                        {"leaseDurationSeconds", options_.duration.count()},
                        {"acquireTime", mine() ? acquired_ : now},
                        {"renewTime", now},
                        {"leaseTransitions", transitions_ + (mine() || !exists() ? 0 : 1)}}}};
  return (exists() ? client.Replace(Leases().Path(options_.ns, options_.name), lease)
                   : client.Create(Leases().Path(options_.ns), lease))
      .map([&](const Json& stored) { Note(stored); });
}

Result<Lease::Instant> Lease::Hold(const Client& client) {
  const Instant sent = std::chrono::steady_clock::now();
  return Write(client, options_.identity).map([&] { return sent; });
}

Result<> Lease::Release(const Client& client) { return mine() ? Write(client, "") : Result<>(); }

}  // namespace fedquota::kube
