// Job, of Volcano.

#include "quota/cost/kinds/kinds.h"
#include "quota/model/limits.h"

namespace fedquota::quota {

void ReadVolcanoJob(const Field& object, const Field& /*status*/, Workload& workload, Findings& findings) {
  const Field spec = object.Require("spec");
  const std::string priority_class = BoundedName(spec["priorityClassName"]);
  // minAvailable is only when the gang may start. Every replica can run.
  for (const Field& task : spec["tasks"].Items()) {
    PodShape shape = ReadPodSpec(task["template"]["spec"]);
    if (shape.priority_class.empty()) shape.priority_class = priority_class;
    workload.sets.push_back(
        PricePods(task["name"].Text("task"), task["replicas"].Count().value_or(0), std::move(shape), findings));
  }
}

// An aborted job can be resumed without a write to its spec, so it keeps its room.
bool VolcanoJobEnded(const Field& /*spec*/, const Field& status) {
  const std::string phase = status["state"]["phase"].Text();
  return phase == "Completed" || phase == "Failed" || phase == "Terminated";
}

}  // namespace fedquota::quota
