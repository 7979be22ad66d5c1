#pragma once

#include <functional>

#include "quota/cost/kinds/kinds.h"

namespace fedquota::quota {

// The rules of all kinds, and the parts that several of them share.

KindRule ReadPod, ReadReplicated, ReadJob, ReadCronJob, ReadDaemonSet, ReadService, ReadVolumeClaim;
KindRule ReadFlinkDeployment, ReadFlinkBlueGreenDeployment;
KindRule ReadSparkApplication, ReadScheduledSparkApplication;
KindRule ReadVolcanoJob, ReadVolcanoCronJob;
KindRule ReadTrainingJob, ReadNotebook, ReadTrainJob;
KindRule ReadRayCluster, ReadRayJob, ReadRayService, ReadRayCronJob;
KindRule ReadJobSet, ReadLeaderWorkerSet, ReadRollout;
KindRule ReadVirtualMachine, ReadVirtualMachineInstance;
KindRule ReadKnativeService, ReadInferenceService;

// The pod in `holder.spec`. It must have containers, so that a slip of indentation is an error and not a workload that
// costs nothing.
PodShape ReadRequiredPod(const Field& holder);

// Whether a status has one of the conditions, with the value True.
bool HasCondition(const Field& status, std::initializer_list<std::string_view> types);

// "100m" and "1Gi" as cpu and memory.
ResourceList Sized(std::string_view cpu, std::string_view memory);

// Puts the requests and limits of one container over those of another, name by name.
void Overlay(Container& base, const Container& over);

// Takes out the sets that are pods, and leaves volumes.
void Suspend(Workload& workload, Findings& findings);
// Whether this field has its operator delete the object once it has ended. Karmada then creates its copy again, so that
// has not ended for good.
bool RunsAgain(const Subject& subject, const Field& deletion, Findings& findings);
// Marks it as finished, and leaves its volumes and the sets that `stays` gives replicas.
void Finish(Workload& workload, const std::function<int64_t(const PodSet&)>& stays = nullptr);

// How many runs of a kind like CronJob are charged, by its `concurrencyPolicy`, `suspend` and `status.active`.
void CountRuns(const Subject& subject, Workload& workload, Findings& findings);
// Says that a set starts with this many pods, and that something on the member adds the rest.
void StartsAt(PodSet& set, int64_t least);
// The same for one whose status only says whether it has ever run.
void CountUnlistedRuns(const Subject& subject, bool has_run, bool overlap, Workload& workload, Findings& findings);

}  // namespace fedquota::quota
