#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

// Small builders of API objects. They have no namespace, and are valid under Karmada's own CRDs.
namespace fedquota::test {

using Json = nlohmann::json;
using Strings = std::map<std::string, std::string>;
using Clusters = std::map<std::string, int>;

// Parses a single YAML document.
Json Yaml(const std::string& text);
// `object` with a JSON merge patch, written in YAML.
Json With(Json object, const std::string& patch);
Json Named(const std::string& api_version, const std::string& kind, const std::string& name);
Json Annotated(Json object, const std::string& name, const std::string& value);

Json Quota(const Strings& overall, const std::string& name = "budget");

// A Divided binding of a kind that has no rule, so that its own figures count.
Json Binding(const std::string& name, const Strings& request, const Clusters& clusters);
// `replicas` of `cpu` each, on m1.
Json Binding(const std::string& name, int replicas, const std::string& cpu = "1");
// The binding that Karmada would make for a template, with `cpu` as its own figure for a replica.
Json BindingOf(const Json& workload, const Clusters& clusters, const std::string& scheduling = "Divided",
               const std::string& cpu = "1");

// The binding of a template before the scheduler has seen it, and once that has put it on each of these clusters.
Json Unplaced(const Json& workload, const std::string& scheduling = "Divided");
Json Placed(Json binding, const std::vector<std::string>& clusters = {"m1"});
bool IsParked(const Json& binding);
// A quota of that many CPU, at which workloads wait.
Json QueueingQuota(int cpu);
// A quota or a Budget that admits what it cannot count.
Json Lenient(Json limit);

Json Container(const std::string& name, const Strings& requests, const Strings& limits = {});
Json PodSpec(const std::string& cpu);
Json Pod(const std::string& name, const Json& spec);
Json Deployment(const std::string& name, int replicas, const Json& pod_spec);
Json Deployment(const std::string& name, int replicas, const char* cpu = "1");
Json Job(const std::string& name, int parallelism, const std::string& cpu = "1");
// A node that is Ready, and that no test fills.
Json LargeNode();
// An Argo Rollout that takes its pod from a Deployment.
Json RolloutOf(const std::string& name, int replicas, const Json& deployment);
Json Customization(const std::string& api_version, const std::string& kind, const Strings& scripts);
// A CRD with no schema, and with status and scale subresources.
Json Crd(const std::string& group, const std::string& kind);
Json CrdAt(const std::string& group, const std::string& version, const std::string& kind);

inline constexpr const char* kDriver = "nic.example.com";

Json HintConfig(const std::string& fields);
Json DeviceClass(const std::string& name, const std::string& hint_fields = "");
// A pool of one device, both with this name, on node-1. With a capacity, the device can be shared.
Json Slice(const std::string& name, const Strings& capacity = {});
Json Claim(const std::string& name, const std::string& device_class, int64_t count = 1, const Strings& capacity = {});
// Returns a claim for one slot of class "nic" in a context, where a device has `total` slots.
Json HintedClaim(const std::string& name, const std::string& context, const std::string& total = "4");
// The claim with an allocation of one device, in the pool of the same name unless another is given.
Json Allocated(Json claim, const std::string& device, const Strings& consumed = {}, const std::string& pool = "");

// The plural resource name of a kind.
std::string ResourceName(const std::string& kind);
// The AdmissionReview for a write. A null `old` is a create, and a null `object` a delete.
Json ReviewOf(const Json& object, const Json& old, const std::string& subresource = "", bool dry_run = false);
// The requests of a file in tests/fixtures/recordings.
std::vector<Json> Recording(const std::string& name);

}  // namespace fedquota::test
