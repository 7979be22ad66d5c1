#include "tests/support/works.h"

#include "base/json.h"
#include "base/text.h"

namespace fedquota::test {
namespace {

Json PolicySelecting(const std::string& kind, const Json& workload) {
  const std::string name = workload["metadata"]["name"];
  Json policy = Named("policy.karmada.io/v1alpha1", kind, name);
  policy["spec"]["resourceSelectors"] = {
      {{"apiVersion", workload["apiVersion"]}, {"kind", workload["kind"]}, {"name", name}}};
  return policy;
}

}  // namespace

Json WorkOf(const Json& workload, const std::string& cluster, const std::string& ns) {
  const std::string binding = TextAt(workload, {"metadata", "name"}) + '-' + Lowercase(TextAt(workload, {"kind"}));
  Json work = Named("work.karmada.io/v1alpha1", "Work", ns + '.' + binding);
  work["metadata"]["namespace"] = "karmada-es-" + cluster;
  work["metadata"]["annotations"] = {{"resourcebinding.karmada.io/namespace", ns},
                                     {"resourcebinding.karmada.io/name", binding}};
  Json manifest = workload;
  manifest["metadata"]["namespace"] = ns;
  manifest.erase("status");
  work["spec"]["workload"]["manifests"] = Json::array({manifest});
  return work;
}

Json Overridden(Json work, const std::string& patch) {
  Json& manifest = work["spec"]["workload"]["manifests"][0];
  manifest = With(manifest, patch);
  Json item = {{"policyName", "big"}, {"overriders", Json::object()}};
  if (const Json replicas = At(Yaml(patch), {"spec", "replicas"}); !replicas.is_null()) {
    item["overriders"]["plaintext"] = {{{"path", "/spec/replicas"}, {"operator", "replace"}, {"value", replicas}}};
  }
  return Annotated(std::move(work), "policy.karmada.io/applied-overrides", Json::array({item}).dump());
}

Json Reporting(Json work, const std::string& status) {
  const Json identifier = {{"ordinal", 0}, {"version", "v1"}, {"kind", "Any"}, {"resource", "any"}, {"name", "any"}};
  work["status"]["manifestStatuses"] = {{{"identifier", identifier}, {"status", Yaml(status)}}};
  return work;
}

Json OfGeneration(Json work, int generation) {
  Json& manifest = work["spec"]["workload"]["manifests"][0];
  manifest = Annotated(manifest, "resourcetemplate.karmada.io/generation", std::to_string(generation));
  return work;
}

Json ShowingPods(Json work, int generation, int pods, int updated) {
  const Json status = {{"replicas", pods},
                       {"updatedReplicas", updated},
                       {"generation", generation},
                       {"observedGeneration", generation},
                       {"resourceTemplateGeneration", generation}};
  return Reporting(std::move(work), status.dump());
}

Json PolicyFor(const Json& workload, const Clusters& clusters, const std::string& scheduling) {
  Json policy = PolicySelecting("PropagationPolicy", workload);
  Json& placement = policy["spec"]["placement"];
  Json& replicas = placement["replicaScheduling"] = {{"replicaSchedulingType", scheduling}};
  for (const auto& [cluster, weight] : clusters) {
    placement["clusterAffinity"]["clusterNames"].push_back(cluster);
    if (scheduling != "Divided") continue;
    replicas["replicaDivisionPreference"] = "Weighted";
    replicas["weightPreference"]["staticWeightList"].push_back(
        {{"targetCluster", {{"clusterNames", Json::array({cluster})}}}, {"weight", weight}});
  }
  return policy;
}

Json OverrideFor(const Json& workload, const std::string& cluster, const std::string& path, const Json& value) {
  Json policy = PolicySelecting("OverridePolicy", workload);
  Json rule;
  rule["overriders"]["plaintext"] = {{{"path", path}, {"operator", "replace"}, {"value", value}}};
  if (!cluster.empty()) rule["targetCluster"]["clusterNames"] = Json::array({cluster});
  policy["spec"]["overrideRules"] = Json::array({rule});
  return policy;
}

}  // namespace fedquota::test
