#include "tests/support/objects.h"

#include <sstream>

#include "base/text.h"
#include "kube/yaml.h"
#include "quota/model/workload.h"
#include "tests/support/paths.h"

namespace fedquota::test {

Json Yaml(const std::string& text) {
  const auto documents = kube::ParseDocuments(text);
  if (!documents || documents->size() != 1)
    throw std::invalid_argument((documents ? "" : documents.error().message) + " in " + text);
  return *documents->front().value;
}

Json With(Json object, const std::string& patch) {
  object.merge_patch(Yaml(patch));
  return object;
}

Json Named(const std::string& api_version, const std::string& kind, const std::string& name) {
  return {{"apiVersion", api_version}, {"kind", kind}, {"metadata", {{"name", name}}}};
}

Json Annotated(Json object, const std::string& name, const std::string& value) {
  object["metadata"]["annotations"][name] = value;
  return object;
}

Json Quota(const Strings& overall, const std::string& name) {
  Json quota = Named("policy.karmada.io/v1alpha1", "FederatedResourceQuota", name);
  quota["spec"]["overall"] = overall;
  return quota;
}

Json Binding(const std::string& name, const Strings& request, const Clusters& clusters) {
  Json binding = Named("work.karmada.io/v1alpha2", "ResourceBinding", name);
  Json& spec = binding["spec"];
  spec["resource"] = {{"apiVersion", "example.com/v1"}, {"kind", "Farm"}, {"name", name}};
  spec["placement"]["replicaScheduling"]["replicaSchedulingType"] = "Divided";
  spec["replicaRequirements"]["resourceRequest"] = request;
  spec["clusters"] = Json::array();
  int64_t total = 0;
  for (const auto& [cluster, replicas] : clusters) {
    spec["clusters"].push_back({{"name", cluster}, {"replicas", replicas}});
    total += replicas;
  }
  spec["replicas"] = total;
  return binding;
}

Json Binding(const std::string& name, int replicas, const std::string& cpu) {
  return Binding(name, {{"cpu", cpu}}, {{"m1", replicas}});
}

Json BindingOf(const Json& workload, const Clusters& clusters, const std::string& scheduling, const std::string& cpu) {
  const std::string name = workload["metadata"]["name"];
  Json binding = Binding(name + '-' + Lowercase(workload["kind"].get<std::string>()), {{"cpu", cpu}}, clusters);
  Json& spec = binding["spec"];
  spec["resource"] = {{"apiVersion", workload["apiVersion"]}, {"kind", workload["kind"]}, {"name", name}};
  spec["placement"]["replicaScheduling"]["replicaSchedulingType"] = scheduling;
  spec["replicas"] = workload["spec"].value("replicas", workload["spec"].value("parallelism", 1));
  return binding;
}

Json Unplaced(const Json& workload, const std::string& scheduling) {
  Json binding = BindingOf(workload, {}, scheduling);
  binding["spec"].erase("clusters");
  if (workload["metadata"].contains("namespace")) binding["metadata"]["namespace"] = workload["metadata"]["namespace"];
  return binding;
}

Json Placed(Json binding, const std::vector<std::string>& clusters) {
  for (const std::string& cluster : clusters)
    binding["spec"]["clusters"].push_back({{"name", cluster}, {"replicas", binding["spec"]["replicas"]}});
  return binding;
}

bool IsParked(const Json& binding) { return At(binding, {"spec", "suspension", "scheduling"}) == true; }

Json Lenient(Json limit) { return Annotated(std::move(limit), "fedquota.io/uncounted", "warn"); }

Json QueueingQuota(int cpu) {
  return Annotated(Quota({{"cpu", std::to_string(cpu)}}), "fedquota.io/when-full", "queue");
}

Json Container(const std::string& name, const Strings& requests, const Strings& limits) {
  return {{"name", name}, {"image", "app"}, {"resources", {{"requests", requests}, {"limits", limits}}}};
}

Json PodSpec(const std::string& cpu) { return {{"containers", Json::array({Container("app", {{"cpu", cpu}})})}}; }

Json Pod(const std::string& name, const Json& spec) {
  Json pod = Named("v1", "Pod", name);
  pod["spec"] = spec;
  return pod;
}

Json Deployment(const std::string& name, int replicas, const Json& pod_spec) {
  Json deployment = Named("apps/v1", "Deployment", name);
  const Strings labels = {{"app", name}};
  deployment["spec"] = {{"replicas", replicas},
                        {"selector", {{"matchLabels", labels}}},
                        {"template", {{"metadata", {{"labels", labels}}}, {"spec", pod_spec}}}};
  return deployment;
}

Json Deployment(const std::string& name, int replicas, const char* cpu) {
  return Deployment(name, replicas, PodSpec(cpu));
}

Json Job(const std::string& name, int parallelism, const std::string& cpu) {
  Json job = Named("batch/v1", "Job", name);
  job["spec"] = {{"parallelism", parallelism}, {"template", {{"spec", With(PodSpec(cpu), "restartPolicy: Never")}}}};
  return job;
}

Json LargeNode() {
  return With(Named("v1", "Node", "node"), R"(
    status:
      allocatable: {cpu: 10k, memory: 100Ti, pods: 10k, nvidia.com/gpu: 1k}
      conditions: [{type: Ready, status: "True"}])");
}

Json RolloutOf(const std::string& name, int replicas, const Json& deployment) {
  Json rollout = Named("argoproj.io/v1alpha1", "Rollout", name);
  rollout["spec"] = {
      {"replicas", replicas},
      {"workloadRef", {{"apiVersion", "apps/v1"}, {"kind", "Deployment"}, {"name", deployment["metadata"]["name"]}}}};
  return rollout;
}

Json Customization(const std::string& api_version, const std::string& kind, const Strings& scripts) {
  Json customization = Named("config.karmada.io/v1alpha1", "ResourceInterpreterCustomization", Lowercase(kind));
  customization["spec"]["target"] = {{"apiVersion", api_version}, {"kind", kind}};
  for (const auto& [field, script] : scripts) customization["spec"]["customizations"][field]["luaScript"] = script;
  return customization;
}

Json Crd(const std::string& group, const std::string& kind) {
  Json crd = Named("apiextensions.k8s.io/v1", "CustomResourceDefinition", ResourceName(kind) + '.' + group);
  crd["spec"] = Yaml(R"(
    scope: Namespaced
    versions:
      - name: v1
        served: true
        storage: true
        subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}
        schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}})");
  crd["spec"]["group"] = group;
  crd["spec"]["names"] = {{"kind", kind}, {"plural", ResourceName(kind)}};
  return crd;
}

Json CrdAt(const std::string& group, const std::string& version, const std::string& kind) {
  Json crd = Crd(group, kind);
  crd["spec"]["versions"][0]["name"] = version;
  return crd;
}

Json HintConfig(const std::string& fields) {
  return Yaml("[{opaque: {driver: fedquota.io, parameters: {apiVersion: fedquota.io/v1alpha1, kind: CapacityHint, " +
              fields + "}}}]");
}

Json DeviceClass(const std::string& name, const std::string& hint_fields) {
  Json device_class = Named("resource.k8s.io/v1", "DeviceClass", name);
  device_class["spec"] = Json::object();
  if (!hint_fields.empty()) device_class["spec"]["config"] = HintConfig(hint_fields);
  return device_class;
}

Json Slice(const std::string& name, const Strings& capacity) {
  Json device = {{"name", name}};
  if (!capacity.empty()) device["allowMultipleAllocations"] = true;
  for (const auto& [key, value] : capacity) device["capacity"][key]["value"] = value;
  Json slice = Named("resource.k8s.io/v1", "ResourceSlice", name);
  slice["spec"] = {{"driver", kDriver},
                   {"nodeName", "node-1"},
                   {"pool", {{"name", name}, {"generation", 1}, {"resourceSliceCount", 1}}},
                   {"devices", Json::array({device})}};
  return slice;
}

Json Claim(const std::string& name, const std::string& device_class, int64_t count, const Strings& capacity) {
  Json exactly = {{"deviceClassName", device_class}, {"count", count}};
  if (!capacity.empty()) exactly["capacity"]["requests"] = capacity;
  Json claim = Named("resource.k8s.io/v1", "ResourceClaim", name);
  claim["spec"]["devices"]["requests"] = Json::array({{{"name", "device"}, {"exactly", exactly}}});
  return claim;
}

Json HintedClaim(const std::string& name, const std::string& context, const std::string& total) {
  Json claim = Claim(name, "nic", 1, {{"slots", "1"}});
  claim["spec"]["devices"]["config"] = HintConfig("context: " + context + ", capacity: {slots: '" + total + "'}");
  return claim;
}

Json Allocated(Json claim, const std::string& device, const Strings& consumed, const std::string& pool) {
  Json result = {
      {"request", "device"}, {"driver", kDriver}, {"pool", pool.empty() ? device : pool}, {"device", device}};
  if (!consumed.empty()) {
    result["consumedCapacity"] = consumed;
    result["shareID"] = "00000000-0000-4000-8000-" + (Digest(claim.dump()) + "000000000000").substr(0, 12);
  }
  claim["status"]["allocation"]["devices"]["results"].push_back(result);
  return claim;
}

std::string ResourceName(const std::string& kind) {
  const std::string name = Lowercase(kind);
  if (name.ends_with("cy")) return name.substr(0, name.size() - 1) + "ies";
  return name + (name.ends_with('s') ? "es" : "s");
}

Json ReviewOf(const Json& object, const Json& old, const std::string& subresource, bool dry_run) {
  const Json& subject = object.is_null() ? old : object;
  const std::string api_version = subject["apiVersion"];
  const Json type = {{"group", quota::GroupOf(api_version)},
                     {"version", api_version.substr(api_version.find('/') + 1)}};
  Json request = {{"uid", "review"},
                  {"kind", type},
                  {"resource", type},
                  {"subResource", subresource},
                  {"name", subject["metadata"]["name"]},
                  {"namespace", subject["metadata"].value("namespace", "")},
                  {"operation", object.is_null() ? "DELETE" : (old.is_null() ? "CREATE" : "UPDATE")},
                  {"object", object},
                  {"oldObject", old},
                  {"userInfo", {{"username", "admin"}, {"groups", {"system:masters"}}}},
                  {"dryRun", dry_run}};
  request["kind"]["kind"] = subject["kind"];
  request["resource"]["resource"] = ResourceName(subject["kind"]);
  return {{"apiVersion", "admission.k8s.io/v1"}, {"kind", "AdmissionReview"}, {"request", request}};
}

std::vector<Json> Recording(const std::string& name) {
  std::vector<Json> requests;
  std::istringstream lines(Slurp(SourcePath("tests/fixtures/recordings/" + name + ".jsonl")));
  for (std::string line; std::getline(lines, line);) requests.push_back(Json::parse(line)["request"]);
  if (requests.empty()) throw std::runtime_error("there is no recording " + name);
  return requests;
}

}  // namespace fedquota::test
