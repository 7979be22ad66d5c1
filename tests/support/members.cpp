#include "tests/support/members.h"

#include "tests/support/replica.h"

namespace fedquota::test {

Json ClusterObject(const std::string& name) { return Named("cluster.karmada.io/v1alpha1", "Cluster", name); }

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
  for (const Json& object : {secret, cluster}) {
    if (control_plane.Create(object).code == 409) Must(control_plane.Patch(object, object));
  }
}

}  // namespace fedquota::test
