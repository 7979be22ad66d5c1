#include "kube/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/base64.h"
#include "base/text.h"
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

std::vector<std::string> TextsAt(const Json& root, JsonPath path) {
  std::vector<std::string> texts;
  for (const Json& item : ItemsAt(root, path)) texts.push_back(TextAt(item, {}));
  return texts;
}

ExecPlugin ReadExec(const Named& user, const Named& cluster) {
  const Json& exec = At(user.value, {"exec"});
  ExecPlugin plugin{TextAt(exec, {"apiVersion"}),
                    TextAt(exec, {"command"}),
                    TextsAt(exec, {"args"}),
                    {},
                    At(exec, {"provideClusterInfo"}) == true};
  if (plugin.command.find('/') != std::string::npos) plugin.command = user.directory / plugin.command;
  for (const Json& variable : ItemsAt(exec, {"env"}))
    plugin.env[TextAt(variable, {"name"})] = TextAt(variable, {"value"});
  for (const Json& extension : ItemsAt(cluster.value, {"extensions"})) {
    if (TextAt(extension, {"name"}) == "client.authentication.k8s.io/exec")
      plugin.cluster_config = DumpJson(At(extension, {"extension"}));
  }
  plugin.install_hint = TextAt(exec, {"installHint"});
  return plugin;
}

// A group that was dropped for being in the wrong form would show another's view than the one asked for.
Result<> ReadImpersonation(const Json& user, Impersonation& as) {
  const auto is_list = [](const Json& value) { return value.is_null() || value.is_array(); };
  if (!is_list(At(user, {"as-groups"}))) return Failure("as-groups must be a list");
  as = {TextAt(user, {"as"}), TextAt(user, {"as-uid"}), TextsAt(user, {"as-groups"}), {}};
  const Json& extra = At(user, {"as-user-extra"});
  if (extra.is_null()) return {};
  if (!extra.is_object() || !std::all_of(extra.begin(), extra.end(), is_list))
    return Failure("as-user-extra must map names to lists");
  for (const auto& item : extra.items()) as.extra[item.key()] = TextsAt(item.value(), {});
  return {};
}

Result<> ReadUser(const Named& user, const Named& cluster, Config& config) {
  if (Result<> read = ReadImpersonation(user.value, config.as); !read) return read;

  for (const char* name : {"auth-provider", "username", "password"}) {
    if (At(user.value, {name}).is_object() || !TextAt(user.value, {name}).empty()) {
      return Failure(std::string(name) + " is not supported; use a token, a client certificate or an exec plugin");
    }
  }
  const std::string token_file = TextAt(user.value, {"tokenFile"});
  config.token = {TextAt(user.value, {"token"}), token_file.empty() ? "" : (user.directory / token_file).string()};
  Result<> read = ReadMaterial(user, "client-certificate", config.certificate).and_then([&] {
    return ReadMaterial(user, "client-key", config.key);
  });
  // As in kubectl, a plugin is not run for a user who has a credential already.
  const bool identified = config.token != Material() || config.certificate != Material();
  if (!read || identified || !At(user.value, {"exec"}).is_object()) return read;
  if (TextAt(user.value, {"exec", "interactiveMode"}) == "Always") {
    return Failure("interactiveMode: Always is not supported, since an exec plugin is given no terminal");
  }
  config.exec = ReadExec(user, cluster);
  if (config.exec->command.empty()) return Failure("exec has no command");
  return {};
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
  const Result<Named> cluster = Find(sections, "cluster", TextAt(context->value, {"cluster"}));
  Result<> read = cluster.and_then([&](const Named& named) { return ReadCluster(named, config); });
  if (const std::string user = TextAt(context->value, {"user"}); read && !user.empty()) {
    read = Find(sections, "user", user).and_then([&](const Named& named) { return ReadUser(named, *cluster, config); });
  }
  if (!read) return Failure(read.error());
  return config;
}

bool HasCurrentContext(const KubeconfigFile& file) {
  const Result<std::vector<YamlDocument>> documents = ParseDocuments(file.text);
  // A file that cannot be parsed is to be reported, not passed over.
  return !documents || (!documents->empty() && !TextAt(*documents->front().value, {"current-context"}).empty());
}

// Files that do not exist are left out.
Result<std::vector<KubeconfigFile>> ReadKubeconfigs(const std::string& paths) {
  std::vector<KubeconfigFile> files;
  std::istringstream list(paths);
  for (std::string path; std::getline(list, path, ':');) {
    if (std::error_code ignored; !fs::exists(path, ignored)) continue;
    const Result<std::string> text = ReadFile(path);
    if (!text) return Failure(text.error());
    files.push_back({path, *text});
  }
  return files;
}

}  // namespace

Result<std::string> Material::Read() const {
  if (file.empty()) return data;
  Result<std::string> text = ReadFile(file);
  return data.empty() || (text && !Trimmed(*text).empty()) ? text : data;
}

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
  std::string ns = Environment("POD_NAMESPACE");
  if (ns.empty()) ns = Trimmed(ReadFile(directory + "/namespace").value_or(""));
  if (!ns.empty()) config.default_namespace = ns;
  return config;
}

Result<Config> FindConfig(const std::string& context, const std::string& account_directory) {
  const std::string named = Environment("KUBECONFIG");
  const std::string paths = named.empty() ? Environment("HOME") + "/.kube/config" : named;
  const Result<std::vector<KubeconfigFile>> files = ReadKubeconfigs(paths);
  if (!files) return Failure(files.error());
  // kubectl also turns to the pod's cluster when the files in $KUBECONFIG are missing. For us that would be Karmada's
  // host instead of Karmada.
  if (named.empty() && context.empty() && std::none_of(files->begin(), files->end(), HasCurrentContext)) {
    if (Result<Config> config = InClusterConfig(account_directory)) return config;
  }
  if (files->empty())
    return Failure(fmt::format("no credentials: cannot read {}; pass --kubeconfig or set KUBECONFIG", paths));
  return ParseKubeconfigs(*files, context);
}

Result<Config> LoadConfig(const std::string& path, const std::string& context) {
  if (path.empty()) return FindConfig(context, "/var/run/secrets/kubernetes.io/serviceaccount");
  return ReadFile(path).and_then([&](const std::string& text) { return ParseKubeconfigs({{path, text}}, context); });
}

}  // namespace fedquota::kube
