#include "tests/support/cluster.h"

#include <cstdlib>

#include "quota/model/workload.h"
#include "tests/support/socket.h"
#include "tests/support/waiting.h"

namespace fedquota::test {
namespace {

Answer AnswerOf(kube::Result<Json> result) {
  if (!result) return {result.error().code, result.error().message, nullptr};
  return {200, "", std::move(*result)};
}

void AwaitStart(const std::string& what, Process& process, const std::string& log, const std::function<bool()>& ready) {
  Require(what, [&] {
    if (!process.Running()) throw std::runtime_error(what + " did not start; scripts/test installs it. " + Slurp(log));
    return ready();
  });
}

}  // namespace

Arguments Component(const Arguments& arguments) { return Arguments{SourcePath("scripts/lib/component")} + arguments; }

void Etcd::Start() {
  process_.emplace(Component({"etcd", dir_.path(), std::to_string(port_), std::to_string(peer_port_)}), dir_ / "log",
                   dir_ / "log");
  AwaitStart("etcd", *process_, dir_ / "log", [&] { return static_cast<bool>(Socket::Connect(port_)); });
}

Cluster::Cluster(const Etcd& etcd, std::string name, Arguments flags)
    : name_(std::move(name)), flags_(std::move(flags)), etcd_port_(etcd.port()) {
  RunProgram(Component({"files", dir_.path()}));
  Connect(RunProgram(Component({"kubeconfig", dir_.path(), std::to_string(port_)})).out);
  Start();
}

void Cluster::Start() {
  const std::string log = dir_ / "apiserver.log";
  process_.emplace(
      Component({"apiserver", dir_.path(), std::to_string(port_), std::to_string(etcd_port_), name_}) + flags_, log,
      log);
  AwaitStart("kube-apiserver", *process_, log, [&] {
    std::this_thread::sleep_for(100ms);
    return client_->Send({"GET", "/readyz"}).has_value() && client_->Get("/api/v1/namespaces/default").has_value();
  });
}

void Cluster::InstallKarmadaCrds() const {
  const char* real = std::getenv("FEDQUOTA_KARMADA_CRDS");
  const Outcome created = Kubectl({"create", "--validate=false", "-f", SourcePath("manifests/demo/flink-crd.yaml"),
                                   "-f", real != nullptr ? real : SourcePath("manifests/demo/karmada-crds.yaml")});
  if (created.code != 0 || Kubectl({"wait", "--for", "condition=established", "crd", "--all"}).code != 0) {
    throw std::runtime_error("cannot install the CRDs: " + created.err);
  }
}

void Cluster::InstallBudgetCrds() const {
  const Outcome applied = Kubectl({"apply", "-f", "-"}, RunFedquota({"crds"}).out);
  if (applied.code != 0 || Kubectl({"wait", "--for", "condition=established", "crd", "--all"}).code != 0)
    throw std::runtime_error("cannot install the CRDs: " + applied.err);
}

void Cluster::AggregateClusterApi(int port) const {
  Create(Named("v1", "Namespace", "karmada-system"));
  Must(Create(With(Named("v1", "Service", "karmada-aggregated-apiserver"),
                   "{metadata: {namespace: karmada-system}, spec: {type: ExternalName, externalName: localhost}}")));
  // The aggregator would expect the Service's name in the certificate.
  Json service = With(Named("apiregistration.k8s.io/v1", "APIService", "v1alpha1.cluster.karmada.io"), R"(
    spec:
      group: cluster.karmada.io
      version: v1alpha1
      groupPriorityMinimum: 2000
      versionPriority: 200
      insecureSkipTLSVerify: true
      service: {namespace: karmada-system, name: karmada-aggregated-apiserver})");
  service["spec"]["service"]["port"] = port;
  Must(Create(service));
  Require("the Cluster API", [&] { return Kubectl({"get", "clusters.v1alpha1.cluster.karmada.io"}).code == 0; });
}

void Cluster::InstallCrd(const Json& crd) const {
  Must(Create(crd));
  const kube::Resource resource{crd["spec"]["group"], crd["spec"]["versions"][0]["name"],
                                crd["spec"]["names"]["plural"]};
  Require("the CRD", [&] { return client_->Get(resource.Path()).has_value(); });
}

void Cluster::StartScheduler() {
  if (!scheduler_)
    scheduler_.emplace(Component({"scheduler", kubeconfig()}), dir_ / "scheduler.log", dir_ / "scheduler.log");
}

void Cluster::StartControllers(const std::string& names) {
  if (!controllers_)
    controllers_.emplace(Component({"controllers", kubeconfig(), names}), dir_ / "controllers.log",
                         dir_ / "controllers.log");
}

void User::Connect(const std::string& kubeconfig_text) {
  client_ = kube::LoadConfig(dir_.Write("kubeconfig", kubeconfig_text)).and_then(kube::Client::Connect).value();
}

Answer User::Create(const Json& object, const std::string& query) const {
  return AnswerOf(client_->Create(PathOf(object, true) + query, object));
}

Answer User::Get(const Json& object) const { return AnswerOf(client_->Get(PathOf(object))); }

Answer User::Replace(const Json& object, const std::string& subresource) const {
  return AnswerOf(client_->Replace(PathOf(object) + (subresource.empty() ? "" : '/' + subresource), object));
}

Answer User::Patch(const Json& object, const Json& merge_patch, const std::string& subresource) const {
  return AnswerOf(
      client_->Patch(PathOf(object) + (subresource.empty() ? "" : '/' + subresource), kube::kMergePatch, merge_patch));
}

Answer User::Delete(const Json& object) const {
  return AnswerOf(client_->Send({"DELETE", PathOf(object) + "?gracePeriodSeconds=0&propagationPolicy=Background"})
                      .and_then(kube::ParseJson));
}

std::vector<Json> User::List(const Json& like) const {
  std::vector<Json> all;
  client_
      ->List(PathOf(like, true),
             [&](const Json& items) {
               for (Json item : items) {
                 item.update({{"apiVersion", like["apiVersion"]}, {"kind", like["kind"]}});
                 all.push_back(std::move(item));
               }
             })
      .value();
  return all;
}

Outcome User::Kubectl(const Arguments& arguments, const std::string& input) const {
  return RunProgram(Arguments{"kubectl", "--kubeconfig", kubeconfig(), "--cache-dir", dir_ / "cache"} + arguments,
                    input);
}

std::string Cluster::KubeconfigText(const std::string& token, int port) const {
  Json config = Yaml(Slurp(kubeconfig()));
  if (!token.empty()) config["users"][0]["user"]["token"] = token;
  if (port != 0) config["clusters"][0]["cluster"]["server"] = "https://127.0.0.1:" + std::to_string(port);
  return config.dump();
}

std::string Cluster::TokenFor(const std::string& ns, const std::string& account) const {
  const Json object = InNamespace(Named("v1", "ServiceAccount", account), ns);
  Create(object);
  const Json request =
      Yaml("{apiVersion: authentication.k8s.io/v1, kind: TokenRequest, spec: {expirationSeconds: 86400}}");
  return Must(AnswerOf(client_->Create(PathOf(object) + "/token", request)))["status"]["token"];
}

std::string PathOf(const Json& object, bool collection) {
  const std::string api_version = object["apiVersion"];
  const kube::Resource resource{quota::GroupOf(api_version), api_version.substr(api_version.find('/') + 1),
                                ResourceName(object["kind"])};
  return resource.Path(object["metadata"].value("namespace", ""),
                       collection ? "" : object["metadata"].value("name", ""));
}

Json InNamespace(Json object, const std::string& ns) {
  object["metadata"]["namespace"] = ns;
  return object;
}

std::string Substituted(std::string text, const Strings& replacements) {
  for (const auto& [from, to] : replacements) {
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
      text.replace(at, from.size(), to);
  }
  return text;
}

Json Must(const Answer& answer) {
  if (answer.code != 200) throw std::runtime_error("a step of the set-up failed: " + answer.message);
  return answer.object;
}

}  // namespace fedquota::test
