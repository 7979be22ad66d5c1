#include "kube/config.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/base64.h"
#include "kube/files.h"
#include "kube/yaml.h"

namespace fedquota::kube {
namespace {

namespace fs = std::filesystem;

struct Named {
  Json value;
  fs::path directory;
};
using Section = std::map<std::string, Named>;

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Result<> ReadMaterial(const Named& entry, const std::string& name, Material& material) {
  const auto data = FromBase64(TextAt(entry.value, {name + "-data"}));
  if (!data) return Failure(fmt::format("{}-data {}", name, data.error()));
  const std::string file = TextAt(entry.value, {name});
  material = {*data, file.empty() || !data->empty() ? "" : (entry.directory / file).string()};
  return {};
}

ExecPlugin ReadExec(const Named& user) {
  const Json& exec = At(user.value, {"exec"});
  ExecPlugin plugin{
      TextAt(exec, {"apiVersion"}), TextAt(exec, {"command"}), {}, {}, At(exec, {"provideClusterInfo"}) == true};
  if (plugin.command.find('/') != std::string::npos) plugin.command = user.directory / plugin.command;
  for (const Json& argument : ItemsAt(exec, {"args"})) plugin.args.push_back(TextAt(argument, {}));
  for (const Json& variable : ItemsAt(exec, {"env"}))
    plugin.env[TextAt(variable, {"name"})] = TextAt(variable, {"value"});
  return plugin;
}

Result<> ReadUser(const Named& user, Config& config) {
  for (const char* name : {"auth-provider", "username", "as"}) {
    if (!At(user.value, {name}).is_null()) {
      return Failure(std::string(name) + " is not supported; use a token, a client certificate or an exec plugin");
    }
  }
  const std::string token_file = TextAt(user.value, {"tokenFile"});
  config.token =
      token_file.empty() ? Material{TextAt(user.value, {"token"}), ""} : Material{"", user.directory / token_file};
  if (At(user.value, {"exec"}).is_object()) config.exec = ReadExec(user);
  return ReadMaterial(user, "client-certificate", config.certificate).and_then([&] {
    return ReadMaterial(user, "client-key", config.key);
  });
}

Result<> ReadCluster(const Named& cluster, Config& config) {
  config.server = TextAt(cluster.value, {"server"});
  if (config.server.empty()) return Failure("the cluster has no server");
  if (config.server.find("://") == std::string::npos) config.server.insert(0, "https://");
  config.server_name = TextAt(cluster.value, {"tls-server-name"});
  config.proxy = TextAt(cluster.value, {"proxy-url"});
  config.insecure = TextAt(cluster.value, {"insecure-skip-tls-verify"}) == "true";
  return ReadMaterial(cluster, "certificate-authority", config.ca);
}

Result<Named> Find(std::map<std::string, Section>& sections, const std::string& kind, const std::string& name) {
  const auto found = sections[kind].find(name);
  if (found == sections[kind].end()) return Failure(fmt::format("there is no {} named \"{}\"", kind, name));
  return found->second;
}

Result<Config> Select(std::map<std::string, Section>& sections, std::string context_name) {
  if (context_name.empty() && sections["context"].size() == 1) context_name = sections["context"].begin()->first;
  if (context_name.empty()) return Failure("there is no current-context; set one, or pass --context");
  const Result<Named> context = Find(sections, "context", context_name);
  if (!context) return Failure(context.error());
  Config config;
  if (const std::string ns = TextAt(context->value, {"namespace"}); !ns.empty()) config.default_namespace = ns;
  Result<> read = Find(sections, "cluster", TextAt(context->value, {"cluster"})).and_then([&](const Named& cluster) {
    return ReadCluster(cluster, config);
  });
  if (const std::string user = TextAt(context->value, {"user"}); read && !user.empty()) {
    read = Find(sections, "user", user).and_then([&](const Named& named) { return ReadUser(named, config); });
  }
  if (!read) return Failure(read.error());
  return config;
}

}  // namespace

Result<std::string> Material::Read() const { return file.empty() ? data : ReadFile(file); }

Result<Config> ParseKubeconfigs(const std::vector<KubeconfigFile>& files, std::string context) {
  std::map<std::string, Section> sections;
  std::string paths;
  for (const KubeconfigFile& file : files) {
    paths += (paths.empty() ? "" : ":") + file.path;
    const Result<std::vector<YamlDocument>> documents = ParseDocuments(file.text);
    if (!documents) return Failure(fmt::format("kubeconfig {}: {}", file.path, documents.error().message));
    if (documents->empty()) continue;
    const Json& root = *documents->front().value;
    if (context.empty()) context = TextAt(root, {"current-context"});
    for (const std::string kind : {"context", "cluster", "user"}) {
      for (const Json& item : ItemsAt(root, {kind + 's'})) {
        sections[kind].emplace(TextAt(item, {"name"}), Named{At(item, {kind}), fs::absolute(file.path).parent_path()});
      }
    }
  }
  return Select(sections, std::move(context)).map_error([&](const Error& error) {
    return Error{fmt::format("kubeconfig {}: {}", paths, error.message)};
  });
}

Result<Config> InClusterConfig(const std::string& directory) {
  const std::string host = Environment("KUBERNETES_SERVICE_HOST");
  const std::string port = Environment("KUBERNETES_SERVICE_PORT");
  Config config;
  config.token.file = directory + "/token";
  config.ca.file = directory + "/ca.crt";
  if (host.empty() || port.empty() || !config.token.Read()) return Failure("not in a pod with a service account");
  config.server = "https://" + (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + port;
  config.default_namespace = ReadFile(directory + "/namespace").value_or("default");
  return config;
}

Result<Config> LoadConfig(const std::string& path, const std::string& context) {
  std::vector<KubeconfigFile> files;
  if (!path.empty()) {
    const Result<std::string> text = ReadFile(path);
    if (!text) return Failure(text.error());
    return ParseKubeconfigs({{path, *text}}, context);
  }
  std::string paths = Environment("KUBECONFIG");
  if (paths.empty()) {
    if (Result<Config> config = InClusterConfig("/var/run/secrets/kubernetes.io/serviceaccount")) return config;
    paths = Environment("HOME") + "/.kube/config";
  }
  std::istringstream list(paths);
  for (std::string one; std::getline(list, one, ':');) {
    if (const Result<std::string> text = ReadFile(one)) files.push_back({one, *text});
  }
  if (files.empty())
    return Failure(fmt::format("no credentials: cannot read {}; pass --kubeconfig or set KUBECONFIG", paths));
  return ParseKubeconfigs(files, context);
}

}  // namespace fedquota::kube
