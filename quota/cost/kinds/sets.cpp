// JobSet, LeaderWorkerSet, and Argo's Rollout.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/cost/kinds/rules.h"
#include "quota/cost/kinds/trainer.h"

namespace fedquota::quota {

void AddJobSetVolumes(const Field& spec, Workload& workload) {
  VolumeClaims claims;
  for (const Field& policy : spec["volumeClaimPolicies"].Items()) claims.AddAll(policy["templates"]);
  claims.AddAsSet(workload.sets);
}

// A restart makes every Job again, so none is left out for having succeeded or for waiting on another.
void ReadJobSet(const Subject& subject, Workload& workload, Findings& findings) {
  const Field spec = subject.Spec();
  for (const Field& replicated : spec.Require("replicatedJobs").Items()) {
    const Field job = replicated.Require("template").Require("spec");
    const int64_t parallelism = job["parallelism"].Count().value_or(1);
    const int64_t pods = Product(replicated["replicas"].Count().value_or(1),
                                 std::min(parallelism, job["completions"].Count().value_or(parallelism)));
    workload.sets.push_back(
        PricePods(replicated["name"].Text("job"), pods, ReadRequiredPod(job.Require("template")), findings));
  }
  AddJobSetVolumes(spec, workload);
  if (!RunsAgain(subject, spec["ttlSecondsAfterFinished"], findings) &&
      HasCondition(subject.status, {"Completed", "Failed"}))
    Finish(workload);
  if (spec["suspend"].Flag()) Suspend(workload, findings);
}

void ReadLeaderWorkerSet(const Subject& subject, Workload& workload, Findings& findings) {
  const Field group = subject.Spec().Require("leaderWorkerTemplate");
  const Field worker = group.Require("workerTemplate");
  const auto add = [&](const char* name, const Field& holder, int64_t in_group) {
    PodShape shape = ReadRequiredPod(holder);
    shape.volumes.AddAll(group["volumeClaimTemplates"]);
    const int64_t pods = Product(subject.Spec()["replicas"].Count().value_or(1), in_group);
    workload.sets.emplace_back(PricePods(name, pods, std::move(shape), findings)).per_scale = in_group;
  };
  add("leader", group["leaderTemplate"].Or(worker), 1);
  add("worker", worker, std::max<int64_t>(group["size"].Count().value_or(1), 1) - 1);
}

void ReadRollout(const Subject& subject, Workload& workload, Findings& findings) {
  const Field reference = subject.Spec()["workloadRef"];
  const auto experiments = [](const Field& step) { return static_cast<bool>(step["experiment"]); };
  if (std::ranges::any_of(subject.Spec()["strategy"]["canary"]["steps"].Items(), experiments))
    workload.unknown = "an experiment runs pods that its status does not show; remove that step";
  if (!reference) return ReadReplicated(subject, workload, findings);

  const std::string name = reference.Require("name").Text();
  const std::optional<Object> target = subject.Refer(
      {GroupOf(reference["apiVersion"].Text()), reference["kind"].Text(), subject.Namespace(), name, ""}, workload);
  const auto* referred = target ? target->As<Workload>() : nullptr;
  PodSet set{"pod", 0, {{kPods, Quantity::Of(1)}}, {.pod = true}, {}};
  if (referred != nullptr && referred->sets.size() == 1 && !referred->reference) {
    set = referred->sets.front();
    findings.notes.push_back(fmt::format("its pods are those of {} {}", referred->self.kind, referred->self.name));
  } else {
    workload.unknown = fmt::format("{} {} of its workloadRef is not known; apply that first",
                                   Quoted(reference["kind"].Text()), Quoted(name));
  }
  set.replicas = subject.Spec()["replicas"].Count().value_or(1);
  workload.sets.push_back(std::move(set));
}

}  // namespace fedquota::quota
