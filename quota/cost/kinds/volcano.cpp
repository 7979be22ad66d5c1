// Job and CronJob, of Volcano.

#include "quota/cost/kinds/rules.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

void AddVolcanoJob(const Field& spec, Workload& workload, Findings& findings) {
  const std::string priority_class = BoundedName(spec["priorityClassName"]);
  // minAvailable is only when the gang may start. Every replica can run.
  for (const Field& task : spec.Require("tasks").Items()) {
    PodShape shape = ReadRequiredPod(task.Require("template"));
    if (shape.priority_class.empty()) shape.priority_class = priority_class;
    workload.sets.push_back(
        PricePods(task["name"].Text("task"), task["replicas"].Count().value_or(0), std::move(shape), findings));
  }
  VolumeClaims claims;
  for (const Field& volume : spec["volumes"].Items()) {
    if (volume["volumeClaim"]) claims.AddSpec(volume["volumeClaim"]);
  }
  claims.AddAsSet(workload.sets);
}

}  // namespace

// An aborted job can be resumed without a write to its spec, so it keeps its room.
void ReadVolcanoJob(const Subject& subject, Workload& workload, Findings& findings) {
  AddVolcanoJob(subject.Spec(), workload, findings);
  const std::string phase = subject.status["state"]["phase"].Text();
  if (phase == "Completed" || phase == "Failed" || phase == "Terminated") Finish(workload);
}

void ReadVolcanoCronJob(const Subject& subject, Workload& workload, Findings& findings) {
  AddVolcanoJob(subject.Spec().Require("jobTemplate").Require("spec"), workload, findings);
  CountRuns(subject, workload, findings);
}

}  // namespace fedquota::quota
