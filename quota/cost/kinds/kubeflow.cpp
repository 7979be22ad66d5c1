// PyTorchJob and TFJob, of the Kubeflow Training Operator, and MPIJob, of the MPI Operator.

#include <fmt/core.h>

#include <algorithm>

#include "quota/cost/kinds/kinds.h"

namespace fedquota::quota {
namespace {

void ReadTrainingJob(const Field& object, std::string_view roles, int64_t default_workers, Workload& workload,
                     Findings& findings) {
  const Field spec = object.Require("spec");
  if (spec["runPolicy"]["suspend"].Flag()) {
    findings.notes.emplace_back("suspended: it runs no pods");
    return;
  }
  const std::optional<int64_t> most = spec["elasticPolicy"]["maxReplicas"].Count();
  for (const auto& [role, own] : spec.Require(roles).Members()) {
    const bool worker = role == "Worker";
    int64_t replicas = own["replicas"].Count().value_or(worker ? default_workers : 1);
    if (most && worker) {
      findings.notes.push_back(fmt::format("the elastic policy can reach {} workers", *most));
      replicas = std::max(replicas, *most);
    }
    workload.sets.push_back(PricePods(role, replicas, ReadPodSpec(own["template"]["spec"]), findings));
  }
}

}  // namespace

void ReadPyTorchJob(const Field& object, const Field& /*status*/, Workload& workload, Findings& findings) {
  ReadTrainingJob(object, "pytorchReplicaSpecs", 1, workload, findings);
}

void ReadTfJob(const Field& object, const Field& /*status*/, Workload& workload, Findings& findings) {
  ReadTrainingJob(object, "tfReplicaSpecs", 1, workload, findings);
}

void ReadMpiJob(const Field& object, const Field& /*status*/, Workload& workload, Findings& findings) {
  ReadTrainingJob(object, "mpiReplicaSpecs", 0, workload, findings);
}

bool TrainingJobEnded(const Field& /*spec*/, const Field& status) {
  return HasCondition(status, {"Succeeded", "Failed"});
}

}  // namespace fedquota::quota
