// FlinkDeployment, of the Apache Flink Kubernetes Operator.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "quota/cost/kinds/jvm_size.h"
#include "quota/cost/kinds/kinds.h"

namespace fedquota::quota {
namespace {

constexpr int64_t kAutoscalerMaxParallelism = 200;

struct Role {
  std::string field;  // "jobManager"
  std::string name;   // "jobmanager", as configuration keys spell it
  Quantity default_cpu;
  Quantity default_memory;
};

// Configuration keys may be flat ("a.b": 1) or nested (a: {b: 1}).
Field Setting(const Field& configuration, std::string_view key) {
  if (const Field flat = configuration[key]; flat && !flat.IsObject()) return flat;
  for (size_t dot = key.find('.'); dot != std::string_view::npos; dot = key.find('.', dot + 1)) {
    const Field section = configuration[key.substr(0, dot)];
    if (!section.IsObject()) continue;
    if (const Field nested = Setting(section, key.substr(dot + 1))) return nested;
  }
  return configuration[""];
}

void Overlay(Container& base, const Container& over) {
  for (const auto& [name, amount] : over.requests) base.requests[name] = amount;
  for (const auto& [name, amount] : over.limits) base.limits[name] = amount;
}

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

// The role's pod template is laid over the common one. The operator merges lists by position unless told otherwise.
PodShape MergedTemplate(const Field& spec, const Role& role) {
  PodShape shape = ReadPodSpec(spec["podTemplate"]["spec"]);
  const PodShape own = ReadPodSpec(spec[role.field]["podTemplate"]["spec"]);
  const bool by_name =
      Setting(spec["flinkConfiguration"], "kubernetes.operator.pod-template.merge-arrays-by-name").Flag();
  MergeContainers(shape.containers, own.containers, by_name);
  MergeContainers(shape.init_containers, own.init_containers, by_name);
  CheckContainers(spec[role.field].Or(spec), shape);
  Overlay(shape.pod_level, own.pod_level);
  if (!own.overhead.empty()) shape.overhead = own.overhead;
  if (!own.priority_class.empty()) shape.priority_class = own.priority_class;
  if (!own.claim_templates.empty()) shape.claim_templates = own.claim_templates;
  shape.has_deadline |= own.has_deadline;
  shape.references.insert(shape.references.end(), own.references.begin(), own.references.end());
  return shape;
}

PodSet PriceRole(const Field& spec, const Role& role, int64_t replicas, Findings& findings) {
  const auto setting = [&](const std::string& key) { return Setting(spec["flinkConfiguration"], key); };
  const std::string prefix = "kubernetes." + role.name;
  const Field resource = spec[role.field]["resource"];
  const Field cpu = resource["cpu"].Or(setting(prefix + ".cpu.amount")).Or(setting(prefix + ".cpu"));
  const Field memory = resource["memory"].Or(setting(role.name + ".memory.process.size"));

  // `resources`, in Kubernetes' own form, replaces the older `resource`.
  Container wanted = ReadResources(spec[role.field]["resources"]);
  wanted.requests.insert(wanted.limits.begin(), wanted.limits.end());
  wanted.requests.emplace("cpu", cpu.Amount().value_or(role.default_cpu).RoundedUpTo(Quantity::Milli(1)));
  wanted.requests.emplace("memory", ReadJvmSize(memory, Quantity::Of(1)).value_or(role.default_memory));
  for (const char* name : {"cpu", "memory"}) {
    const Quantity factor = setting(fmt::format("{}.{}.limit-factor", prefix, name)).Amount().value_or(Quantity::Of(1));
    wanted.limits.emplace(name, wanted.requests[name].Times(factor).RoundedUpTo(Quantity::Milli(1)));
  }
  if (const std::optional<Quantity> storage = resource["ephemeralStorage"].Amount()) {
    wanted.limits.emplace("ephemeral-storage", *storage);
  }
  PodShape shape = MergedTemplate(spec, role);
  Overlay(shape.Named("flink-main-container"), wanted);
  return PricePods(role.name, replicas, std::move(shape), findings);
}

// The greatest value in "vertex:4,vertex:8".
int64_t GreatestOverride(const Field& overrides) {
  int64_t greatest = 0;
  std::istringstream items(overrides.Text());
  for (std::string item; std::getline(items, item, ',');) {
    const Quantity value = Quantity::Parse(item.substr(item.rfind(':') + 1)).value_or(Quantity());
    greatest = std::max(greatest, value.CeilDivide(Quantity::Of(1)));
  }
  return greatest;
}

int64_t TaskManagers(const Field& spec, int64_t slots, Findings& findings) {
  const auto setting = [&](std::string_view key) { return Setting(spec["flinkConfiguration"], key); };
  const auto serving = [&](int64_t tasks) { return Quantity::Of(tasks).CeilDivide(Quantity::Of(slots)); };
  int64_t count = spec["taskManager"]["replicas"].Count().value_or(0);
  if (count == 0 && spec["job"]) {
    int64_t parallelism = spec["job"]["parallelism"].Count().value_or(0);
    if (parallelism == 0) parallelism = setting("parallelism.default").Count().value_or(1);
    parallelism = std::max(parallelism, GreatestOverride(setting("pipeline.jobvertex-parallelism-overrides")));
    count = serving(parallelism);
    findings.notes.push_back(fmt::format("parallelism {} at {} slots a TaskManager", parallelism, slots));
  }
  const std::optional<int64_t> most_slots = setting("slotmanager.number-of-slots.max").Count();
  if (!spec["job"] && count == 0) {
    if (most_slots) return serving(*most_slots);
    findings.warnings.emplace_back(
        "a session cluster's TaskManagers are not charged; set slotmanager.number-of-slots.max to bound them");
  }
  if (spec["job"] &&
      setting("job.autoscaler.enabled").Or(setting("kubernetes.operator.job.autoscaler.enabled")).Flag()) {
    int64_t most = setting("job.autoscaler.vertex.max-parallelism")
                       .Or(setting("kubernetes.operator.job.autoscaler.vertex.max-parallelism"))
                       .Count()
                       .value_or(kAutoscalerMaxParallelism);
    most = std::min({most, setting("pipeline.max-parallelism").Count().value_or(most), most_slots.value_or(most)});
    findings.notes.push_back("the autoscaler can raise parallelism to " + std::to_string(most));
    count = std::max(count, serving(most));
  }
  return count;
}

}  // namespace

void ReadFlinkDeployment(const Field& object, const Field& /*status*/, Workload& workload, Findings& findings) {
  const Field spec = object.Require("spec");
  if (spec["job"]["state"].Text() == "suspended") {
    findings.notes.emplace_back("suspended: it runs no pods");
    return;
  }
  const int64_t slots =
      std::max<int64_t>(Setting(spec["flinkConfiguration"], "taskmanager.numberOfTaskSlots").Count().value_or(1), 1);
  const int64_t job_managers = std::max<int64_t>(spec["jobManager"]["replicas"].Count().value_or(1), 1);
  workload.sets.push_back(
      PriceRole(spec, {"jobManager", "jobmanager", Quantity::Of(1), kMebibyte.Times(1600)}, job_managers, findings));
  workload.sets.push_back(PriceRole(spec, {"taskManager", "taskmanager", Quantity::Of(slots), kMebibyte.Times(1728)},
                                    TaskManagers(spec, slots, findings), findings));
}

}  // namespace fedquota::quota
