// Job, of Volcano.

#include "quota/cost/kinds/kinds.h"

namespace fedquota::quota {

void ReadVolcanoJob(const Field& object, Workload& workload, Findings& findings) {
  const Field spec = object.Require("spec");
  // minAvailable is only when the gang may start. Every replica can run.
  for (const Field& task : spec["tasks"].Items()) {
    PodShape shape = ReadPodSpec(task["template"]["spec"]);
    if (shape.priority_class.empty()) shape.priority_class = spec["priorityClassName"].Text();
    workload.sets.push_back(
        PricePods(task["name"].Text("task"), task["replicas"].Count().value_or(0), std::move(shape), findings));
  }
  // An aborted job can be resumed without a write to its spec, so it keeps its room.
  const std::string phase = object["status"]["state"]["phase"].Text();
  workload.finished = phase == "Completed" || phase == "Failed" || phase == "Terminated";
}

}  // namespace fedquota::quota
