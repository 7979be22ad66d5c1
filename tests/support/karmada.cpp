#include "tests/support/karmada.h"

#include <fmt/format.h>

#include "base/base64.h"
#include "tests/support/e2e.h"
#include "tests/support/members.h"
#include "tests/support/socket.h"

namespace fedquota::test {
Karmada::Karmada(const Etcd& etcd, const Cluster& control_plane, KarmadaOptions options)
    : etcd_(etcd), api_(control_plane), options_(options) {
  api_.InstallClusterCrd();
  InstallMissingCrds();
  for (const char* ns : {"karmada-system", "karmada-cluster"}) Must(api_.Create(Named("v1", "Namespace", ns)));
  StartWebhook();
  programs_.try_emplace("garbage collector", Component({"controllers", api_.kubeconfig(), "garbagecollector"}),
                        api_.dir() / "collector.log", api_.dir() / "collector.log");
  Start({"karmada-controller-manager", api_.dir().path()});
  Start({"karmada-scheduler", api_.dir().path(), std::to_string(FreePort()), std::to_string(FreePort())});
  for (const char* name : {"m1", "m2"}) Join(name);
}

void Karmada::Start(const Arguments& component) {
  const std::string log = api_.dir() / (component.front() + ".log");
  programs_.try_emplace(component.front(), Component(component), log, log,
                        Environment{{"KARMADA_ENFORCES", options_.enforces_quotas ? "true" : "false"}});
}

// These are missing unless FEDQUOTA_KARMADA_CRDS has them.
void Karmada::InstallMissingCrds() const {
  const Json kinds = Yaml(R"(
    - [policy, v1alpha1, PropagationPolicy, Namespaced]
    - [policy, v1alpha1, OverridePolicy, Namespaced]
    - [policy, v1alpha1, ClusterPropagationPolicy, Cluster]
    - [policy, v1alpha1, ClusterOverridePolicy, Cluster]
    - [work, v1alpha2, ClusterResourceBinding, Cluster]
    - [config, v1alpha1, ResourceInterpreterWebhookConfiguration, Cluster])");
  for (const Json& kind : kinds) {
    Json crd = Crd(kind[0].get<std::string>() + ".karmada.io", kind[2]);
    crd["spec"]["versions"][0]["name"] = kind[1];
    crd["spec"]["versions"][0]["subresources"].erase("scale");
    crd["spec"]["scope"] = kind[3];
    if (api_.Get(crd).code == 404) api_.InstallCrd(crd);
  }
}

void Karmada::StartWebhook() {
  const int port = FreePort();
  Start({"karmada-webhook", api_.dir().path(), std::to_string(port)});
  Require("karmada-webhook", [&] { return static_cast<bool>(Socket::Connect(port)); });
  Json registration = Named("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "karmada");
  for (const std::string kind : {"propagationpolicy", "overridepolicy", "resourcebinding", "work"}) {
    Json webhook = Yaml(R"(
      admissionReviewVersions: [v1]
      sideEffects: None
      rules: [{apiGroups: [policy.karmada.io, work.karmada.io], apiVersions: ['*'], operations: [CREATE]}])");
    webhook["name"] = kind + ".karmada.io";
    webhook["rules"][0]["resources"] = Json::array({ResourceName(kind)});
    if (kind != "resourcebinding") webhook["rules"][0]["operations"].push_back("UPDATE");
    webhook["clientConfig"] = {{"url", fmt::format("https://127.0.0.1:{}/mutate-{}", port, kind)},
                               {"caBundle", ToBase64(Slurp(api_.certificate()))}};
    registration["webhooks"].push_back(webhook);
  }
  Must(api_.Create(registration));
  if (!options_.enforces_quotas) return;
  Json webhook = registration["webhooks"][2];
  webhook["sideEffects"] = "NoneOnDryRun";
  webhook["rules"][0]["operations"].push_back("UPDATE");
  webhook["clientConfig"]["url"] = fmt::format("https://127.0.0.1:{}/validate-resourcebinding", port);
  registration.update({{"kind", "ValidatingWebhookConfiguration"}, {"webhooks", {webhook}}});
  Must(api_.Create(registration));
}

void Karmada::Join(const std::string& name) {
  if (members_.contains(name)) return;
  Cluster& member = members_.try_emplace(name, etcd_, name).first->second;
  if (options_.makes_pods) member.StartControllers("deployment,replicaset,job,garbagecollector");
  Must(member.Create(With(Named("v1", "Node", "node"), R"(
    status:
      allocatable: {cpu: 10k, memory: 100Ti, pods: 10k, nvidia.com/gpu: 1k}
      conditions: [{type: Ready, status: "True"}])")));

  JoinMember(api_, member, name);
  const Json cluster = ClusterObject(name);
  Require("member " + name, [&] {
    const Json status = At(api_.Get(cluster).object, {"status"});
    return !At(status, {"resourceSummary", "allocatable"}).is_null() && !ItemsAt(status, {"apiEnablements"}).empty() &&
           At(api_.Get(cluster).object, {"spec", "taints"}).empty();
  });
}

void Karmada::InstallCrd(const Json& crd) const {
  if (api_.Get(crd).code == 404) api_.InstallCrd(crd);
  for (const auto& item : members_) {
    item.second.InstallCrd(crd);
    Require("Karmada to see the CRD", [&] {
      const std::string served = At(api_.Get(ClusterObject(item.first)).object, {"status", "apiEnablements"}).dump();
      return served.find(TextAt(crd, {"spec", "names", "kind"})) != std::string::npos;
    });
  }
}

void Karmada::SetTainted(const std::string& name, bool tainted) const {
  const std::string taint = "{key: test, effect: NoExecute, timeAdded: '2026-01-01T00:00:00Z'}";
  Must(api_.Patch(ClusterObject(name), Yaml("spec: {taints: [" + (tainted ? taint : "") + "]}")));
}

std::vector<Json> Karmada::Pods(const std::string& ns) const {
  std::vector<Json> pods;
  for (const auto& [name, member] : members_) {
    for (Json& pod : member.List(InNamespace(Named("v1", "Pod", ""), ns))) {
      const std::string phase = TextAt(pod, {"status", "phase"});
      if (phase == "Succeeded" || phase == "Failed") continue;
      pod["cluster"] = name;
      pods.push_back(std::move(pod));
    }
  }
  return pods;
}

Clusters Karmada::CpuByMember(const std::string& ns) const {
  Clusters cpu;
  for (const Json& pod : Pods(ns)) cpu[pod["cluster"]] += CpuOf(pod);
  return cpu;
}

int Karmada::Cpu(const std::string& ns) const {
  int cpu = 0;
  for (const Json& pod : Pods(ns)) cpu += CpuOf(pod);
  return cpu;
}

void Karmada::SetStatus(const Json& pod, const std::string& status) const {
  member(pod["cluster"]).Patch(pod, {{"status", Yaml(status)}}, "status");
}

int CpuOf(const Json& pod) {
  return std::stoi('0' + TextAt(pod["spec"]["containers"][0], {"resources", "requests", "cpu"}));
}

Karmada& SharedKarmada() {
  static Karmada karmada(SharedEtcd(), ControlPlane());
  return karmada;
}

}  // namespace fedquota::test
