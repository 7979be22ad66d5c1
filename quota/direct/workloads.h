#pragma once

#include "quota/karmada/workloads.h"

namespace fedquota::quota {

// Whether a workload's pods are enforced, so that its price counts. Elsewhere only the pods of a direct workload do.
inline bool CountsDirect(const Entry& entry) { return entry.pod_mode >= PodMode::kReview; }

// Whether the annotations of a direct workload that has all its room still say something of its wait.
bool HasStaleAnnotations(const Direct& direct);

// Whether a running workload lacks the annotation by which more of its replicas could wait.
inline bool LacksReleasedCount(const Direct& direct) {
  return direct.lever == Lever::kGates && !direct.held && !direct.released && !direct.binding.has_components;
}

bool HasGatedPods(const Entry& entry);

// Whether the stored workload is held, has such annotations, or has pods behind gates.
bool NeedsUpkeep(const Entry& entry);

// Whether a new pod of the entry has to wait behind a gate: by the version that was admitted last, and by all versions.
bool MayHaveToWait(const Entry& entry);
bool HasToWait(const Entry& entry);

// The consumer of a workload that is applied straight to a member, with its pods there. Such a workload is a template
// that has a binding of its own and no Works, so all but what a write demands is worked out as for Karmada's.
class DirectConsumer final : public WorkloadConsumer {
 public:
  Charge Confirmed(const Entry& entry) const override;
  Outcomes Exposed(const Entry& entry) const override;
  Demand Demanded(const Entry& entry, const Object* before, const Object& after) const override;
  Charge Unpaid(const Entry& entry) const override;
  bool ConcernsQueue(const Entry& entry) const override;
  bool NoteRefused(const Object& write, bool for_room, Entry& entry, Instant now) override;
};

}  // namespace fedquota::quota
