#pragma once

#include <string>
#include <vector>

#include "quota/model/charge.h"
#include "quota/model/field.h"
#include "quota/model/workload.h"

namespace fedquota::quota {

// An owner reference, which anyone who writes the object may have made up. It has no uid if there is none.
struct OwnerReference {
  std::string api_version;
  std::string kind;
  std::string name;
  std::string uid;

  bool operator==(const OwnerReference&) const = default;
};

// The controller among an object's owners, or else the first.
OwnerReference ReadOwnerReference(const Field& metadata);

// A pod on a member that has not ended. It is read as its own root, and then traced: its owners are looked up on the
// member, and its node's labels go into its cost. A member's PersistentVolumeClaim is kept the same way.
struct MemberPod {
  Charge cost;
  // The last object up its chain of owners that has the uid by which it was named.
  ObjectName root;
  OwnerReference owner;
  bool traced = false;  // nothing owns the root
  bool terminating = false;
  std::vector<std::string> unstated{};  // as a PodSet's
  std::string node{};                   // only until it is traced
  // Also only until then: what may have made a volume claim that has no owner, the likeliest first. They have no uid.
  std::vector<OwnerReference> makers{};

  bool pending = false;  // no container of the pod has run
  // When a terminating pod is past its grace period, in seconds since 1970. The ledger empties its cost from then on.
  int64_t overdue_at = 0;
  // When the pod got its node, and when it ended or was told to. Each is 0 until then.
  int64_t bound_at = 0;
  int64_t stopped_at = 0;

  bool gated = false;   // the pod has our scheduling gate
  bool direct = false;  // its root is a direct workload. The ledger fills this in

  // Only the gate of a direct workload's pod is sure to be reviewed when it is removed.
  bool Waits() const { return gated && direct; }
  Charge Use() const { return bound_at > 0 ? OfPods(cost) : Charge(); }
  bool AwaitsOwner() const { return !traced && !owner.uid.empty(); }
  bool operator==(const MemberPod&) const = default;
};

}  // namespace fedquota::quota
