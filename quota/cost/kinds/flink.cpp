// FlinkDeployment and FlinkBlueGreenDeployment, of the Apache Flink Kubernetes Operator.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "quota/cost/kinds/flink_settings.h"
#include "quota/cost/kinds/jvm_size.h"
#include "quota/cost/kinds/rules.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

constexpr int64_t kAutoscalerMaxParallelism = 200;

struct Deployment {
  Field spec;
  FlinkSettings settings{spec["flinkConfiguration"]};
  bool native = spec["mode"].Text("native") != "standalone";
  int64_t slots = std::max<int64_t>(settings["taskmanager.numberOfTaskSlots"].Count().value_or(1), 1);

  // The TaskManagers for that many tasks.
  int64_t Serving(int64_t tasks) const { return Quantity::Of(tasks).CeilDivide(Quantity::Of(slots)); }
  bool Suspended() const { return spec["job"]["state"].Text() == "suspended"; }
};

struct Component {
  std::string field;  // "jobManager"
  std::string name;   // "jobmanager", as configuration keys spell it
  Quantity default_cpu;
  Quantity default_memory;
};

void MergeContainers(std::vector<Container>& base, const std::vector<Container>& over, bool by_name) {
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < base.size(); ++i) positions.emplace(base[i].name, i);
  for (size_t i = 0; i < over.size(); ++i) {
    const size_t at = by_name ? positions.emplace(over[i].name, base.size()).first->second : i;
    if (at >= base.size()) {
      base.push_back(over[i]);
      continue;
    }
    Overlay(base[at], over[i]);
    base[at].name = over[i].name;
    base[at].sidecar |= over[i].sidecar;
  }
}

// The component's pod template is laid over the common one. The operator merges lists by position unless told
// otherwise.
PodShape MergedTemplate(const Deployment& flink, const Component& component) {
  PodShape shape = ReadPodSpec(flink.spec["podTemplate"]["spec"]);
  const PodShape own = ReadPodSpec(flink.spec[component.field]["podTemplate"]["spec"]);
  const bool by_name = flink.settings["kubernetes.operator.pod-template.merge-arrays-by-name"].Flag();
  MergeContainers(shape.containers, own.containers, by_name);
  MergeContainers(shape.init_containers, own.init_containers, by_name);
  CheckContainers(flink.spec[component.field].Or(flink.spec), shape);
  Overlay(shape.pod_level, own.pod_level);
  if (!own.overhead.empty()) shape.overhead = own.overhead;
  if (!own.priority_class.empty()) shape.priority_class = own.priority_class;
  if (!own.claim_templates.empty()) shape.claim_templates = own.claim_templates;
  shape.nodes.Overlay(flink.spec[component.field]["podTemplate"]["spec"]);
  for (const auto& [label, value] : flink.settings.Map("kubernetes." + component.name + ".node-selector"))
    shape.nodes.Select(label, value);
  shape.has_deadline |= own.has_deadline;
  shape.references.insert(shape.references.end(), own.references.begin(), own.references.end());
  shape.volumes.cost.Add(own.volumes.cost);
  shape.volumes.classless |= own.volumes.classless;
  return shape;
}

// The operator tries Flink's form first, which has no fractions. So 2G is 2 GiB, and 1.5G is 1.5 GB.
std::optional<Quantity> ReadMemory(const Field& field) {
  std::string text = Lowercase(Trimmed(field.Text()));
  if (text.ends_with('b')) text.pop_back();
  const bool decimal =
      text.find('.') != std::string::npos && std::string_view("mgt").find(text.back()) != std::string_view::npos;
  if (!decimal) return ReadJvmSize(field, Quantity::Of(1));
  std::erase(text, ' ');
  text.back() = static_cast<char>(std::toupper(text.back()));
  if (const Result<Quantity> bytes = Quantity::Parse(text); bytes && !bytes->IsNegative()) return *bytes;
  return ReadJvmSize(field, Quantity::Of(1));
}

// `resources`, in Kubernetes' form but with Flink's sizes, replaces the older `resource` whole.
Container MainContainer(const Deployment& flink, const Component& component, Findings& findings) {
  const std::string prefix = "kubernetes." + component.name;
  const Field resources = flink.spec[component.field]["resources"];
  const bool newer = !resources["requests"].Members().empty() || !resources["limits"].Members().empty();
  const Field older = newer ? resources.Absent() : flink.spec[component.field]["resource"];
  const auto given = [&](const char* name) {
    return resources["requests"][name].Or(resources["limits"][name]).Or(older[name]);
  };

  Container main;
  for (const auto& [side, list] : {std::pair{"requests", &main.requests}, {"limits", &main.limits}}) {
    for (const auto& [name, value] : resources[side].Members()) {
      if (const auto amount = name == "memory" ? ReadMemory(value) : value.Amount()) (*list)[name] = *amount;
    }
  }
  if (const std::optional<Quantity> storage = older["ephemeralStorage"].Amount())
    main.limits["ephemeral-storage"] = *storage;

  Field cpu = given("cpu").Or(flink.settings[prefix + ".cpu.amount"]).Or(flink.settings[prefix + ".cpu"]);
  if (flink.native && component.name == "taskmanager") cpu = flink.settings["taskmanager.cpu.cores"].Or(cpu);
  std::optional<Quantity> memory =
      given("memory") ? ReadMemory(given("memory")) : flink.settings.ProcessMemory(component.name);
  if (!memory)
    findings.notes.push_back(component.name +
                             ": it names no memory, so that of Flink's stock configuration is charged");
  const ResourceList requests = {{"cpu", cpu.Amount().value_or(component.default_cpu).RoundedUpTo(Quantity::Milli(1))},
                                 {"memory", WholeMebibytes(memory.value_or(component.default_memory))}};
  for (const auto& [name, request] : requests) {
    const Quantity factor =
        flink.settings[fmt::format("{}.{}.limit-factor", prefix, name)].Amount().value_or(Quantity::Of(1));
    const bool both = main.requests.contains(name) && main.limits.contains(name);
    const Quantity limit = both ? std::max(main.limits[name], request) : request.Times(factor);
    main.limits[name] = name == "memory" ? WholeMebibytes(limit) : limit.RoundedUpTo(Quantity::Milli(1));
    main.requests[name] = request;
  }
  return main;
}

void AddExternalResources(const Deployment& flink, Container& main) {
  const std::vector<std::string> names = flink.settings.List("external-resources");
  if (!flink.native || !CheckBound(flink.spec["flinkConfiguration"], names.size(), kResourceNames)) return;
  for (const std::string& name : names) {
    const std::string key = flink.settings["external-resource." + name + ".kubernetes.config-key"].Text();
    const int64_t amount = flink.settings["external-resource." + name + ".amount"].Count().value_or(0);
    if (!key.empty() && amount > 0) main.requests[key] = main.limits[key] = Quantity::Of(amount);
  }
}

// The most TaskManagers that the autoscaler asks for. Its check of its own quotas rounds down.
int64_t Autoscaled(const Deployment& flink, const Container& main, Findings& findings) {
  const FlinkSettings& settings = flink.settings;
  const Field scales = settings.Autoscaler("scaling.enabled");
  if (!settings.Autoscaler("enabled").Flag() || (scales && !scales.Flag())) return 0;
  int64_t parallelism = settings.Autoscaler("vertex.max-parallelism").Count().value_or(kAutoscalerMaxParallelism);
  parallelism = std::min(parallelism, settings["pipeline.max-parallelism"].Count().value_or(parallelism));
  int64_t most = flink.Serving(parallelism);
  const auto cap = [&](const std::optional<Quantity>& quota, Quantity each) {
    if (quota && !each.IsZero())
      most = std::min(most - (flink.slots > 1 ? 1 : 0), quota->FloorDivide(each)) + (flink.slots > 1 ? 1 : 0);
  };
  cap(settings.Autoscaler("quota.cpu").Amount(), main.requests.at("cpu"));
  // Tuned TaskManagers are smaller, so more of them fit.
  if (!settings.Autoscaler("memory.tuning.enabled").Flag()) {
    cap(ReadJvmSize(settings.Autoscaler("quota.memory"), Quantity::Of(1)), main.requests.at("memory"));
  }
  findings.notes.push_back(fmt::format("the autoscaler can reach {} TaskManagers", most));
  return most;
}

// With no `main` container, the autoscaler is left out.
int64_t JobTaskManagers(const Deployment& flink, int64_t replicas, const Container* main, Findings& findings) {
  int64_t parallelism =
      replicas > 0 ? Product(replicas, flink.slots) : flink.spec["job"]["parallelism"].Count().value_or(0);
  if (parallelism == 0) parallelism = flink.settings["parallelism.default"].Count().value_or(1);
  parallelism = std::max(parallelism, flink.settings.Greatest("pipeline.jobvertex-parallelism-overrides"));
  findings.notes.push_back(fmt::format("parallelism {} at {} slots a TaskManager", parallelism, flink.slots));
  return std::max(flink.Serving(parallelism), main != nullptr ? Autoscaled(flink, *main, findings) : 0);
}

// In native mode Flink starts TaskManagers as jobs need them, and `replicas` only sets the default parallelism.
// With no `main` container, it is how many there are at first.
int64_t TaskManagers(const Deployment& flink, const Container* main, Workload& workload, Findings& findings) {
  const FlinkSettings& settings = flink.settings;
  const Field replicas = flink.spec["taskManager"]["replicas"];
  if (!flink.native) {
    const int64_t fixed = replicas.Or(settings["kubernetes.internal.taskmanager.replicas"]).Count().value_or(0);
    if (fixed > 0 || !flink.spec["job"]) return std::max<int64_t>(fixed, 1);
    return JobTaskManagers(flink, 0, main, findings);
  }
  const std::optional<int64_t> most_slots = settings["slotmanager.number-of-slots.max"].Count();
  const int64_t least = flink.Serving(settings["slotmanager.number-of-slots.min"].Count().value_or(0));
  if (!flink.spec["job"]) {
    if (!most_slots)
      workload.unknown =
          "a session cluster's TaskManagers are not charged; set slotmanager.number-of-slots.max to bound them";
    return most_slots && main != nullptr ? flink.Serving(*most_slots) : least;
  }
  const Quantity needed = Quantity::Of(JobTaskManagers(flink, replicas.Count().value_or(0), main, findings)) +
                          Quantity::Of(settings["slotmanager.redundant-taskmanager-num"].Count().value_or(0));
  const int64_t count = std::max(needed.FloorDivide(Quantity::Of(1)), least);
  return most_slots ? std::min(count, flink.Serving(*most_slots)) : count;
}

void AddCluster(const Deployment& flink, Workload& workload, Findings& findings) {
  const auto add = [&](const Component& component, const Container& main, int64_t replicas) {
    PodShape shape = MergedTemplate(flink, component);
    const std::string file = "kubernetes.pod-template-file";
    if (flink.settings[file].Or(flink.settings[file + ".default"]).Or(flink.settings[file + '.' + component.name]) &&
        !flink.spec["podTemplate"].Or(flink.spec[component.field]["podTemplate"]))
      workload.unknown = "its pod template is in a file; move it to spec.podTemplate";
    Overlay(shape.Named("flink-main-container"), main);
    workload.sets.push_back(PricePods(component.name, replicas, std::move(shape), findings));
  };
  const Component job_manager{"jobManager", "jobmanager", Quantity::Of(1), kMebibyte.Times(1600)};
  // Even an empty `jobManager` has a count, which replaces the setting.
  const Field replicas = flink.spec["jobManager"] ? flink.spec["jobManager"]["replicas"]
                                                  : flink.settings["kubernetes.jobmanager.replicas"];
  add(job_manager, MainContainer(flink, job_manager, findings), std::max<int64_t>(replicas.Count().value_or(1), 1));
  const Component task_manager{"taskManager", "taskmanager", Quantity::Of(flink.slots), kMebibyte.Times(1728)};
  Container main = MainContainer(flink, task_manager, findings);
  AddExternalResources(flink, main);
  add(task_manager, main, TaskManagers(flink, &main, workload, findings));
  Findings repeated;
  StartsAt(workload.sets.back(), TaskManagers(flink, nullptr, workload, repeated));
}

// An upgrade passes through a terminal state too, and a failed job may be restarted.
bool Stopped(const Deployment& flink, const Field& status) {
  if (flink.Suspended()) return true;
  const std::string state = status["jobStatus"]["state"].Text();
  const std::string step = status["reconciliationStatus"]["state"].Text();
  if (!flink.spec["job"] || step == "UPGRADING" || step == "ROLLING_BACK") return false;
  return state == "FINISHED" || state == "CANCELED" ||
         (state == "FAILED" && !flink.settings["kubernetes.operator.job.restart.failed"].Flag());
}

}  // namespace

// The JobManager of a job that has stopped stays for a day. Only native mode releases its TaskManagers.
void ReadFlinkDeployment(const Subject& subject, Workload& workload, Findings& findings) {
  if (Lowercase(subject.object["metadata"]["labels"]["flink.apache.org/canary"].Text()) == "true" &&
      !subject.object["spec"]) {
    return findings.notes.push_back("a canary only probes the operator: it runs no pods");
  }
  const Deployment flink{subject.Spec()};
  AddCluster(flink, workload, findings);
  if (!Stopped(flink, subject.status)) return;
  const bool deployed = subject.status["jobManagerDeploymentStatus"].Text("MISSING") != "MISSING";
  if (deployed || !flink.Suspended()) {
    Finish(workload, [&](const PodSet& set) {
      return deployed && (!flink.native || set.name == "jobmanager") ? set.replicas : 0;
    });
  }
  if (flink.Suspended()) Suspend(workload, findings);
}

void ReadFlinkBlueGreenDeployment(const Subject& subject, Workload& workload, Findings& findings) {
  const Deployment flink{subject.Spec().Require("template").Require("spec")};
  AddCluster(flink, workload, findings);
  findings.notes.emplace_back("the second deployment during a transition is not charged");
  if (flink.Suspended()) Suspend(workload, findings);
}

}  // namespace fedquota::quota
