// SparkApplication, of the Kubeflow Spark Operator.

#include <fmt/core.h>

#include <algorithm>

#include "quota/cost/kinds/jvm_size.h"
#include "quota/cost/kinds/kinds.h"

namespace fedquota::quota {
namespace {

// Spark counts memory in whole MiB and drops the rest.
Quantity WholeMebibytes(Quantity bytes) { return kMebibyte.Times(bytes.FloorDivide(kMebibyte)); }

Quantity PodMemory(const Field& spec, const std::string& role) {
  const Field conf = spec["sparkConf"];
  const std::string prefix = "spark." + role;
  const std::string type = spec["type"].Text();
  const Quantity heap =
      ReadJvmSize(spec[role]["memory"].Or(conf[prefix + ".memory"]), kMebibyte).value_or(kMebibyte.Times(1024));
  const Quantity factor = conf[prefix + ".memoryOverheadFactor"]
                              .Or(spec["memoryOverheadFactor"])
                              .Or(conf["spark.kubernetes.memoryOverheadFactor"])
                              .Amount()
                              .value_or(Quantity::Milli(type == "Python" || type == "R" ? 400 : 100));
  const Quantity least = ReadJvmSize(conf[prefix + ".minMemoryOverhead"], kMebibyte).value_or(kMebibyte.Times(384));
  Quantity total = heap + ReadJvmSize(spec[role]["memoryOverhead"].Or(conf[prefix + ".memoryOverhead"]), kMebibyte)
                              .value_or(std::max(WholeMebibytes(heap.Times(factor)), least));
  if (role == "executor" && type == "Python") {
    total += ReadJvmSize(conf["spark.executor.pyspark.memory"], kMebibyte).value_or(Quantity());
  }
  if (role == "executor" && conf["spark.memory.offHeap.enabled"].Flag()) {
    total += ReadJvmSize(conf["spark.memory.offHeap.size"], Quantity::Of(1)).value_or(Quantity());
  }
  return WholeMebibytes(total);
}

PodSet PriceRole(const Field& spec, const std::string& role, int64_t replicas, Findings& findings) {
  const Field own = spec[role];
  const Field conf = spec["sparkConf"];
  const std::string prefix = "spark.kubernetes." + role;
  PodShape shape = ReadPodSpec(own["template"]["spec"]);
  // Spark takes over the template's container of the agreed name, or else its first.
  const std::string name = conf[prefix + ".podTemplateContainerName"].Text("spark-kubernetes-" + role);
  const bool named = std::any_of(shape.containers.begin(), shape.containers.end(),
                                 [&](const Container& container) { return container.name == name; });
  Container& main = named || shape.containers.empty() ? shape.Named(name) : shape.containers.front();
  main.requests["cpu"] = own["coreRequest"]
                             .Or(conf[prefix + ".request.cores"])
                             .Or(own["cores"])
                             .Or(conf["spark." + role + ".cores"])
                             .Amount()
                             .value_or(Quantity::Of(1));
  if (const auto limit = own["coreLimit"].Or(conf[prefix + ".limit.cores"]).Amount()) main.limits["cpu"] = *limit;
  const Quantity memory = PodMemory(spec, role);
  main.requests["memory"] = memory;
  main.limits["memory"] = std::max(memory, ReadJvmSize(own["memoryLimit"], kMebibyte).value_or(memory));
  if (const Field gpu = own["gpu"]) {
    main.limits[gpu.Require("name").Text()] = Quantity::Of(gpu["quantity"].Count().value_or(0));
  }
  for (const Field& init : own["initContainers"].Items()) shape.init_containers.push_back(ReadContainer(init));
  for (const Field& sidecar : own["sidecars"].Items()) shape.containers.push_back(ReadContainer(sidecar));
  CheckContainers(own, shape);
  shape.priority_class = own["priorityClassName"].Text(shape.priority_class);
  return PricePods(role, replicas, std::move(shape), findings);
}

int64_t Executors(const Field& spec, Workload& workload, Findings& findings) {
  const Field conf = spec["sparkConf"];
  const auto dynamic = [&](const std::string& name) {
    return spec["dynamicAllocation"][name].Or(conf["spark.dynamicAllocation." + name]);
  };
  const std::optional<int64_t> instances = spec["executor"]["instances"].Or(conf["spark.executor.instances"]).Count();
  if (!spec["dynamicAllocation"]["enabled"].Flag() && !conf["spark.dynamicAllocation.enabled"].Flag()) {
    return instances.value_or(1);
  }
  const std::optional<int64_t> most = dynamic("maxExecutors").Count();
  if (most) {
    findings.notes.push_back(fmt::format("dynamic allocation can reach {} executors", *most));
  } else {
    workload.unbounded = "spec.dynamicAllocation.maxExecutors";
  }
  return std::max({most.value_or(1), instances.value_or(0), dynamic("initialExecutors").Count().value_or(0),
                   dynamic("minExecutors").Count().value_or(0)});
}

}  // namespace

void ReadSparkApplication(const Field& object, const Field& /*status*/, Workload& workload, Findings& findings) {
  const Field spec = object.Require("spec");
  if (spec["suspend"].Flag()) {
    findings.notes.emplace_back("suspended: it runs no pods");
    return;
  }
  workload.sets.push_back(PriceRole(spec, "driver", 1, findings));
  workload.sets.push_back(PriceRole(spec, "executor", Executors(spec, workload, findings), findings));
}

bool SparkApplicationEnded(const Field& /*spec*/, const Field& status) {
  const std::string state = status["applicationState"]["state"].Text();
  return state == "COMPLETED" || state == "FAILED";
}

}  // namespace fedquota::quota
