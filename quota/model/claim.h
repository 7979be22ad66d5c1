#pragma once

#include <string>
#include <vector>

#include "quota/model/field.h"

namespace fedquota::quota {

inline constexpr const char* kKarmadaManagedLabel = "karmada.io/managed";
inline constexpr const char* kKarmadaTemplateAnnotation = "resourcetemplate.karmada.io/uid";

// A DeviceRequest is a request of a claim, or an alternative of such a request.
struct DeviceRequest {
  std::string device_class;
  std::string context;
  std::string context_path;  // where the context is named, for messages

  bool operator==(const DeviceRequest&) const = default;
};

// A Share is one result of an allocation.
struct Share {
  std::string driver;
  std::string pool;
  std::string device;
  std::string device_class;
  bool has_share_id = false;
  ResourceList requested;
  ResourceList reported;  // the result's consumedCapacity
  std::string context;
  ResourceList hinted;  // the least of the hints that apply

  // What it holds, filled in from the device's ResourceSlice and kept if the device later leaves it.
  struct Held {
    bool known = false;
    bool exclusive = true;
    Amounts capacity;
    Amounts counters;

    bool operator==(const Held&) const = default;
  } held;

  bool operator==(const Share&) const = default;
};

// A ResourceClaim, or the claim that a ResourceClaimTemplate makes.
struct Claim {
  Amounts requested;  // by quota resource
  std::vector<DeviceRequest> requests;
  bool copy = false;  // Karmada put it on this member
  bool allocated = false;
  std::vector<Share> shares;  // results with admin access hold nothing and are left out

  bool for_pod = false;  // reserved for a pod, as the scheduler's allocations are

  // The claim says that the scheduler made it for the extended resources of the pod that `pod_name` and `pod_uid` name.
  bool for_extended_resources = false;
  // The ledger fills this in with the claim's devices, under their classes' extended resource names.
  Amounts extended;
  std::string pod_name{};
  std::string pod_uid{};
  // The part of `extended` that is not charged, because that pod is. The ledger fills this in too.
  Amounts paid{};

  // A release takes a claim back to what it requested and is never refused. So that this cannot be growth, an
  // allocated claim costs the greater of the request and what it consumes.
  Amounts Cost() const;
  bool operator==(const Claim&) const = default;
};

Claim ReadClaim(const Field& object);
Claim ReadClaimTemplate(const Field& object);

}  // namespace fedquota::quota
