#include "quota/cost/kinds/rules.h"

#include <algorithm>

namespace fedquota::quota {

namespace {

void RunsOnSchedule(Workload& workload) {
  for (PodSet& set : workload.sets) {
    if (set.scope.pod) StartsAt(set, 0);
  }
}

}  // namespace

PodShape ReadRequiredPod(const Field& holder) {
  const Field spec = holder.Require("spec");
  spec.Require("containers");
  return ReadPodSpec(spec);
}

bool HasCondition(const Field& status, std::initializer_list<std::string_view> types) {
  const std::vector<Field> conditions = status["conditions"].Items();
  return std::any_of(conditions.begin(), conditions.end(), [&](const Field& condition) {
    return condition["status"].Text() == "True" &&
           std::find(types.begin(), types.end(), condition["type"].Text()) != types.end();
  });
}

ResourceList Sized(std::string_view cpu, std::string_view memory) {
  return {{"cpu", Quantity::Parse(cpu).value()}, {"memory", Quantity::Parse(memory).value()}};
}

void Overlay(Container& base, const Container& over) {
  for (const auto& [name, amount] : over.requests) base.requests[name] = amount;
  for (const auto& [name, amount] : over.limits) base.limits[name] = amount;
}

void Suspend(Workload& workload, Findings& findings) {
  std::erase_if(workload.sets, [](const PodSet& set) { return set.scope.pod; });
  workload.suspended = true;
  workload.unbounded.clear();
  workload.unknown.clear();
  findings.notes = {"suspended: it runs no pods"};
}

bool RunsAgain(const Subject& subject, const Field& deletion, Findings& findings) {
  if (!deletion || subject.direct) return false;
  findings.warnings.push_back(
      deletion.Path() +
      " has the member delete it once it has ended, and Karmada then runs it again, so it keeps "
      "its room until it is deleted here");
  return true;
}

void Finish(Workload& workload, const std::function<int64_t(const PodSet&)>& stays) {
  workload.finished = true;
  for (const PodSet& set : workload.sets) {
    const int64_t pods = stays ? stays(set) : 0;
    const int64_t left = set.scope.pod ? pods : set.replicas;
    if (left > 0) workload.leftover.emplace_back(set).replicas = left;
  }
}

void StartsAt(PodSet& set, int64_t least) {
  if (least < set.replicas) set.other_bound = least;
}

void CountRuns(const Subject& subject, Workload& workload, Findings& findings) {
  RunsOnSchedule(workload);
  const bool suspended = subject.Spec()["suspend"].Flag();
  const bool overlaps = subject.Spec()["concurrencyPolicy"].Text("Allow") == "Allow";
  workload.copies_per_cluster = suspended ? 0 : 1;
  if (overlaps || suspended) workload.reported_copies = std::ssize(subject.status["active"].Items());
  if (suspended) {
    findings.notes.emplace_back("suspended: only its active runs are charged");
  } else {
    findings.notes.emplace_back(overlaps ? "runs may overlap: each active run is charged, and at least one"
                                         : "runs do not overlap: one is charged");
  }
}

void CountUnlistedRuns(const Subject& subject, bool has_run, bool overlap, Workload& workload, Findings& findings) {
  if (subject.Spec()["suspend"].Flag() && !has_run) return Suspend(workload, findings);
  RunsOnSchedule(workload);
  findings.notes.emplace_back("one run is charged");
  if (overlap)
    workload.unknown =
        "its runs may overlap, and its status does not list them; set concurrencyPolicy to Forbid where the kind has "
        "that";
}

}  // namespace fedquota::quota
