// The workload kinds of Kubernetes itself.

#include <fmt/core.h>

#include <algorithm>

#include "quota/cost/kinds/kinds.h"

namespace fedquota::quota {
namespace {

// Containers are required so that a slip of indentation is an error, not a workload that costs nothing.
PodShape ReadRequiredPod(const Field& holder) {
  const Field spec = holder.Require("spec");
  spec.Require("containers");
  return ReadPodSpec(spec);
}

void AddTemplate(const Field& spec, int64_t replicas, Workload& workload, Findings& findings) {
  workload.sets.push_back(PricePods("pod", replicas, ReadRequiredPod(spec.Require("template")), findings));
}

// The most pods that a Job runs at once, if something other than its parallelism limits that.
std::optional<int64_t> MostRunning(const Field& job) { return job["suspend"].Flag() ? 0 : job["completions"].Count(); }

}  // namespace

void ReadPod(const Field& object, const Field& status, Workload& workload, Findings& findings) {
  PodShape shape = ReadRequiredPod(object);
  ApplyResizeStatus(object, status, shape);
  workload.sets.push_back(PricePods("pod", 1, std::move(shape), findings));
}

void ReadReplicated(const Field& object, const Field& /*status*/, Workload& workload, Findings& findings) {
  const Field spec = object.Require("spec");
  AddTemplate(spec, spec["replicas"].Count().value_or(1), workload, findings);
}

void ReadJob(const Field& object, const Field& /*status*/, Workload& workload, Findings& findings) {
  const Field spec = object.Require("spec");
  const int64_t parallelism = spec["parallelism"].Count().value_or(1);
  AddTemplate(spec, parallelism, workload, findings);
  workload.most_running = MostRunning(spec);
  if (workload.most_running.value_or(parallelism) < parallelism) {
    findings.notes.push_back(fmt::format("at most {} pods run at once", *workload.most_running));
  }
}

void ReadCronJob(const Field& object, const Field& status, Workload& workload, Findings& findings) {
  const Field spec = object.Require("spec");
  const Field job = spec.Require("jobTemplate").Require("spec");
  const int64_t parallelism = job["parallelism"].Count().value_or(1);
  AddTemplate(job, std::min(parallelism, MostRunning(job).value_or(parallelism)), workload, findings);
  const bool suspended = spec["suspend"].Flag();
  const bool overlaps = spec["concurrencyPolicy"].Text("Allow") == "Allow";
  workload.copies_per_cluster = suspended ? 0 : 1;
  if (overlaps || suspended) workload.reported_copies = std::ssize(status["active"].Items());
  if (suspended) {
    findings.notes.emplace_back("suspended: only its active runs are charged");
  } else {
    findings.notes.emplace_back(overlaps ? "runs may overlap: each active run is charged, and at least one"
                                         : "runs do not overlap: one is charged");
  }
}

void ReadDaemonSet(const Field& object, const Field& status, Workload& workload, Findings& findings) {
  AddTemplate(object.Require("spec"), 1, workload, findings);
  workload.copies_per_cluster = 0;
  workload.reported_copies = std::max(status["desiredNumberScheduled"].Count().value_or(0),
                                      status["currentNumberScheduled"].Count().value_or(0));
  findings.notes.push_back(
      fmt::format("one pod on each of the {} nodes that its status reports", workload.reported_copies));
}

bool PodEnded(const Field& /*spec*/, const Field& status) {
  const std::string phase = status["phase"].Text();
  return phase == "Succeeded" || phase == "Failed";
}

bool JobEnded(const Field& /*spec*/, const Field& status) { return HasCondition(status, {"Complete", "Failed"}); }

// A Job without completions starts no more pods once one has succeeded.
std::optional<int64_t> JobRemaining(const Field& spec, const Field& status) {
  const int64_t succeeded = status["succeeded"].Count().value_or(0);
  if (succeeded == 0) return std::nullopt;
  const int64_t active = status["active"].Count().value_or(0);
  return std::max(spec["completions"].Count().value_or(0) - succeeded, active);
}

}  // namespace fedquota::quota
