#include "tests/support/members.h"

#include "tests/support/cluster_api.h"
#include "tests/support/e2e.h"

namespace fedquota::test {

Json ClusterObject(const std::string& name) { return Named("cluster.karmada.io/v1alpha1", "Cluster", name); }

void ServeClusterApi() { static const ClusterApi api(ControlPlane()); }

void JoinMember(const Cluster& control_plane, const Cluster& member, const std::string& name,
                const std::string& token) {
  control_plane.Create(Named("v1", "Namespace", "karmada-cluster"));
  Json secret = InNamespace(Named("v1", "Secret", name), "karmada-cluster");
  secret["stringData"] = {{"token", Yaml(member.KubeconfigText(token))["users"][0]["user"]["token"]},
                          {"caBundle", Slurp(member.certificate())}};
  Json cluster = ClusterObject(name);
  cluster["spec"] = {{"syncMode", "Push"},
                     {"apiEndpoint", "https://" + Local(member.port())},
                     {"secretRef", {{"namespace", "karmada-cluster"}, {"name", name}}}};
  cluster["spec"]["impersonatorSecretRef"] = cluster["spec"]["secretRef"];
  for (const Json& object : {secret, cluster}) {
    if (control_plane.Create(object).code == 409) Must(control_plane.Patch(object, object));
  }
}

void PropagateRoles(const Cluster& control_plane, const Cluster& member) {
  for (const Json& policy : control_plane.List(Named("policy.karmada.io/v1alpha1", "ClusterPropagationPolicy", ""))) {
    for (const Json& selector : ItemsAt(policy, {"spec", "resourceSelectors"})) {
      Json object = Must(control_plane.Get(Named(selector["apiVersion"], selector["kind"], selector["name"])));
      object["metadata"] = {{"name", selector["name"]}};
      if (member.Create(object).code == 409) Must(member.Replace(object));
    }
  }
}

}  // namespace fedquota::test
