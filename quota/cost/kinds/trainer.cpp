// TrainJob and its runtimes, of Kubeflow Trainer.

#include "quota/cost/kinds/trainer.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "quota/cost/kinds/rules.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

constexpr std::string_view kStepLabel = "trainer.kubeflow.org/trainjob-ancestor-step";
constexpr size_t kMaxRuntimeBytes = size_t{64} << 10U;

// A job's patches may move the label that says which step a Job is.
std::map<std::string, std::string> PatchedSteps(const Field& spec) {
  std::map<std::string, std::string> steps;
  for (const Field& patch : spec["runtimePatches"].Items()) {
    for (const Field& job : patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"].Items()) {
      if (const Field step = job["template"]["metadata"]["labels"][kStepLabel]) steps[job["name"].Text()] = step.Text();
    }
  }
  return steps;
}

// What the TrainJob lays over the pod spec of each of its Jobs, in the forms of three releases.
std::multimap<std::string, Field> PodOverrides(const Field& spec) {
  std::multimap<std::string, Field> overrides;
  for (const Field& one : spec["podSpecOverrides"].Items()) {
    for (const Field& job : one["targetJobs"].Items()) overrides.emplace(job["name"].Text(), one);
  }
  for (const Field& one : spec["podTemplateOverrides"].Items()) {
    for (const Field& job : one["targetJobs"].Items()) overrides.emplace(job["name"].Text(), one["spec"]);
  }
  for (const Field& patch : spec["runtimePatches"].Items()) {
    for (const Field& job : patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"].Items()) {
      overrides.emplace(job["name"].Text(), job["template"]["spec"]["template"]["spec"]);
    }
  }
  return overrides;
}

// Some releases merge a choice of nodes and some replace it, so only the last one is sure to hold.
void ChooseNodes(const std::multimap<std::string, Field>& overrides, const std::string& job, NodeChoice& nodes) {
  const auto [first, end] = overrides.equal_range(job);
  for (auto one = std::make_reverse_iterator(end); one.base() != first; ++one) {
    if (!one->second["nodeSelector"] && !one->second["affinity"]) continue;
    nodes = {};
    return nodes.Overlay(one->second);
  }
}

// Trainer 2.3 lays the job's resources over the runtime's, and earlier ones replace them. The first is never less.
void AddJobs(const Field& spec, const Field& runtime, Workload& workload, Findings& findings) {
  const Field mpi = runtime["mlPolicy"]["mpi"];
  const std::map<std::string, std::string> patched = PatchedSteps(spec);
  const std::multimap<std::string, Field> overrides = PodOverrides(spec);
  const Container per_node = ReadSharedResources(spec["trainer"]["resourcesPerNode"]);
  const bool launcher_is_node = mpi["runLauncherAsNode"].Flag();
  const std::optional<int64_t> nodes = spec["trainer"]["numNodes"].Count();
  for (const Field& replicated : BoundedItems(runtime["template"]["spec"]["replicatedJobs"], kPodSets)) {
    const Field job = replicated["template"]["spec"];
    const std::string name = replicated["name"].Text();
    const std::string step =
        patched.contains(name) ? patched.at(name) : replicated["template"]["metadata"]["labels"][kStepLabel].Text();
    const bool trains = step == "trainer";
    int64_t pods = job["parallelism"].Count().value_or(1);
    if (trains && runtime["mlPolicy"]) pods = runtime["mlPolicy"]["numNodes"].Count().value_or(1);
    if (nodes && (mpi ? name == "node" : trains)) pods = launcher_is_node ? std::max<int64_t>(*nodes - 1, 1) : *nodes;
    if (step.empty()) pods = Product(pods, replicated["replicas"].Count().value_or(1));

    PodShape shape = ReadPodSpec(job["template"]["spec"]);
    ChooseNodes(overrides, name, shape.nodes);
    if (trains || (launcher_is_node && name == "node")) Overlay(shape.Named("node"), per_node);
    workload.sets.push_back(PricePods(name, pods, std::move(shape), findings));
  }
  AddJobSetVolumes(runtime["template"]["spec"], workload);
}

}  // namespace

Runtime ReadRuntime(const Field& runtime) {
  Json spec = runtime["spec"].ToJson();
  DropMembers({"env", "envFrom", "command", "args", "annotations", "affinity"}, spec);
  std::string text = DumpJson(spec);
  return {text.size() <= kMaxRuntimeBytes ? std::move(text) : ""};
}

void ReadTrainJob(const Subject& subject, Workload& workload, Findings& findings) {
  const Field spec = subject.Spec();
  const Field reference = spec.Require("runtimeRef");
  const std::string kind = reference["kind"].Text("ClusterTrainingRuntime");
  const std::string name = reference.Require("name").Text();
  const std::string ns = kind == "ClusterTrainingRuntime" ? "" : subject.Namespace();
  const std::optional<Object> found =
      subject.Refer({reference["apiGroup"].Text(workload.self.group), kind, ns, name, ""}, workload);
  const auto* runtime = found ? found->As<Runtime>() : nullptr;

  if (Result<Document> document = Document::Parse(runtime != nullptr ? runtime->spec : "")) {
    findings.notes.push_back(fmt::format("its pods are those of {} {}", kind, name));
    AddJobs(spec, document->Root(), workload, findings);
    if (!document->problems().empty())
      workload.unknown = "its runtime cannot be read in full: " + document->problems().front().ToString();
  } else {
    PodShape shape;
    Overlay(shape.Named("node"), ReadResources(spec["trainer"]["resourcesPerNode"]));
    workload.sets.push_back(
        PricePods("node", spec["trainer"]["numNodes"].Count().value_or(1), std::move(shape), findings));
    workload.unknown = fmt::format("its runtime, {} {}, is not known; apply that first", Quoted(kind), Quoted(name));
  }
  if (HasCondition(subject.status, {"Complete", "Failed"})) Finish(workload);
  if (spec["suspend"].Flag()) Suspend(workload, findings);
}

}  // namespace fedquota::quota
