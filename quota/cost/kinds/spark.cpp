// SparkApplication and ScheduledSparkApplication, of the Kubeflow Spark Operator.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "quota/cost/kinds/jvm_size.h"
#include "quota/cost/kinds/rules.h"
#include "quota/model/size_caps.h"

namespace fedquota::quota {
namespace {

std::optional<Quantity> Size(const Field& field, Quantity bare_unit = kMebibyte) {
  const std::optional<Quantity> bytes = ReadJvmSize(field, bare_unit);
  return bytes ? std::optional(WholeMebibytes(*bytes)) : std::nullopt;
}

// `spec.type` never reaches Spark, which goes by the main file. `sparkConf` is passed after the factor of the spec.
Quantity PodMemory(const Field& spec, const std::string& role) {
  const Field conf = spec["sparkConf"];
  const std::string prefix = "spark." + role;
  const std::string file = Lowercase(spec["mainApplicationFile"].Text());
  const bool python = file.empty() ? spec["type"].Text() == "Python" : file.ends_with(".py");
  const bool jvm = !python && !(file.empty() ? spec["type"].Text() == "R" : file.ends_with(".r"));
  const Quantity heap = Size(spec[role]["memory"].Or(conf[prefix + ".memory"])).value_or(kMebibyte.Times(1024));
  const Field given = conf[prefix + ".memoryOverheadFactor"]
                          .Or(conf["spark.kubernetes.memoryOverheadFactor"])
                          .Or(spec["memoryOverheadFactor"]);
  const Quantity usual = Quantity::Milli(jvm ? 100 : 400);
  const Quantity factor = given.Text().empty() ? usual : given.Amount().value_or(usual);
  const Quantity least = Size(conf[prefix + ".minMemoryOverhead"]).value_or(kMebibyte.Times(384));
  Quantity total = heap + Size(spec[role]["memoryOverhead"].Or(conf[prefix + ".memoryOverhead"]))
                              .value_or(std::max(WholeMebibytes(heap.Times(factor)), least));
  if (role == "executor" && python) total += Size(conf["spark.executor.pyspark.memory"]).value_or(Quantity());
  if (role == "executor" && conf["spark.memory.offHeap.enabled"].Flag()) {
    total += Size(conf["spark.memory.offHeap.size"], Quantity::Of(1)).value_or(Quantity());
  }
  return total;
}

// Visits each setting `<prefix>NAME<suffix>` with its NAME.
void ForEachSetting(const Field& conf, const std::string& prefix, std::string_view suffix,
                    const std::function<void(const std::string&, const Field&)>& visit) {
  size_t found = 0;
  for (const auto& [key, value] : conf.Members()) {
    if (!key.starts_with(prefix) || !key.ends_with(suffix) || key.size() <= prefix.size() + suffix.size()) continue;
    if (CheckBound(conf, ++found, kResourceNames))
      visit(key.substr(prefix.size(), key.size() - prefix.size() - suffix.size()), value);
  }
}

void AddDevices(const Field& spec, const std::string& role, Container& main) {
  const Field conf = spec["sparkConf"];
  const std::string prefix = "spark." + role + ".resource.";
  ForEachSetting(conf, prefix, ".amount", [&](const std::string& name, const Field& amount) {
    main.limits[conf.Require(prefix + name + ".vendor").Text() + '/' + name] = amount.Amount().value_or(Quantity());
  });
  const Field gpu = spec[role]["gpu"];
  if (const int64_t count = gpu["quantity"].Count().value_or(0); count > 0)
    main.limits[gpu.Require("name").Text()] = Quantity::Of(count);
}

void AddVolumes(const Field& conf, const std::string& role, VolumeClaims& volumes) {
  const std::string prefix = "spark.kubernetes." + role + ".volumes.persistentVolumeClaim.";
  ForEachSetting(conf, prefix, ".options.claimName", [&](const std::string& name, const Field& claim) {
    const auto option = [&](const char* which) { return conf[prefix + name + ".options." + which]; };
    if (claim.Text() == "OnDemand")
      volumes.Add(option("sizeLimit").Amount().value_or(Quantity()), option("storageClass"));
  });
}

void SelectNodes(const Field& conf, const std::string& prefix, NodeChoice& nodes) {
  ForEachSetting(conf, prefix, "",
                 [&](const std::string& label, const Field& value) { nodes.Select(label, value.Text()); });
}

PodSet PriceRole(const Field& spec, const std::string& role, int64_t replicas, Findings& findings) {
  const Field own = spec[role];
  const Field conf = spec["sparkConf"];
  const std::string prefix = "spark.kubernetes." + role;
  PodShape shape = ReadPodSpec(own["template"]["spec"]);
  // Spark takes over the template's container of the agreed name, or else its first.
  const std::string name = "spark-kubernetes-" + role;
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
  main.limits["memory"] = std::max(memory, ReadJvmSize(own["memoryLimit"], Quantity::Of(1)).value_or(memory));
  AddDevices(spec, role, main);
  AddVolumes(conf, role, shape.volumes);
  for (const Field& init : own["initContainers"].Items()) shape.init_containers.push_back(ReadContainer(init));
  for (const Field& sidecar : own["sidecars"].Items()) shape.containers.push_back(ReadContainer(sidecar));
  CheckContainers(own, shape);
  shape.priority_class = own["priorityClassName"].Text(shape.priority_class);
  SelectNodes(conf, "spark.kubernetes.node.selector.", shape.nodes);
  shape.nodes.Select(spec["nodeSelector"]);
  SelectNodes(conf, prefix + ".node.selector.", shape.nodes);
  shape.nodes.Overlay(own);
  return PricePods(role, replicas, std::move(shape), findings);
}

void AddExecutors(const Field& spec, Workload& workload, Findings& findings) {
  const Field conf = spec["sparkConf"];
  // The operator passes the spec's figures only if the spec itself switches it on.
  const bool in_spec = spec["dynamicAllocation"]["enabled"].Flag();
  const auto dynamic = [&](const std::string& name) {
    const Field configured = conf["spark.dynamicAllocation." + name];
    return in_spec ? spec["dynamicAllocation"][name].Or(configured) : configured;
  };
  const std::optional<int64_t> instances = spec["executor"]["instances"].Or(conf["spark.executor.instances"]).Count();
  if (!in_spec && !conf["spark.dynamicAllocation.enabled"].Flag()) {
    return workload.sets.push_back(PriceRole(spec, "executor", instances.value_or(1), findings));
  }
  const std::optional<int64_t> most = dynamic("maxExecutors").Count();
  if (most) {
    findings.notes.push_back(fmt::format("dynamic allocation can reach {} executors", *most));
  } else {
    workload.unbounded =
        spec.Path() + (in_spec ? ".dynamicAllocation.maxExecutors" : ".sparkConf.spark.dynamicAllocation.maxExecutors");
  }
  const int64_t first = std::max({instances.value_or(0), dynamic("initialExecutors").Count().value_or(0),
                                  dynamic("minExecutors").Count().value_or(0)});
  workload.sets.push_back(PriceRole(spec, "executor", std::max(most.value_or(1), first), findings));
  StartsAt(workload.sets.back(), first);
}

void AddApplication(const Field& spec, Workload& workload, Findings& findings) {
  workload.sets.push_back(PriceRole(spec, "driver", 1, findings));
  AddExecutors(spec, workload, findings);
  for (const char* role : {"driver", "executor"}) {
    if (spec["sparkConf"][fmt::format("spark.kubernetes.{}.podTemplateFile", role)] && !spec[role]["template"])
      workload.unknown = fmt::format("the pod template of its {0} is in a file; move it to {0}.template", role);
  }
  if (spec["suspend"].Flag()) Suspend(workload, findings);
}

}  // namespace

// The operator leaves the driver's pod, which a sidecar keeps running.
void ReadSparkApplication(const Subject& subject, Workload& workload, Findings& findings) {
  AddApplication(subject.Spec(), workload, findings);
  const std::string state = subject.status["applicationState"]["state"].Text();
  if (RunsAgain(subject, subject.Spec()["timeToLiveSeconds"], findings) || (state != "COMPLETED" && state != "FAILED"))
    return;
  const Field driver = subject.Spec()["driver"];
  const bool lingers =
      !driver["sidecars"].Items().empty() || driver["template"]["spec"]["containers"].Items().size() > 1;
  Finish(workload, [&](const PodSet& set) { return lingers && set.name == "driver" ? 1 : 0; });
}

void ReadScheduledSparkApplication(const Subject& subject, Workload& workload, Findings& findings) {
  AddApplication(subject.Spec().Require("template"), workload, findings);
  CountUnlistedRuns(subject, static_cast<bool>(subject.status["lastRunName"]),
                    subject.Spec()["concurrencyPolicy"].Text() == "Allow", workload, findings);
}

}  // namespace fedquota::quota
