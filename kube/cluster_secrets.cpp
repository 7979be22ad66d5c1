#include "kube/cluster_secrets.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/base64.h"
#include "base/text.h"
#include "kube/yaml.h"

namespace fedquota::kube {
namespace {

constexpr std::string_view kKubeconfigSuffix = "-kubeconfig";

std::string ValueOf(const Json& secret, const char* key) {
  return FromBase64(TextAt(secret, {"data", key})).value_or("");
}

// Argo CD runs a program of its own for `awsAuthConfig`.
Json ExecOfArgo(const Json& config) {
  if (const Json& aws = At(config, {"awsAuthConfig"}); aws.is_object()) {
    std::vector<std::string> args = {"aws", "--cluster-name", TextAt(aws, {"clusterName"})};
    for (const auto& [field, flag] : {std::pair{"roleARN", "--role-arn"}, {"profile", "--profile"}}) {
      if (!TextAt(aws, {field}).empty()) args.insert(args.end(), {flag, TextAt(aws, {field})});
    }
    return {{"apiVersion", "client.authentication.k8s.io/v1beta1"}, {"command", "argocd-k8s-auth"}, {"args", args}};
  }
  Json exec = At(config, {"execProviderConfig"});
  if (!exec.is_object()) return nullptr;
  Json variables = Json::array();
  for (const auto& item : At(exec, {"env"}).items())
    variables.push_back({{"name", item.key()}, {"value", item.value()}});
  exec["env"] = std::move(variables);
  return exec;
}

// The kubeconfig that says the same.
Result<std::string> KubeconfigOfArgo(const Json& secret) {
  const std::string text = ValueOf(secret, "config");
  const Json config = Trimmed(text).empty() ? Json::object() : Json::parse(text, nullptr, false);
  if (!config.is_object()) return Failure("its key config is not a JSON object");
  const Json& tls = At(config, {"tlsClientConfig"});
  const Json cluster = {{"server", Trimmed(ValueOf(secret, "server"))},
                        {"certificate-authority-data", At(tls, {"caData"})},
                        {"insecure-skip-tls-verify", At(tls, {"insecure"})},
                        {"tls-server-name", At(tls, {"serverName"})},
                        {"proxy-url", At(config, {"proxyUrl"})}};
  const Json user = {{"token", At(config, {"bearerToken"})},
                     {"username", At(config, {"username"})},
                     {"client-certificate-data", At(tls, {"certData"})},
                     {"client-key-data", At(tls, {"keyData"})},
                     {"exec", ExecOfArgo(config)}};
  return DumpJson({{"clusters", {{{"name", "it"}, {"cluster", cluster}}}},
                   {"users", {{{"name", "it"}, {"user", user}}}},
                   {"contexts", {{{"name", "it"}, {"context", {{"cluster", "it"}, {"user", "it"}}}}}}});
}

Result<Config> WithinBounds(Config config, const std::set<std::string>& commands) {
  for (const Material* material : {&config.ca, &config.certificate, &config.key, &config.token}) {
    if (!material->file.empty()) return Failure("it names a file, and must have its credentials and its CA inline");
  }
  if (!config.exec) return config;
  if (!commands.contains(config.exec->command)) {
    return Failure(
        fmt::format("it runs the command {}, which no --member-secret-command allows", Quoted(config.exec->command)));
  }
  for (const auto& [name, value] : config.exec->env) {
    if (name == "PATH" || name.starts_with("LD_"))
      return Failure(fmt::format("it sets {} for its command, and could so run another", Quoted(name)));
  }
  return config;
}

bool IsKubeconfig(const std::string& text) {
  const Result<std::vector<YamlDocument>> documents = ParseDocuments(text);
  return documents && !documents->empty() && At(*documents->front().value, {"clusters"}).is_array();
}

}  // namespace

std::optional<ClusterSecret> ReadClusterSecret(const Json& secret, const std::set<std::string>& commands) {
  std::string name = TextAt(secret, {"metadata", "name"});
  Result<std::string> kubeconfig;
  if (TextAt(secret, {"metadata", "labels", "argocd.argoproj.io/secret-type"}) == "cluster") {
    if (Trimmed(ValueOf(secret, "server")) == "https://kubernetes.default.svc") return std::nullopt;
    // Argo CD names a cluster as it likes, often by its ARN.
    if (const std::string own(Trimmed(ValueOf(secret, "name"))); IsSimpleName(own)) name = own;
    kubeconfig = KubeconfigOfArgo(secret);
  } else {
    for (const char* key : {"kubeconfig", "value.yaml", "value"}) {
      if (!At(secret, {"data", key}).is_null()) kubeconfig = ValueOf(secret, key);
    }
    // Cluster API keeps a machine's bootstrap data under the same key.
    const bool named_so = name.ends_with(kKubeconfigSuffix) && name.size() > kKubeconfigSuffix.size();
    const bool keyed_so = !At(secret, {"data", "kubeconfig"}).is_null();
    if (!named_so && !keyed_so && !IsKubeconfig(*kubeconfig)) return std::nullopt;
    if (named_so) name.resize(name.size() - kKubeconfigSuffix.size());
    if (kubeconfig->empty()) kubeconfig = Failure("it has nothing under the keys value, value.yaml and kubeconfig");
  }
  if (!IsSimpleName(name)) kubeconfig = Failure("its name is longer than the 63 characters that a member's can have");
  const auto parse = [](const std::string& text) { return ParseKubeconfigs({{"in it", text}}, ""); };
  return ClusterSecret{name, kubeconfig.and_then(parse).and_then(
                                 [&](Config config) { return WithinBounds(std::move(config), commands); })};
}

}  // namespace fedquota::kube
