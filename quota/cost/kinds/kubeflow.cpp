// The jobs of the Kubeflow Training Operator and the MPI Operator, and Kubeflow's Notebook.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/cost/kinds/rules.h"

namespace fedquota::quota {
namespace {

struct Job {
  const Subject& subject;
  std::string kind;
  Field spec = subject.Spec();

  bool mpi() const { return kind == "MPIJob"; }
  // The MPI Operator's, and not the Training Operator's kind of the same name.
  bool newer_mpi() const { return mpi() && subject.object["apiVersion"].Text() != "kubeflow.org/v1"; }

  Field Roles() const {
    const std::string framework = kind == "XGBoostJob" ? "xgb" : Lowercase(kind.substr(0, kind.size() - 3));
    return spec.Require(framework + "ReplicaSpecs");
  }
};

bool Is(const std::string& role, std::string_view name) { return Lowercase(role) == name; }

// Only an autoscaler can add workers without a write that is reviewed, and only `metrics` makes one.
int64_t Workers(const Job& job, int64_t replicas, Findings& findings) {
  const Field elastic = job.spec["elasticPolicy"];
  if (job.kind != "PyTorchJob" || !elastic["metrics"]) return replicas;
  const int64_t most = elastic["maxReplicas"].Or(elastic["minReplicas"]).Count().value_or(replicas);
  findings.notes.push_back(fmt::format("the elastic policy can reach {} workers", most));
  return std::max(replicas, most);
}

void AddRoles(const Job& job, Workload& workload, Findings& findings) {
  const std::vector<std::pair<std::string, Field>> roles = job.Roles().Members();
  const bool has_master = std::ranges::any_of(roles, [](const auto& role) { return Is(role.first, "master"); });
  for (const auto& [role, own] : roles) {
    const bool worker = Is(role, "worker");
    int64_t replicas = own["replicas"].Count().value_or(worker && job.mpi() ? 0 : 1);
    const int64_t first = replicas;
    if (worker) replicas = Workers(job, replicas, findings);
    PodShape shape = ReadRequiredPod(own.Require("template"));
    if (job.kind == "PyTorchJob" && worker && has_master) {
      shape.init_containers.push_back({"init-pytorch", Sized("50m", "10Mi"), Sized("100m", "20Mi")});
    }
    if (job.mpi() && !job.newer_mpi() && !worker) {
      ResourceList size = Sized("100m", "512Mi");
      size["ephemeral-storage"] = Quantity::Of(int64_t{5} << 30U);
      shape.init_containers.push_back({"kubectl-delivery", size, size});
    }
    workload.sets.push_back(PricePods(worker ? "Worker" : role, replicas, std::move(shape), findings));
    StartsAt(workload.sets.back(), first);
  }
}

// By default nothing is deleted at the end. MPI workers and parameter servers never exit, and the ranks that outlive a
// failure may hang. The status shows no later exit.
int64_t Survivors(const Job& job, const PodSet& set) {
  if (job.spec["runPolicy"]["cleanPodPolicy"].Or(job.spec["cleanPodPolicy"]).Text("None") != "None") return 0;
  if (job.mpi()) return set.name == "Worker" ? set.replicas : 0;
  if (HasCondition(job.subject.status, {"Succeeded"})) return Is(set.name, "ps") ? set.replicas : 0;
  const Field counts = job.subject.status["replicaStatuses"][set.name];
  // A role that is not counted there never had pods.
  if (!counts) return Is(set.name, "ps") ? set.replicas : 0;
  const int64_t left = set.replicas - std::min(counts["succeeded"].Count().value_or(0), set.replicas);
  return left - std::min(counts["failed"].Count().value_or(0), left);
}

}  // namespace

void ReadTrainingJob(const Subject& subject, Workload& workload, Findings& findings) {
  const Job job{subject, workload.self.kind};
  AddRoles(job, workload, findings);
  // The MPI Operator also says Failed of an eviction, and goes on.
  const bool failed =
      HasCondition(subject.status, {"Failed"}) && (!job.newer_mpi() || subject.status["completionTime"]);
  // The MPI Operator gives a time to live to the launcher's Job alone.
  const bool again = !job.newer_mpi() && RunsAgain(subject, job.spec["runPolicy"]["ttlSecondsAfterFinished"], findings);
  if (!again && (failed || HasCondition(subject.status, {"Succeeded"}))) {
    Finish(workload, [&](const PodSet& set) { return Survivors(job, set); });
  } else if (job.spec["runPolicy"]["suspend"].Flag()) {
    Suspend(workload, findings);
  }
}

void ReadNotebook(const Subject& subject, Workload& workload, Findings& findings) {
  workload.sets.push_back(PricePods("pod", 1, ReadRequiredPod(subject.Spec().Require("template")), findings));
  if (subject.Annotation("kubeflow-resource-stopped")) Suspend(workload, findings);
}

}  // namespace fedquota::quota
