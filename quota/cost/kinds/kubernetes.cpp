// The kinds of Kubernetes itself.

#include <fmt/format.h>

#include <algorithm>

#include "quota/cost/kinds/rules.h"

namespace fedquota::quota {
namespace {

void AddTemplate(const Field& spec, int64_t replicas, Workload& workload, Findings& findings) {
  PodShape shape = ReadRequiredPod(spec.Require("template"));
  shape.volumes.AddAll(spec["volumeClaimTemplates"]);
  workload.sets.push_back(PricePods("pod", replicas, std::move(shape), findings));
}

// The most pods that a Job runs at once, if something other than its parallelism limits that.
std::optional<int64_t> MostRunning(const Field& job) { return job["suspend"].Flag() ? 0 : job["completions"].Count(); }

}  // namespace

void ReadPod(const Subject& subject, Workload& workload, Findings& findings) {
  PodShape shape = ReadRequiredPod(subject.object);
  ApplyResizeStatus(subject.object, subject.status, shape);
  workload.sets.push_back(PricePods("pod", 1, std::move(shape), findings));
  const std::string phase = subject.status["phase"].Text();
  if (phase == "Succeeded" || phase == "Failed") Finish(workload);
}

void ReadReplicated(const Subject& subject, Workload& workload, Findings& findings) {
  AddTemplate(subject.Spec(), subject.Spec()["replicas"].Count().value_or(1), workload, findings);
}

void ReadJob(const Subject& subject, Workload& workload, Findings& findings) {
  const Field spec = subject.Spec();
  const int64_t parallelism = spec["parallelism"].Count().value_or(1);
  AddTemplate(spec, parallelism, workload, findings);
  workload.most_running = MostRunning(spec);
  workload.suspended = spec["suspend"].Flag();
  // A Job without completions starts no more pods once one has succeeded.
  if (const int64_t succeeded = subject.status["succeeded"].Count().value_or(0); succeeded > 0) {
    workload.remaining =
        std::max(spec["completions"].Count().value_or(0) - succeeded, subject.status["active"].Count().value_or(0));
  }
  const int64_t most = std::min(workload.most_running.value_or(parallelism), workload.remaining.value_or(parallelism));
  if (most < parallelism) findings.notes.push_back(fmt::format("at most {} pods run at once", most));
  if (HasCondition(subject.status, {"Complete", "Failed"})) Finish(workload);
}

void ReadCronJob(const Subject& subject, Workload& workload, Findings& findings) {
  const Field job = subject.Spec().Require("jobTemplate").Require("spec");
  const int64_t parallelism = job["parallelism"].Count().value_or(1);
  AddTemplate(job, std::min(parallelism, MostRunning(job).value_or(parallelism)), workload, findings);
  CountRuns(subject, workload, findings);
}

void ReadDaemonSet(const Subject& subject, Workload& workload, Findings& findings) {
  AddTemplate(subject.Spec(), 1, workload, findings);
  workload.reported_copies = std::max(subject.status["desiredNumberScheduled"].Count().value_or(0),
                                      subject.status["currentNumberScheduled"].Count().value_or(0));
  findings.notes.push_back(
      fmt::format("one pod on each of the {} nodes that its status reports, and at least one on each cluster",
                  workload.reported_copies));
}

void ReadService(const Subject& subject, Workload& workload, Findings& /*findings*/) {
  const Field spec = subject.object["spec"];
  const std::string type = spec["type"].Text();
  const Field allocates = spec["allocateLoadBalancerNodePorts"];
  const bool balanced = type == "LoadBalancer";
  const auto has_node_port = [&](const Field& port) {
    return type == "NodePort" || (balanced && (!allocates || allocates.Flag() || port["nodePort"].Count() > 0));
  };
  const Amounts cost = {
      {kServices, Quantity::Of(1)},
      {"services.loadbalancers", Quantity::Of(balanced ? 1 : 0)},
      {"services.nodeports", Quantity::Of(std::ranges::count_if(spec["ports"].Items(), has_node_port))}};
  workload.sets.push_back({"service", 1, cost, {}, {}});
}

// An expansion that has failed still holds what was allocated for it.
void ReadVolumeClaim(const Subject& subject, Workload& workload, Findings& /*findings*/) {
  subject.Spec().Require("resources").Require("requests").Require("storage");
  VolumeClaims claim;
  claim.AddClaim(subject.object, subject.status["allocatedResources"]["storage"].Amount().value_or(Quantity()));
  claim.AddAsSet(workload.sets);
}

}  // namespace fedquota::quota
