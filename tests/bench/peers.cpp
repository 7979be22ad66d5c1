#include "tests/bench/peers.h"

#include "base/base64.h"
#include "tests/bench/payloads.h"
#include "tests/bench/starts.h"
#include "tests/support/budgets.h"
#include "tests/support/waiting.h"

namespace fedquota::bench {
namespace {

using test::Cluster;
using test::Json;
using test::Must;
using test::Require;

constexpr const char* kBindingCount = "count/resourcebindings.work.karmada.io";

std::string Url(int port) { return "https://127.0.0.1:" + std::to_string(port); }

Json Only(const std::string& ns) { return {{"matchLabels", {{"kubernetes.io/metadata.name", ns}}}}; }

void RegisterForBindings(const Cluster& cluster, const std::string& kind, const std::string& url,
                         const std::string& ns) {
  Json configuration = test::With(test::Named("admissionregistration.k8s.io/v1", kind, "peer"), R"(
    webhooks:
      - name: peer.example.com
        admissionReviewVersions: [v1]
        sideEffects: NoneOnDryRun
        rules: [{apiGroups: [work.karmada.io], apiVersions: ["*"], operations: [CREATE], resources: [resourcebindings]}])");
  Json& webhook = configuration["webhooks"][0];
  webhook["clientConfig"] = {{"url", url}, {"caBundle", ToBase64(test::Slurp(cluster.certificate()))}};
  webhook["namespaceSelector"] = Only(ns);
  Must(cluster.Create(configuration));
}

Json CreateQuota(const Cluster& cluster, const std::string& ns) {
  return Must(cluster.Create(test::InNamespace(test::Quota({{"cpu", "100M"}}), ns)));
}

int TryOversized(const Cluster& cluster, const std::string& ns) {
  Json binding = Json::parse(NewBinding(ns, 0));
  binding["spec"]["replicaRequirements"]["resourceRequest"]["cpu"] = "1G";
  return cluster.Create(binding, "?dryRun=All").code;
}

}  // namespace

void RegisterFor(const std::string& ns, const Cluster& target, const Cluster& owner, int port,
                 const test::Arguments& flags) {
  using test::operator+;
  Json configuration = test::Yaml(
      test::RunFedquota(
          test::Arguments{"webhook-config", "--url", Url(port), "--ca-file", owner.certificate(), "--name", ns} + flags)
          .out);
  for (Json& webhook : configuration["webhooks"]) webhook["namespaceSelector"] = Only(ns);
  Must(target.Create(configuration));
}

Endpoint EndpointOf(const Cluster& cluster) {
  return {cluster.port(), test::Yaml(test::Slurp(cluster.kubeconfig()))["users"][0]["user"]["token"]};
}

EmptyWebhook::EmptyWebhook(const Cluster& cluster)
    : process_(
          {test::BuildPath("tests/bench/empty_webhook"), std::to_string(port_), cluster.certificate(), cluster.key()},
          cluster.dir() / "empty.log", cluster.dir() / "empty.log") {
  Require("the empty webhook", [&] { return static_cast<bool>(test::Socket::Connect(port_)); });
}

int EmptyWebhook::Reviews() const {
  Connection connection({port_});
  connection.Call("GET", "/");
  return std::stoi(connection.body());
}

Peers::Peers(const test::Etcd& etcd, const Cluster& unchecked, const std::string& karmada) : etcd_(etcd) {
  AddPeer(kNoCheck, unchecked, "unchecked");
  AddEmptyWebhook(kEmpty);
  // What the API server spends on anything that both reviews and watches, before that has done any work.
  watcher_.emplace(AddEmptyWebhook(kWatching).api, kBindings);
  AddBuiltInQuota();
  AddFedquota(kAlone, AddCluster(), "alone", false);
  const Cluster& shared = AddCluster();
  AddFedquota(kLeader, shared, "leader", true);
  AddFedquota(kFollower, shared, "follower", true);
  Peer& follower = peers_.back();
  Peer& leader = peers_[peers_.size() - 2];
  if (leader.replicas[0]->Metric("fedquota_leader") != 1) throw std::runtime_error("the first replica does not lead");
  leader.replicas.push_back(follower.replicas[0]);
  follower.replicas = leader.replicas;
  if (!karmada.empty()) AddKarmada(karmada);
}

Cluster& Peers::AddCluster() {
  Cluster& cluster = clusters_.emplace_back(etcd_, "peer-" + std::to_string(clusters_.size()));
  cluster.InstallKarmadaCrds();
  return cluster;
}

Peer& Peers::AddPeer(const std::string& name, const Cluster& cluster, const std::string& ns) {
  Must(cluster.Create(test::Named("v1", "Namespace", ns)));
  return peers_.emplace_back(Peer{name, EndpointOf(cluster), ns});
}

Peer& Peers::AddEmptyWebhook(const std::string& name) {
  const Cluster& cluster = AddCluster();
  Peer& peer = AddPeer(name, cluster, "empty");
  const EmptyWebhook& empty = empty_.emplace_back(cluster);
  RegisterForBindings(cluster, "ValidatingWebhookConfiguration", Url(empty.port()), peer.ns);
  Require(name, [&] { return TryOversized(cluster, peer.ns) == 200 && empty.Reviews() > 0; });
  return peer;
}

void Peers::AddBuiltInQuota() {
  Cluster& cluster = AddCluster();
  Json quota =
      test::InNamespace(test::Named("v1", "ResourceQuota", "budget"), AddPeer(kBuiltIn, cluster, "counted").ns);
  quota["spec"]["hard"][kBindingCount] = "100M";
  Must(cluster.Create(quota));
  cluster.StartControllers("resourcequota");
  Require(kBuiltIn, [&] { return TextAt(cluster.Get(quota).object, {"status", "used", kBindingCount}) == "0"; });
}

void Peers::AddFedquota(const std::string& name, const Cluster& cluster, const std::string& ns, bool elects) {
  test::Replica& replica = replicas_.emplace_back(cluster);
  AddPeer(name, cluster, ns).replicas = {&replica};
  // The namespace has a Budget too, and both have a queue.
  cluster.InstallBudgetCrds();
  Must(cluster.Patch(test::TeamNamespace(ns, ""), test::TeamNamespace(ns, ns)));
  Must(cluster.Create(test::Budget(ns, "{nominal: {cpu: 100M}, whenFull: Queue}", ns)));
  Must(cluster.Create(test::InNamespace(test::QueueingQuota(100'000'000), ns)));
  if (elects) replica.flags = replica.Electing();
  replica.Start();
  for (const test::Arguments& flags : {test::Arguments{"--mutating"}, test::Arguments()})
    RegisterFor(ns, cluster, cluster, replica.webhook_port(), flags);
  Require(name, [&] { return TryOversized(cluster, ns) == 403; });
}

void Peers::AddKarmada(const std::string& folder) {
  const Cluster& cluster = AddCluster();
  const std::string ns = AddPeer("Karmada", cluster, "karmada").ns;
  // The webhook goes by the status, which Karmada's controller would fill in, and then keeps it current itself.
  Must(cluster.Patch(CreateQuota(cluster, ns), test::Yaml("status: {overall: {cpu: 100M}, overallUsed: {cpu: '0'}}"),
                     "status"));
  const int port = test::FreePort();
  const std::string log = cluster.dir() / "karmada.log";
  karmada_.emplace(test::Arguments{folder + "/karmada-webhook", "--kubeconfig=" + cluster.kubeconfig(),
                                   "--bind-address=127.0.0.1", "--secure-port=" + std::to_string(port),
                                   "--cert-dir=" + cluster.dir().path(), "--metrics-bind-address=0",
                                   "--health-probe-bind-address=0", "--feature-gates=FederatedQuotaEnforcement=true"},
                   log, log);
  RegisterForBindings(cluster, "MutatingWebhookConfiguration", Url(port) + "/mutate-resourcebinding", ns);
  RegisterForBindings(cluster, "ValidatingWebhookConfiguration", Url(port) + "/validate-resourcebinding", ns);
  Require("karmada-webhook", [&] {
    if (!karmada_->Running()) throw std::runtime_error("karmada-webhook exited: " + test::Slurp(log));
    return TryOversized(cluster, ns) == 403;
  });
}

}  // namespace fedquota::bench
