#include "tests/support/karmada.h"

#include <fmt/format.h>

#include "base/base64.h"
#include "base/time.h"
#include "tests/support/e2e.h"
#include "tests/support/members.h"
#include "tests/support/socket.h"

namespace fedquota::test {
namespace {

std::string KarmadaSource(const std::string& relative) {
  const char* root = std::getenv("FEDQUOTA_KARMADA_SOURCE");
  if (root == nullptr) throw std::runtime_error("FEDQUOTA_KARMADA_SOURCE must name a checkout of Karmada");
  return root + ('/' + relative);
}

void MustRun(const Outcome& outcome) {
  if (outcome.code != 0) throw std::runtime_error("a step of the set-up failed: " + outcome.err);
}

Json OperatorRole(const Json& crd) {
  Json role = With(Named("rbac.authorization.k8s.io/v1", "ClusterRole", crd["metadata"]["name"]), R"(
    metadata: {labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}}
    rules: [{verbs: ['*']}])");
  const std::string plural = crd["spec"]["names"]["plural"];
  role["rules"][0]["apiGroups"] = Json::array({crd["spec"]["group"]});
  role["rules"][0]["resources"] = Json::array({plural, plural + "/scale"});
  return role;
}

}  // namespace

Karmada::Karmada(const Etcd& etcd, const Cluster& control_plane, KarmadaOptions options)
    : etcd_(etcd), api_(control_plane), options_(options) {
  MustRun(api_.Kubectl({"apply", "--server-side", "--force-conflicts", "--validate=false", "--recursive", "-f",
                        KarmadaSource("charts/karmada/_crds/bases"), "-f",
                        KarmadaSource("artifacts/deploy/admin-clusterrole-aggregation.yaml"), "-f",
                        KarmadaSource("artifacts/deploy/cluster-proxy-admin-rbac.yaml")}));
  MustRun(api_.Kubectl({"wait", "--for", "condition=established", "crd", "--all"}));
  Must(api_.Create(Named("v1", "Namespace", "karmada-cluster")));
  const int port = FreePort();
  Start("aggregated-apiserver",
        {"karmada-aggregated-apiserver", api_.dir().path(), std::to_string(port), std::to_string(etcd_.port())});
  AwaitPort("aggregated-apiserver", port);
  api_.AggregateClusterApi(port);
  StartWebhook();
  Start("controllers", {"controllers", api_.kubeconfig(),
                        "namespace,garbagecollector,serviceaccount-token,ttl-after-finished,clusterrole-aggregation"});
  StartControllerManager();
  Start("scheduler",
        Arguments{"karmada-scheduler", api_.dir().path(), std::to_string(FreePort()), std::to_string(FreePort())} +
            (options_.unthrottled ? Arguments{"--kube-api-qps=500", "--kube-api-burst=500"} : Arguments()));
  for (const char* name : {"m1", "m2"}) Join(name);
}

void Karmada::Start(const std::string& name, const Arguments& component) {
  const std::string log = api_.dir() / (name + ".log");
  programs_.erase(name);
  programs_.try_emplace(name, Component(component), log, log);
}

std::string Karmada::Log(const std::string& program) const { return Slurp(api_.dir() / (program + ".log")); }

void Karmada::RequireRunning() {
  for (auto& [name, program] : programs_) {
    if (!program.Running()) throw std::runtime_error("Karmada's " + name + " has ended: " + Log(name));
  }
}

void Karmada::AwaitPort(const std::string& program, int port) {
  Require("Karmada's " + program, [&] {
    RequireRunning();
    return static_cast<bool>(Socket::Connect(port));
  });
}

void Karmada::StartWebhook() {
  const int port = FreePort();
  Arguments arguments = {"karmada-webhook", api_.dir().path(), std::to_string(port)};
  if (options_.enforces_quotas) arguments.emplace_back("--feature-gates=FederatedQuotaEnforcement=true");
  Start("webhook", arguments);
  AwaitPort("webhook", port);
  // The stock time limit is too short for a machine that runs all of this on few cores.
  MustRun(api_.Kubectl({"create", "-f", "-"},
                       Substituted(Slurp(KarmadaSource("artifacts/deploy/webhook-configuration.yaml")),
                                   {{"karmada-webhook.karmada-system.svc:443", Local(port)},
                                    {"{{caBundle}}", ToBase64(Slurp(api_.certificate()))},
                                    {"timeoutSeconds: 3\n", "timeoutSeconds: 20\n"}})));
}

void Karmada::StartControllerManager() {
  Arguments flags;
  if (options_.enforces_quotas) flags.emplace_back("--feature-gates=FederatedQuotaEnforcement=true");
  if (options_.unthrottled) {
    flags = flags + Arguments{"--kube-api-qps=500",      "--kube-api-burst=500",   "--cluster-api-qps=500",
                              "--cluster-api-burst=500", "--rate-limiter-qps=500", "--rate-limiter-max-delay=4s"};
  }
  if (features_.failover) {
    flags = flags + Arguments{"--feature-gates=Failover=true", "--enable-no-execute-taint-eviction",
                              "--no-execute-taint-eviction-purge-mode=Gracefully", "--resource-eviction-rate=100",
                              "--graceful-eviction-timeout=3s"};
  }
  if (features_.replica_syncer) flags.emplace_back("--controllers=*,hpaScaleTargetMarker,deploymentReplicasSyncer");
  Start("controller-manager", Arguments{"karmada-controller-manager", api_.dir().path()} + flags);
}

void Karmada::TurnOn(KarmadaFeatures features) {
  if (std::exchange(features_, features) != features) StartControllerManager();
}

Cluster& Karmada::StartMember(const std::string& name) {
  // A name can come back, so it is not the whole prefix in etcd.
  auto member = std::make_unique<Cluster>(etcd_, fmt::format("{}-{}", name, FreePort()));
  member->StartControllers(
      options_.makes_pods ? "serviceaccount-token,deployment,replicaset,statefulset,daemonset,job,garbagecollector,"
                            "pvc-protection"
                          : "serviceaccount-token");
  Must(member->Create(LargeNode()));
  for (const Json& crd : crds_) member->InstallCrd(crd);
  return *(members_[name] = std::move(member));
}

void Karmada::AwaitMember(const std::string& name) {
  Require("member " + name, [&] {
    RequireRunning();
    const Json cluster = api_.Get(ClusterObject(name)).object;
    return !At(cluster, {"status", "resourceSummary", "allocatable"}).is_null() &&
           !ItemsAt(cluster, {"status", "apiEnablements"}).empty() && At(cluster, {"spec", "taints"}).empty();
  });
}

void Karmada::Join(const std::string& name) {
  if (members_.contains(name)) return;
  MustRun(RunProgram(Component(
      {"karmadactl", api_.dir().path(), "join", name, "--cluster-kubeconfig", StartMember(name).kubeconfig()})));
  AwaitMember(name);
}

void Karmada::JoinPull(const std::string& name, bool reports_endpoint) {
  if (members_.contains(name)) return;
  const Cluster& member = StartMember(name);
  Arguments arguments = {"karmada-agent", api_.dir().path(), name, member.kubeconfig()};
  if (reports_endpoint) arguments.push_back("--cluster-api-endpoint=https://" + Local(member.port()));
  Start("agent-" + name, arguments);
  AwaitMember(name);
}

std::unique_ptr<Cluster> Karmada::Unjoin(const std::string& name) {
  if (programs_.contains("agent-" + name)) {
    Must(api_.Delete(ClusterObject(name)));
    Require("member " + name + " to go", [&] { return api_.Get(ClusterObject(name)).code == 404; });
    programs_.erase("agent-" + name);
  } else {
    MustRun(RunProgram(Component({"karmadactl", api_.dir().path(), "unjoin", name, "--cluster-context=local",
                                  "--cluster-kubeconfig", member(name).kubeconfig()})));
  }
  return std::move(members_.extract(name).mapped());
}

std::vector<std::string> Karmada::Members() const {
  std::vector<std::string> names;
  for (const auto& [name, member] : members_) names.push_back(name);
  return names;
}

void Karmada::InstallCrds(const std::vector<Json>& crds) {
  for (const Json& crd : crds) {
    if (std::ranges::count(crds_, crd) > 0) continue;
    crds_.push_back(crd);
    if (api_.Get(crd).code == 404) api_.InstallCrd(crd);
    Must(api_.Create(OperatorRole(crd)));
    for (const auto& [name, member] : members_) member->InstallCrd(crd);
  }
  for (const std::string& name : Members()) {
    Require("Karmada to see the CRDs", [&] {
      const std::string served = At(api_.Get(ClusterObject(name)).object, {"status", "apiEnablements"}).dump();
      return std::ranges::all_of(
          crds, [&](const Json& crd) { return served.find(crd["spec"]["names"]["kind"].dump()) != std::string::npos; });
    });
  }
}

void Karmada::AwaitNamespace(const std::string& ns) const {
  for (const std::string& name : Members())
    Require("the namespace on " + name, [&] { return member(name).Get(Named("v1", "Namespace", ns)).code == 200; });
}

User Karmada::Tenant(const std::string& ns) const {
  const std::string config = api_.KubeconfigText(api_.TokenFor(ns, "tenant"));
  MustRun(api_.Kubectl(
      {"create", "rolebinding", "tenant", "--clusterrole=edit", "--serviceaccount=" + ns + ":tenant", "-n", ns}));
  const User tenant(config);
  Require("the tenant's role", [&] { return tenant.Get(InNamespace(Binding("none", 0), ns)).code == 404; });
  return User(config);
}

void Karmada::SetTainted(const std::string& name, bool tainted) const {
  const std::string taint = "{key: test, effect: NoExecute, timeAdded: '2026-01-01T00:00:00Z'}";
  Must(api_.Patch(ClusterObject(name), Yaml("spec: {taints: [" + (tainted ? taint : "") + "]}")));
}

void Karmada::Lose(const std::string& name, std::chrono::seconds earlier) {
  members_.at(name)->Kill();
  lost_.insert(name);
  Require("Karmada to miss " + name, [&] {
    Json cluster = api_.Get(ClusterObject(name)).object;
    for (Json& condition : cluster["status"]["conditions"]) {
      if (condition["type"] != "Ready" || condition["status"] == "True") continue;
      condition["lastTransitionTime"] =
          FormatSeconds(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() - earlier));
      return api_.Replace(cluster, "status").code == 200;
    }
    return false;
  });
}

void Karmada::Recover(const std::string& name) {
  members_.at(name)->Start();
  lost_.erase(name);
  SetTainted(name, false);
  Require("Karmada to find " + name, [&] {
    const Json cluster = api_.Get(ClusterObject(name)).object;
    return std::ranges::any_of(ItemsAt(cluster, {"status", "conditions"}), [](const Json& condition) {
      return condition["type"] == "Ready" && condition["status"] == "True";
    });
  });
  AwaitMember(name);
}

std::vector<Json> Karmada::Pods(const std::string& ns) const {
  std::vector<Json> pods;
  for (const auto& [name, member] : members_) {
    if (lost_.contains(name)) continue;
    for (Json& pod : member->List(InNamespace(Named("v1", "Pod", ""), ns))) {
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

int Karmada::MakeReady(const std::string& ns, const std::string& app) const {
  int count = 0;
  for (const Json& pod : Pods(ns)) {
    if (At(pod, {"status", "phase"}) != "Pending") continue;
    if (!app.empty() && At(pod, {"metadata", "labels", "app"}) != app) continue;
    // With its version, this cannot bring back a pod that has ended meanwhile.
    Json patch = Yaml("status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}");
    patch["metadata"]["resourceVersion"] = pod["metadata"]["resourceVersion"];
    count += member(pod["cluster"]).Patch(pod, patch, "status").code == 200 ? 1 : 0;
  }
  return count;
}

std::jthread Karmada::KeepReady(const std::string& ns, const std::string& app) const {
  return std::jthread([this, ns, app](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(100ms)) MakeReady(ns, app);
  });
}

int CpuOf(const Json& pod) {
  return std::stoi('0' + TextAt(pod["spec"]["containers"][0], {"resources", "requests", "cpu"}));
}

Karmada& SharedKarmada() {
  static Karmada karmada(SharedEtcd(), ControlPlane());
  return karmada;
}

}  // namespace fedquota::test
