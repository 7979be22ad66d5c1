#pragma once

#include "quota/consumer/consumer.h"

namespace fedquota::quota {

// When a workload's pods run, as far as Karmada's objects show that. Consumer has the meaning of these.

void ClassifyRun(const Entry& before, Entry& after, int64_t seconds);
std::optional<TimedRun> RunOf(const Entry& entry, const Object* write);
std::optional<PastRun> LastRunOf(const Entry& entry);

// The members of a workload's spec that lead to its activeDeadlineSeconds. Empty if its kind has none that can be set.
std::vector<std::string> DeadlineFieldOf(const Workload& workload);
// Whether the stored workload can be ended, by that field or through its binding, without losing a claim.
bool CanBeEnded(const Entry& entry);

}  // namespace fedquota::quota
